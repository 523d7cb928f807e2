package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// neutronDatabase names itself without its password.
type neutronDatabase interface {
	neutron.Reader
	fmt.Stringer
}

// openNeutron is set in the remote program alone.
var openNeutron func(neutron.Setting) (neutronDatabase, error)

// reachNeutron hands the command over if it must, so it comes before anything is printed or changed.
func reachNeutron(setting neutron.Setting) (neutronDatabase, error) {
	if openNeutron == nil {
		return nil, execRemote("reading Neutron's database needs")
	}
	return openNeutron(setting)
}

func neutronCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "neutron", Usage: "compare NB with Neutron's database",
		Description: "NB is a copy of what Neutron's database says. These commands only ever read that database.\n\n" +
			"Example: ovndb-ocf neutron check",
		Action: unknownCommand,
		Subcommands: []*cli.Command{{
			Name: "connect", Usage: "let this host read Neutron's database",
			Description: "It takes the database's URL from Neutron's configuration, tries it, and remembers the file and never the\n" +
				"password. From then on a loss that Neutron confirms is mended unattended. Run it on every controller.\n\n" +
				"Example: ovndb-ocf neutron connect --config-file /etc/neutron/neutron.conf",
			Flags: append([]cli.Flag{
				neutronConfigFlag("where TripleO, kolla-ansible or the packages keep it"),
				&cli.BoolFlag{Name: "no-mend", Usage: "report each loss, and leave undoing it to the operator"},
			}, consentFlags()...),
			Before: takes(0, "Neutron's files from --config-file"), Action: w.do(connectNeutron),
		}, w.orFromBackup(neutronCheckCommand), {
			Name: "disconnect", Usage: "stop reading Neutron's database on this host",
			Description: "Run it on every controller.\n\nExample: ovndb-ocf neutron disconnect",
			Before:      takes(0, "no operand"), Action: w.do(disconnectNeutron),
		}},
	}
}

func neutronConfigFlag(otherwise string) cli.Flag {
	return &cli.StringSliceFlag{
		Name: "config-file", Usage: "read Neutron's configuration from `FILE`; a later one overrides (default: " + otherwise + ")",
	}
}

// namedConfigs have absolute paths, which mean the same to a service.
func namedConfigs(c *cli.Context) (paths []string, err error) {
	for _, name := range c.StringSlice("config-file") {
		if name == "" {
			return nil, usageError("--config-file takes a FILE")
		}
		path, err := filepath.Abs(name)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func settingToConnect(c *cli.Context) (neutron.Setting, error) {
	paths, err := namedConfigs(c)
	if err == nil && len(paths) == 0 {
		paths = make([]string, 1)
		paths[0], err = neutron.FindConfig(neutron.UsualFiles)
	}
	return neutron.Setting{ConfigFiles: paths, Mends: !c.Bool("no-mend")}, err
}

func connectNeutron(c *cli.Context, w world) error {
	setting, err := settingToConnect(c)
	if err != nil {
		return err
	}
	database, err := reachNeutron(setting)
	if err != nil {
		return err
	}
	done := w.progress("reading Neutron's database")
	inventory, err := database.Read(c.Context)
	done()
	if err != nil {
		return err
	}
	printConnection(w, setting, database, inventory)
	if agreed, err := w.consent(c, "Connect?"); !agreed {
		return err
	}
	if err := setting.Save(neutron.SettingPath(w.env)); err != nil {
		return err
	}
	w.printf("Connected. Run this on every other controller too. To compare now: ovndb-ocf neutron check\n")
	return nil
}

func printConnection(w world, setting neutron.Setting, database neutronDatabase, inventory *neutron.Inventory) {
	w.printf("Configuration: %s\nDatabase: %s\n", oneLine(strings.Join(setting.ConfigFiles, ", ")), oneLine(database.String()))
	w.printf("It has %d networks, %d routers and %d ports. It will only be read, and the password stays in Neutron's files.\n",
		inventory.Count(neutron.Network), inventory.Count(neutron.Router), inventory.Count(neutron.Port))
	if inventory.IsBlank {
		w.printLabelled(yellow, "warning", "unless this cloud is new, that is the wrong database")
	}
	if setting.Mends {
		w.printf("If NB loses rows that Neutron still has, this host will undo the loss and release the brake, unattended.\n" +
			"To leave that to an operator, add --no-mend.\n")
	} else {
		w.printf("If NB loses rows that Neutron still has, this host will report that, and leave undoing it to you.\n")
	}
}

func disconnectNeutron(_ *cli.Context, w world) error {
	path := neutron.SettingPath(w.env)
	if !statefile.Exists(path) {
		w.printf("This host is not connected to Neutron.\n")
		return nil
	}
	if err := statefile.Remove(path); err != nil {
		return err
	}
	w.printf("Disconnected. Run this on every other controller too.\n")
	return nil
}

// connectedNeutron returns nil on a host that is not connected. Any other fault is that of each reading, which undo does without.
func (w world) connectedNeutron() neutron.Reader {
	setting, err := neutron.LoadSetting(neutron.SettingPath(w.env))
	if errors.Is(err, neutron.ErrNotConnected) {
		return nil
	}
	var database neutron.Reader
	if err == nil {
		database, err = reachNeutron(setting)
	}
	open := func(neutron.Setting) (neutron.Reader, error) { return database, err }
	return neutron.AsSetIn(open, func() neutron.Setting { return setting })
}
