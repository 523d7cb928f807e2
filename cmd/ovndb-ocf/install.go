package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/install"
)

func slotFlags(more ...cli.Flag) []cli.Flag {
	return append(append(consentFlags(), more...), &cli.StringFlag{Name: "ocf-root", Usage: "the `DIR` that holds resource.d (default: $OCF_ROOT, or /usr/lib/ocf)"})
}

func slotOf(c *cli.Context, w world) (install.Slot, error) {
	if c.Args().Present() {
		return install.Slot{}, usageError("%s takes no operand; see: ovndb-ocf %[1]s --help", c.Command.Name)
	}
	return install.Slot{Root: cmp.Or(c.String("ocf-root"), w.env("OCF_ROOT"), install.DefaultRoot)}, nil
}

func installCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "install",
		Usage: "make this program ocf:ovn:ovndb-servers, and keep the original",
		Description: "Nothing restarts and nothing is lost, so it does not ask. Run it on each node.\n\n" +
			"Example: ovndb-ocf install",
		Flags: slotFlags(&cli.BoolFlag{Name: "refresh", Usage: "do nothing unless it was installed before; packages run this after an upgrade"}),
		Action: func(c *cli.Context) error {
			slot, err := slotOf(c, w)
			if err != nil || c.Bool("refresh") && !slot.IsOurs() && !slot.HasOriginal() {
				return err
			}
			w.printf("%s becomes ovndb-ocf %s.\n", slot.Path(), version)
			if slot.IsTaken() {
				w.printf("The agent that is there is kept as %s.\n", slot.Original())
			}
			if c.Bool("dry-run") {
				_, err := w.consent(c, "")
				return err
			}
			self, err := os.Open("/proc/self/exe")
			if err != nil {
				return err
			}
			defer self.Close()
			if err := slot.Install(self); err != nil {
				return err
			}
			w.printf("Installed. It takes over at the next monitor; see: ovndb-ocf status\n")
			return nil
		},
	}
}

func isModeRaft(c *cli.Context, w world) bool {
	s, _ := findSiteOrDefaults(c, w) // no resource has no mode
	return s.config.Raft != nil
}

func uninstallCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "uninstall",
		Usage: "put the original ocf:ovn:ovndb-servers back",
		Description: "Nothing restarts, and the snapshots stay. The node is then unguarded.\n\n" +
			"Example: ovndb-ocf uninstall",
		Flags: slotFlags(),
		Action: func(c *cli.Context) error {
			slot, err := slotOf(c, w)
			switch {
			case err != nil:
				return err
			case !slot.IsOurs() && !slot.HasOriginal():
				w.printf("%s is not this program, so there is nothing to do.\n", slot.Path())
				return nil
			case !c.IsSet("ocf-root") && isModeRaft(c, w):
				return errors.New("the resource has mode=raft, which the shell agent cannot run; go back to active/backup first")
			case !slot.IsOurs():
				w.printf("Another agent is in place already. It stays, and package upgrades no longer replace it.\n")
			case exists(slot.Original()):
				w.printf("%s becomes the original again, which promotes any copy.\n", slot.Path())
			default:
				w.printf("There is no original that works, so the node is left with no agent, and a replica on it fails.\n")
			}
			if agreed, err := w.consent(c, "Uninstall?"); !agreed {
				return err
			}
			if err := slot.Uninstall(); err != nil {
				return fmt.Errorf("uninstall: %w", err)
			}
			w.printf("Uninstalled.\n")
			return nil
		},
	}
}
