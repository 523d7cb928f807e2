package main

import (
	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/restore"
)

// These three commands are restore with other defaults.

func snapshotRestoreCommand(w world, flags []cli.Flag) *cli.Command {
	return &cli.Command{
		Name: "restore", Usage: "replace the databases with a snapshot, saving them first", ArgsUsage: "SNAPSHOT | FILE [FILE]",
		Description: "It is \"ovndb-ocf restore\", but does not stop at a loss. Under Raft it restores one database, unless no\n" +
			"member answers.\n\nExample: ovndb-ocf snapshot restore 20260101T1200",
		Flags: flags, Action: w.onHost(node.FindOrAssume, restoreSnapshot),
		Before: func(c *cli.Context) error {
			return takes(max(min(c.NArg(), 2), 1), "one SNAPSHOT, or one or two files")(c)
		},
	}
}

func restoreSnapshot(c *cli.Context, w world, h node.Host) error {
	chosen, _ := chosenDBs(c) // takes has checked it
	want, err := restore.WantOfSnapshot(c.Context, h, chosen)
	if err != nil {
		return err
	}
	return restoreState(c, w, want)
}

func backupRestoreCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "restore", Usage: "bring back NB and SB as they were at any second",
		Description: "It is \"ovndb-ocf restore\" from the place in backup.conf, or in --from.\n\n" + timeForms +
			"Example: ovndb-ocf backup restore --from s3://backups/ovn --identity key.txt",
		Flags: append(restoreFlags(), pairFlag()), Before: takes(0, "its place from --from"),
		Action: w.onBackup(func(c *cli.Context, w world, b backup.Backup, _ settings) error {
			return restoreState(c, w.reading(c, b), past.Want{DBs: past.PairOf(pastDB(c))})
		}),
	}
}

func recoverCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "recover", ArgsUsage: "[FILE]",
		Usage: "write the state before the last wipe, or at a time, to a new file",
		Description: "It is \"ovndb-ocf restore --output\" for one database. With no FILE it reads this node's journal. From a\n" +
			"damaged file it salvages what precedes the damage.\n\n" + timeForms + fileForms +
			"Example: ovndb-ocf recover --at 14:03:05 --output nb.db",
		Flags: append(pastFlags(),
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "the new `FILE`"},
			&cli.StringFlag{Name: "at", Usage: "the `TIME` (default: before the last loss)"},
			dbFlag(),
		),
		Before: takesUpTo(1, "at most one FILE"), Action: w.do(recoverFile),
	}
}

func recoverFile(c *cli.Context, w world) error {
	output := c.String("output")
	if output == "" {
		return usageError("--output FILE is missing; see: ovndb-ocf recover --help")
	}
	file, err := restore.NewFile(pastDB(c), output)
	if err != nil {
		return err
	}
	plan, err := planRestore(c, w, past.Want{DBs: []ovn.DB{pastDB(c)}, Rule: past.BeforeLoss}, file)
	if err != nil {
		return err
	}
	defer plan.close()
	if _, err := plan.Run(c.Context); err != nil {
		return err
	}
	w.printf("Wrote %s: %s as it was %s, with %s.\n", output, plan.State.Schema, plan.State.When(), plan.State.Counts.Brief())
	printDoubts(w, plan.State)
	load := status.Word(output)
	if len(plan.State.OpenLosses) > 0 {
		load += " --at now"
	}
	w.printf("To load it, with its row UUIDs, on the master or with the resource disabled:\n    ovndb-ocf restore %s\n", load)
	return nil
}
