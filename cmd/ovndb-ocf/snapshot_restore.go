package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/restore"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/status"
)

func restoreSnapshot(c *cli.Context, w world, h node.Host) error {
	if _, err := chosenDBs(c); err != nil {
		return err
	}
	switch {
	case c.NArg() == 1 && c.Args().First() == journal.Operand:
		return restoreFromJournal(c, w, h)
	case h.RunsRaft():
		return restoreInRaft(c, w, h)
	case c.IsSet("db"):
		return usageError("--db is for Raft; to restore one database here, give its file")
	}
	from, discard, err := restoreSource(c, w, h)
	defer discard()
	if err != nil {
		return err
	}
	return restoreCopy(c, w, h, from, strings.Join(c.Args().Slice(), " and "))
}

func restoreFromJournal(c *cli.Context, w world, h node.Host) error {
	if c.IsSet("db") {
		return usageError("the journal restores NB and SB together, and takes no --db")
	}
	scratch, discard, err := scratchDir()
	if err != nil {
		return err
	}
	defer discard()
	done := w.progress("reading")
	state, paths, err := restore.FromJournal(c.Context, h, scratch)
	if done(); err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	w.printf("Cluster %v, as %s had it after the write at %s.\n", state.Lineage, h.Name, state.Time.Local().Format(exactTime))
	if paths[ovn.SB] == "" {
		w.printLabelled(yellow, "warning", "the journal has no SB of that time; northd fills it from NB")
	}
	return restoreFiles(c, w, h, paths, scratch, "the journal")
}

// restoreFiles restores a pair of standalone files in either mode. SB's path may be "".
func restoreFiles(c *cli.Context, w world, h node.Host, paths ovn.Pair[string], scratch, name string) error {
	if h.RunsRaft() {
		return restoreFilesInRaft(c, w, h, paths, name)
	}
	from, err := restore.FromFiles(c.Context, h, filepath.Join(scratch, "snapshot"), paths)
	if err != nil {
		return err
	}
	return restoreCopy(c, w, h, from, name)
}

// restoreCopy shows the plan, asks, and replaces this node's copy.
func restoreCopy(c *cli.Context, w world, h node.Host, from snapshot.Snapshot, name string) error {
	done := w.progress("comparing")
	plan, err := restore.NewPlan(c.Context, h, from)
	if done(); err != nil {
		return err
	}
	w.printf("Now on %s: lineage %v, stamp %v, %v\n", h.Name, plan.Present.Lineages.NB, plan.Present.Stamp, plan.Present.Counts)
	w.printf("From %s: lineage %v, stamp %v, %v\n\n", name, from.Copy.Lineages.NB, from.Copy.Stamp, from.Copy.Counts)
	printEffects(w, plan, from)
	if agreed, err := w.consent(c, "Restore it?"); !agreed {
		return err
	}
	done = w.progress("restoring")
	outcome, err := restore.Run(c.Context, h, from)
	if done(); err == nil {
		w.printf("Restored. %s\n", map[agent.Restored]string{
			agent.RestoredAndServing:  "The master serves it, and the followers are replicating it.",
			agent.RestoredAndAccepted: "Pacemaker will now promote this node; see: ovndb-ocf status",
			agent.RestoredAtRest:      "The replica is stopped. Once it runs it follows a master, if there is one; if not, see: ovndb-ocf accept",
			agent.RestoredAndChosen:   "The replica is stopped, and becomes the master when the resource starts.",
			agent.RestoredWithBans:    "Start the resource, and once this node is the master, run: pcs resource clear " + status.Word(h.Resource.Parent),
		}[outcome])
	}
	return err
}

func restoreInRaft(c *cli.Context, w world, h node.Host) error {
	if c.NArg() != 1 {
		return usageError("under Raft, snapshot restore takes one SNAPSHOT or FILE; see: ovndb-ocf snapshot list")
	}
	db, _ := ovn.Named(cmp.Or(c.String("db"), h.RaftDBs()[0].Short())) // the caller has checked it
	nodes, err := h.RaftNodes(c.Context, []ovn.DB{db}, nil)
	if err != nil {
		return err
	}
	n := nodes[0]
	n.Discover(c.Context)
	if !restore.HasMember(n.PeerStates(c.Context)) {
		return restoreWithoutMembers(c, w, h, n)
	}
	source, err := sourceIn(c, w, n, "0", c.Args().First())
	if err != nil {
		return err
	}
	return restoreRows(c, w, n, source)
}

// restoreWithoutMembers creates a database's cluster anew. A snapshot does that for the other database too, if that needs it.
func restoreWithoutMembers(c *cli.Context, w world, h node.Host, n raft.Node) error {
	source, err := sourceIn(c, w, n, "0", c.Args().First())
	if err != nil {
		return err
	}
	plan, err := restore.PlanCreation(c.Context, n, source)
	if err != nil {
		return err
	}
	plans := []raft.Recovery{plan}
	from, noSnapshot := findSnapshot(n.Stores, c.Args().First(), n.DB)
	if noSnapshot == nil && !c.IsSet("db") && from.IsGood(n.DB.Other()) {
		plans, err = restore.WithSB(c.Context, h, plan, from)
		if err != nil {
			return err
		}
	}
	return createClusters(c, w, plans)
}

// restoreRows shows the plan, asks, and gives a running Raft cluster a source's rows.
func restoreRows(c *cli.Context, w world, n raft.Node, source raft.Source) error {
	if err := printRowsPlan(c, w, n, source); err != nil {
		return err
	}
	w.printf("\nOnly %v is restored, on every member. The present copy is saved first.\n", n.DB)
	if agreed, err := w.consent(c, "Restore it?"); !agreed {
		return err
	}
	if err := writeRows(c, w, n, source); err != nil {
		return err
	}
	w.printf("Restored. The cluster serves it.\n")
	return nil
}

func printRowsPlan(c *cli.Context, w world, n raft.Node, source raft.Source) error {
	db := n.DB
	ctx, cancel := context.WithTimeout(c.Context, restore.Timeout)
	defer cancel()
	_, differences, err := n.PlanRestore(ctx, source)
	if err != nil {
		return err
	}
	w.printf("From %s: %s\n\n", source.Name, db.Counts(source.Count).Brief())
	var effects restore.Effects
	for _, d := range differences {
		effects.Add(db, d)
	}
	printEffectsTable(w, effects)
	return nil
}

func writeRows(c *cli.Context, w world, n raft.Node, source raft.Source) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Context), restore.Timeout)
	defer cancel()
	defer w.progress("restoring")()
	return n.Restore(ctx, source)
}

func printEffectsTable(w world, effects restore.Effects) {
	rows := [][]string{{"DATABASE", "TABLE", "COMES BACK", "CHANGES", "IS DELETED"}}
	for _, e := range effects {
		deleted, joint := fmt.Sprint(e.Deleted), ", such as "
		for _, name := range e.Examples {
			if len(deleted) < 50 {
				deleted, joint = fmt.Sprintf("%s%s%.50s", deleted, joint, name), ", "
			}
		}
		rows = append(rows, []string{e.DB.String(), e.Table, fmt.Sprint(e.ComesBack), fmt.Sprint(e.Changes), deleted})
	}
	if len(effects) == 0 {
		rows = [][]string{{"No row differs."}}
	}
	w.printTable(rows)
}

func printEffects(w world, plan restore.Plan, from snapshot.Snapshot) {
	printEffectsTable(w, plan.Effects)
	if plan.Present.Damage != "" {
		w.printf("Only what precedes the damage is counted: %s.\n", plan.Present.Damage)
	}
	if from.Reason == snapshot.Imported {
		w.printf("\nWhatever that lacks is undone. The present copy is saved first.\n")
	} else {
		w.printf("\nEvery change since %s is undone. The present copy is saved first.\n", from.Taken.Local().Format(time.RFC1123))
	}
	if len(plan.Bans) > 0 {
		w.printf("The shell agent could promote another copy over it, so the resource is banned from %v.\n", plan.Bans)
	}
}

// restoreSource finds the snapshot that the operands name, or makes a temporary one of their files.
func restoreSource(c *cli.Context, w world, h node.Host) (from snapshot.Snapshot, discard func(), err error) {
	first, discard := c.Args().First(), func() {}
	if c.NArg() == 0 || c.NArg() > 2 {
		return from, discard, usageError("snapshot restore takes one SNAPSHOT, or one or two files; see: ovndb-ocf snapshot list")
	} else if c.NArg() == 1 && (snapshot.IsIn(first) || first != "-" && !statefile.Exists(first) && !strings.Contains(first, "/")) {
		from, err = findSnapshot(h.Stores(), first)
		return from, discard, err
	}
	o := newOperands(c, w)
	defer o.close()
	var paths ovn.Pair[string]
	for i := range c.NArg() {
		_, files, err := o.each(i)
		if err != nil {
			return from, discard, err
		}
		for _, file := range files {
			db, err := parseDB(file.Schema)
			if err != nil || db.IsInterconnect() || paths[db] != "" {
				return from, discard, usageError("%s: want one NB, one SB, or one of each", file.Name)
			}
			paths[db] = file.Path
		}
	}
	dir, err := os.MkdirTemp("", "ovndb-import-")
	if err == nil {
		from, err = restore.FromFiles(c.Context, h, dir, paths)
	}
	return from, func() { os.RemoveAll(dir) }, err
}
