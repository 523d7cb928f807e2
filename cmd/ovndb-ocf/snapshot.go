package main

import (
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

func snapshotCommand(w world) *cli.Command {
	common := func(more ...cli.Flag) []cli.Flag {
		return append(more, resourceFlag(), storeFlag(),
			&cli.StringFlag{
				Name:  "db",
				Usage: "under Raft, the `DATABASE` (default: nb); ic-nb or ic-sb chooses the interconnect's snapshots",
			})
	}
	return &cli.Command{
		Name: "snapshot", Usage: "list, take, verify and restore this node's snapshots", Action: unknownCommand,
		Description: "Example: ovndb-ocf snapshot list",
		Subcommands: []*cli.Command{
			{
				Name: "list", Usage: "list the snapshots, newest first", Description: "Example: ovndb-ocf snapshot list",
				Flags: common(jsonFlag()), Before: takes(0, "no operand"), Action: w.onHost(node.FindOrAssume, listSnapshots),
			},
			{
				Name: "take", Usage: "take a snapshot of the databases, which may be in use",
				Description: "Exits 1 if the snapshot would not restore. It is then kept as evidence.\n\nExample: ovndb-ocf snapshot take",
				Flags:       common(jsonFlag()), Before: takes(0, "no operand"), Action: w.onHost(node.FindOrAssume, takeSnapshot),
			},
			{
				Name: "verify", Usage: "check that snapshots, or all, would restore", ArgsUsage: "[SNAPSHOT...]",
				Description: "It replays every record. Exits 1 if one would not restore, as a damaged copy would not.\n\n" +
					"Example: ovndb-ocf snapshot verify latest",
				Flags: common(jsonFlag()), Action: w.onHost(node.FindOrAssume, verifySnapshots),
			},
			snapshotRestoreCommand(w, common(consentFlags()...)),
		},
	}
}

func listSnapshots(c *cli.Context, w world, h node.Host) error {
	all, faults := h.Stores().List()
	for _, fault := range faults {
		w.warnf("%v", fault)
	}
	if c.Bool("json") {
		return w.printJSON(all)
	}
	if len(all) == 0 {
		w.printf("There are no snapshots in %s.\n", h.Stores()[0].Dir)
	}
	dir := ""
	for _, one := range all {
		if filepath.Dir(one.Dir) != dir {
			dir = filepath.Dir(one.Dir)
			w.printf("In %s:\n%-32s %-8s %8s %8s %7s %9s\n", dir, "SNAPSHOT", "LINEAGE", "STAMP", "SWITCHES", "PORTS", "SIZE")
		}
		counts, kilobytes := one.Copy.Counts, (one.Bytes+1023)>>10
		w.printf("%-32s %-8v %8v %8d %7d %6d kB %s\n",
			one.ID, one.Copy.Lineages.NB, one.Copy.Stamp, counts.Switches, counts.Ports, kilobytes, one.Copy.Damage)
	}
	return nil
}

func takeSnapshot(c *cli.Context, w world, h node.Host) error {
	done := w.progress("saving")
	taken, err := h.Copy().TakeSnapshot(c.Context)
	done()
	if err != nil {
		return err
	}
	return w.finish(c, taken, true, func() { w.printf("Saved %v in %s\n", taken.Copy.Counts, taken.Dir) })
}

func verifySnapshots(c *cli.Context, w world, h node.Host) error {
	done := w.progress("verifying")
	results, err := h.Stores().Verify(c.Context, c.Args().Slice())
	done()
	if err != nil {
		return err
	}
	anyFails := slices.ContainsFunc(results, func(v snapshot.Verification) bool { return !v.OK })
	return w.finish(c, results, !anyFails, func() {
		if len(results) == 0 {
			w.printf("There are no snapshots in %s.\n", h.Stores()[0].Dir)
		}
		for _, result := range results {
			if result.OK {
				w.printf("ok    %s\n", result.ID)
			} else {
				w.printf("FAIL  %s\n", result.Fault)
			}
		}
	})
}
