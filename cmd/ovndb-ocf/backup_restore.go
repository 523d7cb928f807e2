package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/restore"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

func backupRestoreCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "restore", Usage: "bring back NB and SB as they were at any second",
		Description: "It restores onto the running cluster, new or old, in either mode: run it on the master, or under Raft on\n" +
			"any member. It shows its plan, asks, and saves what it replaces.\n\n" + timeForms +
			"Example: ovndb-ocf backup restore --from s3://backups/ovn --identity key.txt",
		Flags: slices.Concat(readingFlags(), []cli.Flag{
			&cli.StringFlag{Name: "at", Usage: "restore the state at `TIME` (default: the latest)"},
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write files into `DIR`, and leave the cluster alone"},
			&cli.StringFlag{Name: "node", Usage: "use only what this `NODE` has shipped"}, pairFlag(), resourceFlag(),
		}, consentFlags(), accessFlags()),
		Before: takes(0, "its place from --from"), Action: w.onBackup(restoreBackup),
	}
}

func restoreBackup(c *cli.Context, w world, b backup.Backup, _ settings) error {
	at, err := w.timeFlag(c, "at")
	if err != nil {
		return err
	}
	scratch, discard, err := scratchDir()
	if err != nil {
		return err
	}
	defer discard()
	if output := c.String("output"); c.IsSet("output") && !c.Bool("dry-run") {
		if err := os.MkdirAll(output, 0o700); err != nil {
			return usageError("--output: %v", err)
		}
		for _, db := range []ovn.DB{pastDB(c), pastDB(c).Other()} {
			if path := filepath.Join(output, db.FileName()); statefile.Exists(path) {
				return usageError("%s exists, and is never overwritten; give another --output", path)
			}
		}
		m, err := fetchMoment(c, w, b, output, scratch, at)
		if err == nil {
			w.printf("Wrote %s\n", strings.TrimSuffix(m.Paths[ovn.NB]+" and "+m.Paths[ovn.SB], " and "))
		}
		return err
	} else if c.IsSet("output") {
		_, err := fetchMoment(c, w, b, scratch, scratch, at)
		return err
	}
	h, err := w.findHost(c, node.FindOrAssume)
	if err != nil {
		return err
	}
	m, err := fetchMoment(c, w, b, scratch, scratch, at)
	if err != nil {
		return err
	} else if w.printf("\n"); h.RunsRaft() {
		return restoreBackupInRaft(c, w, h, m)
	}
	from, err := restore.FromFiles(c.Context, h, filepath.Join(scratch, "snapshot"), m.Paths)
	if err != nil {
		return err
	}
	return restoreCopy(c, w, h, from, "the backup")
}

func fetchMoment(c *cli.Context, w world, b backup.Backup, into, scratch string, at moment) (backup.Moment, error) {
	done := w.progress("fetching")
	m, err := b.Fetch(c.Context, into, scratch, requestOf(c, at.last))
	done()
	var loss backup.LossError
	var spoiled backup.SpoiledError
	switch {
	case errors.As(err, &loss):
		return m, fmt.Errorf("nothing was changed: %w\nFor the moment before, add: --at %s\nIf the deletion was meant, add: --at now", err, loss.Whole.Local().Format(exactTime))
	case errors.As(err, &spoiled):
		return m, fmt.Errorf("nothing was changed: %w\nFor the last good moment, add: --at %s", err, spoiled.LastGood.Local().Format(exactTime))
	case err == nil:
		printMoment(w, m)
	}
	return m, err
}

func printMoment(w world, m backup.Moment) {
	w.printf("Cluster %v, as %s had it after the write at %s: %v\n", m.Cluster, m.Node, m.Time.Local().Format(exactTime), m.Counts)
	for _, fault := range m.Faults {
		w.printLabelled(red, "fault", "%v", &fault)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Unencrypted)) {
		w.printLabelled(yellow, "warning", "%d of the segments from %s are not encrypted; check that its backup.conf has a recipient", m.Unencrypted[name], name)
	}
	if m.Gap != nil {
		w.printGaps([]history.Gap{*m.Gap})
	}
	if m.Paths[ovn.SB] == "" {
		w.printLabelled(yellow, "warning", "the backup has no SB of that time; northd fills it from NB")
	}
}

func restoreBackupInRaft(c *cli.Context, w world, h node.Host, m backup.Moment) error {
	nb := ovn.NB.In(h.Interconnect)
	nodes, err := h.RaftNodes(c.Context, []ovn.DB{nb, nb.Other()}, nil)
	if err != nil {
		return err
	}
	done := w.progress("comparing")
	plans, err := raft.PlanReplacement(c.Context, nodes, m.Paths, "the backup")
	if done(); err != nil {
		return err
	} else if len(plans) == 0 || plans[0].Node.DB != nb {
		source, err := nodes[0].OpenSource(c.Context, m.Paths[ovn.NB])
		if source.Name = "the backup"; err != nil {
			return err
		} else if err := restoreRows(c, w, nodes[0], source); err != nil || len(plans) == 0 {
			return err
		}
	}
	for _, plan := range plans {
		w.printf("%v: %v creates a new cluster from the backup (%s), and the other members join it.\n", plan.Node.DB, plan.Node.Address, plan.Node.DB.Counts(plan.Source.Count).Brief())
		for _, peer := range plan.Peers.Answers {
			if peer.Standing == raftguard.Member {
				w.printf("  - %v sets its present file (%s) aside.\n", peer.Address, peer.Counts.Brief())
			}
		}
	}
	if agreed, err := w.consent(c, "Restore it?"); !agreed {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Context), restore.Timeout)
	defer cancel()
	for _, plan := range plans {
		done := w.progress(fmt.Sprintf("creating %v", plan.Node.DB))
		replaced, left, err := plan.Supersede(ctx)
		if done(); err != nil {
			return fmt.Errorf("%v: %w", plan.Node.DB, err)
		} else if printReplaced(w, plan.Node.DB, replaced); len(left) > 0 {
			// northd on the old NB would delete from the restored SB.
			return fmt.Errorf("%v: %v stay in the old cluster; run there: ovndb-ocf raft repair --keep %v; then run this command again", plan.Node.DB, left, replaced.Cluster)
		}
	}
	w.printf("Restored. The cluster serves it.\n")
	return nil
}
