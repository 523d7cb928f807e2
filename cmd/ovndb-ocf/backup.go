package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

func backupCommand(w world) *cli.Command {
	keepFlag := func(usage string) cli.Flag { return &cli.StringFlag{Name: "keep", Usage: usage} }
	return &cli.Command{
		Name: "backup", Usage: "keep every write in another place, and restore from there",
		Description: "A PLACE is a directory, s3://BUCKET/PREFIX or sftp://USER@HOST/PATH. It, and the flags that say how to\n" +
			"reach it, may stand in " + backup.SettingsFile + " instead.\n\nExample: ovndb-ocf backup list",
		Action: unknownCommand,
		Subcommands: []*cli.Command{{
			Name: "run", Usage: "ship this node's journal as it grows",
			Description: "It runs in the foreground, and changes nothing in the databases. Run it on every controller,\n" +
				"with the same place.\n\nExample: ovndb-ocf backup run --to s3://backups/ovn",
			Flags: slices.Concat([]cli.Flag{
				&cli.StringFlag{Name: "to", Usage: "ship to `PLACE`"}, configFlag(),
				&cli.BoolFlag{Name: "once", Usage: "exit when the place has everything"},
				&cli.StringSliceFlag{
					Name:  "recipient",
					Usage: "encrypt to this age public `KEY`, or to those in a file; S3 and SFTP need it, or none",
				},
				keepFlag("prune once a day, to an `AGE` such as 30d (default: delete nothing)"), resourceFlag(),
				&cli.StringFlag{Name: "dir", Usage: "the journal is in `DIR` (default: with the snapshots)"},
			}, accessFlags()),
			Before: takes(0, "its place from --to"), Action: w.onBackup(runBackup),
		}, {
			Name: "list", Usage: "show what can be restored",
			Description: "It needs no key, and runs on any host.\n\nExample: ovndb-ocf backup list --from s3://backups/ovn",
			Flags:       append([]cli.Flag{fromFlag(), configFlag(), jsonFlag()}, accessFlags()...),
			Before:      takes(0, "its place from --from"), Action: w.onBackup(listBackups),
		}, backupRestoreCommand(w), {
			Name: "verify", Usage: "restore into a temporary directory, and check the result",
			Description: "It reads what each node has shipped for the latest moment, and opens the result in ovsdb-server if that\n" +
				"is installed. It exits 1 unless all is sound.\n\nExample: ovndb-ocf backup verify --identity key.txt",
			Flags: slices.Concat(readingFlags(), []cli.Flag{
				&cli.BoolFlag{Name: "all", Usage: "read every object of the cluster"}, pairFlag(), jsonFlag(),
			}, accessFlags()),
			Before: takes(0, "its place from --from"), Action: w.onBackup(verifyBackup),
		}, {
			Name: "prune", Usage: "delete what is older than an age",
			Description: "It keeps each cluster's last state and the time around each loss. It needs no key, and runs on any host.\n\n" +
				"Example: ovndb-ocf backup prune --keep 30d --yes",
			Flags: slices.Concat(
				[]cli.Flag{fromFlag(), configFlag(), keepFlag("keep an `AGE` such as 30d")}, consentFlags(), accessFlags(),
			),
			Before: takes(0, "its place from --from"), Action: w.onBackup(pruneBackup),
		}, backupAskCommand(w)},
	}
}

func pairFlag() cli.Flag {
	return &cli.StringFlag{Name: "db", Usage: "with `ic-nb`, the interconnect's databases instead of NB and SB"}
}

func runBackup(c *cli.Context, w world, b backup.Backup, s settings) error {
	keep, err := s.keep()
	if err != nil {
		return err
	}
	run := node.BackupRun{
		Backup: b, Keep: keep, Once: c.Bool("once"), Say: w.say, Warn: w.warnf,
		FindHost: func() (node.Host, error) { return w.findHost(c, node.FindOrAssume) },
	}
	return run.Run(c.Context)
}

func listBackups(c *cli.Context, w world, b backup.Backup, _ settings) error {
	clouds, err := b.List(c.Context)
	if err != nil {
		return err
	}
	local := func(t time.Time) string { return t.Local().Format(exactTime) }
	return w.finish(c, clouds, len(clouds) > 0, func() {
		if len(clouds) == 0 {
			w.printf("%v holds no backup.\n", b.Place)
		}
		for i, cloud := range clouds {
			if i > 0 {
				w.printf("\n")
			}
			w.printf("Cluster %v (%s) can be restored from %s to %s.\nAt %s it had %s.\n\n",
				cloud.ID, cloud.DB, local(cloud.From), local(cloud.To), local(cloud.CountedAt), cloud.Counts.Brief())
			rows := [][]string{{"NODE", "FROM", "TO", "GAPS"}}
			for _, n := range cloud.Nodes {
				rows = append(rows, []string{n.Node, local(n.From), local(n.To), fmt.Sprint(len(n.Gaps))})
			}
			w.printTable(rows)
			w.printGaps(cloud.Gaps)
			for _, loss := range cloud.Losses {
				w.printLabelled(red, string(loss.Kind), "at %s, %s went; the moment before is --at %s",
					local(loss.Time), loss.Deleted(), local(loss.Whole))
			}
		}
	})
}

func verifyBackup(c *cli.Context, w world, b backup.Backup, _ settings) error {
	scratch, discard, err := scratchDir()
	if err != nil {
		return err
	}
	defer discard()
	server, found := process.Find("ovsdb-server")
	if !found {
		server = ""
	}
	done := w.progress("restoring")
	v, err := b.Verify(c.Context, scratch, requestOf(c, time.Time{}), c.Bool("all"), server)
	done()
	if err != nil {
		return err
	} else if v.OK {
		if err := b.RecordVerification(c.Context, v); err != nil {
			w.warnf("the nodes' metrics will not show this verification: %v", err)
		}
	}
	return w.finish(c, v, v.OK, func() {
		printState(w, past.StateOf(v.Moment))
		if v.LossFault != "" {
			loss := history.LossError{Loss: *v.Loss}
			w.printLabelled(yellow, "warning", "%v, and the moment before does not restore: %s", loss, v.LossFault)
		} else if v.Loss != nil {
			w.printLabelled(yellow, "warning", "%v, so that is the moment before", history.LossError{Loss: *v.Loss})
		}
		if v.OK && v.Served {
			w.printf("ok: it restores, and ovsdb-server serves the result.\n")
		} else if v.OK {
			w.printf("ok: it restores, and no ovsdb-server is installed to open the result.\n")
		}
	})
}

func pruneBackup(c *cli.Context, w world, b backup.Backup, s settings) error {
	keep, err := s.keep()
	if err != nil {
		return err
	}
	if keep == 0 {
		return usageError("backup prune needs --keep AGE, such as 30d")
	}
	plan, err := b.PlanPrune(c.Context, keep)
	if err != nil {
		return err
	}
	w.printf("Of the database files that %v holds with their changes, %d are too old, and %d stay.\n", b.Place, plan.Generations, plan.Kept)
	if agreed, err := w.consent(c, "Delete the old ones?"); !agreed {
		return err
	} else if err := b.Prune(c.Context, plan); err != nil {
		return err
	}
	w.printf("Pruned.\n")
	return nil
}
