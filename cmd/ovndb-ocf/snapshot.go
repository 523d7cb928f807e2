package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

func snapshotCommand(w world) *cli.Command {
	common := func(more ...cli.Flag) []cli.Flag {
		return append(more, resourceFlag(), storeFlag())
	}
	with := func(run func(*cli.Context, shelf) error) cli.ActionFunc {
		return func(c *cli.Context) error {
			site, err := findSiteOrDefaults(c, w)
			if err != nil {
				return err
			}
			return run(c, newShelf(site, c.String("dir")))
		}
	}
	return &cli.Command{
		Name: "snapshot", Usage: "list, take, verify and restore this node's snapshots", Action: unknownCommand,
		Description: "Example: ovndb-ocf snapshot list",
		Subcommands: []*cli.Command{
			{
				Name: "list", Usage: "list the snapshots, newest first", Description: "Example: ovndb-ocf snapshot list",
				Flags: common(jsonFlag()), Action: with(listSnapshots),
			},
			{
				Name: "take", Usage: "take a snapshot of the databases, which may be in use", Description: "Exits 1 if the snapshot would not restore. It is then kept as evidence.\n\nExample: ovndb-ocf snapshot take",
				Flags: common(jsonFlag()), Action: with(takeSnapshot),
			},
			{
				Name: "verify", Usage: "check that snapshots, or all, would restore", ArgsUsage: "[SNAPSHOT...]",
				Description: "It replays every record. Exits 1 if one would not restore, as a damaged copy would not.\n\n" +
					"Example: ovndb-ocf snapshot verify latest",
				Flags: common(jsonFlag()), Action: with(verifySnapshots),
			},
			{
				Name: "restore", Usage: "replace the databases with a snapshot, saving them first", ArgsUsage: "SNAPSHOT | FILE [FILE]",
				Description: "SNAPSHOT is an ID, the start of one, \"latest\", \"before-loss\", or a snapshot's directory.\n" +
					"FILE is a standalone NB or SB, such as recover writes, in any form that inspect reads. On a\n" +
					"running cluster, run this on the master, or on any node if there is none. It shows what comes\n" +
					"back, changes and is deleted in each table, and asks. Row UUIDs are kept.\n\n" +
					"Example: ovndb-ocf snapshot restore 20260101T1200",
				Flags: common(consentFlags()...), Action: with(restoreSnapshot),
			},
		},
	}
}

func listSnapshots(c *cli.Context, s shelf) error {
	if c.Args().Present() {
		return usageError("snapshot list takes no operand")
	}
	all, faults := s.list()
	for _, fault := range faults {
		s.world.warnf("%v", fault)
	}
	if c.Bool("json") {
		return s.world.printJSON(all)
	}
	if len(all) == 0 {
		s.world.printf("There are no snapshots in %s.\n", s.stores[0].Dir)
	}
	dir := ""
	for _, one := range all {
		if filepath.Dir(one.Dir) != dir {
			dir = filepath.Dir(one.Dir)
			s.world.printf("In %s:\n%-32s %-8s %8s %8s %7s %9s\n", dir, "SNAPSHOT", "LINEAGE", "STAMP", "SWITCHES", "PORTS", "SIZE")
		}
		s.world.printf("%-32s %-8v %8v %8d %7d %6d kB %s\n",
			one.ID, one.Copy.Lineages.NB, one.Copy.Stamp, one.Copy.Counts.Switches, one.Copy.Counts.Ports, (one.Bytes+1023)>>10, one.Copy.Damage)
	}
	return nil
}

func takeSnapshot(c *cli.Context, s shelf) error {
	if c.Args().Present() {
		return usageError("snapshot take takes no operand")
	}
	pair, survey, err := s.openCopy(c)
	if err != nil {
		return err
	}
	defer pair.Close()
	done := s.world.progress("saving")
	taken, err := s.stores[0].Take(c.Context, pair, survey, s.node, snapshot.Manual)
	if done(); err != nil {
		return err
	}
	switch fault := taken.Fault(); {
	case taken.ID == "" && survey.Copy.Missing != "":
		return fmt.Errorf("there is nothing to save: %s does not exist", survey.Copy.Missing)
	case taken.ID == "":
		return errors.New("there is nothing to save: the databases have no rows")
	case fault != nil:
		return fmt.Errorf("the copy would not restore, and is kept in %s only as evidence: %w; see: ovndb-ocf status", taken.Dir, fault)
	case c.Bool("json"):
		return s.world.printJSON(taken)
	}
	s.world.printf("Saved %v in %s\n", taken.Copy.Counts, taken.Dir)
	return nil
}

type verification struct {
	ID    string `json:"id"`
	OK    bool   `json:"ok"`
	Fault string `json:"fault,omitzero"`
}

func verifySnapshots(c *cli.Context, s shelf) (err error) {
	chosen, faults := s.list()
	if c.Args().Present() {
		chosen, faults = make([]snapshot.Snapshot, c.NArg()), nil
	}
	for i, name := range c.Args().Slice() {
		if chosen[i], err = s.find(name); err != nil {
			return err
		}
	}
	var results []verification
	for _, fault := range faults {
		results = append(results, verification{Fault: fault.Error()})
	}
	done := s.world.progress("verifying")
	for _, one := range chosen {
		result := verification{ID: one.ID, OK: true}
		if err := one.Prove(c.Context); err != nil {
			result.OK, result.Fault = false, err.Error()
		}
		results = append(results, result)
	}
	done()
	if c.Bool("json") {
		err = s.world.printJSON(results)
	} else if len(results) == 0 {
		s.world.printf("There are no snapshots in %s.\n", s.stores[0].Dir)
	}
	for _, result := range results {
		switch {
		case !c.Bool("json") && result.OK:
			s.world.printf("ok    %s\n", result.ID)
		case !c.Bool("json"):
			s.world.printf("FAIL  %s\n", result.Fault)
		}
		if err == nil && !result.OK {
			err = cli.Exit("", exitFailure)
		}
	}
	return err
}
