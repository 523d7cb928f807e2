package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/operand"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/restore"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/status"
)

// restoreTimeout bounds a restore, during which monitors only presume.
const restoreTimeout = 10 * time.Minute

func restoreSnapshot(c *cli.Context, s shelf) error {
	from, discard, err := s.restoreSource(c)
	if err != nil {
		return err
	}
	defer discard()
	if fault := from.Fault(); fault != nil {
		return fmt.Errorf("%s is not a whole, undamaged copy, and is kept only as evidence: %w", from.ID, fault)
	}
	if s.runsRaft() {
		return errors.New("this node is a Raft member, whose file must not go back in time; see: ovndb-ocf raft recover --help")
	}
	if from.IsClustered() {
		return fmt.Errorf("%s is a Raft member's; found from it with raft recover, or make standalone files with: ovndb-ocf recover", from.ID)
	}
	view := s.view()
	if master := view.Master(); master != "" && master != s.node && view.Hosts[s.node].Role != pacemaker.Stopped {
		what := from.Dir
		if from.Reason == snapshot.Imported {
			what = "the files"
		}
		return fmt.Errorf("the master would overwrite this copy at once; copy %s to %s and restore it there, or disable the resource first", what, master)
	}
	if err := s.printPlan(c, from); err != nil {
		return err
	}
	if rivals := view.UnguardedRivalsOf(s.node); len(rivals) > 0 && view.Quorate && s.fault == nil && view.Master() == "" && view.Hosts[s.node].Role == pacemaker.Stopped {
		s.world.printf("The shell agent could promote another copy over it, so the resource is banned from %v.\n", rivals)
	}
	if agreed, err := s.world.consent(c, "Restore it?"); !agreed {
		return err
	}
	done := s.world.progress("restoring")
	outcome, err := s.restore(c.Context, from)
	if err == nil && outcome == agent.RestoredAtRest {
		outcome, err = s.chooseRestored(c.Context, from)
	}
	if done(); err == nil {
		s.world.printf("Restored. %s\n", outcome)
	}
	return err
}

func (s shelf) printPlan(c *cli.Context, from snapshot.Snapshot) error {
	pair, current, err := s.openCopy(c)
	if err != nil {
		return err
	}
	defer pair.Close()
	done := s.world.progress("comparing")
	effects, err := restore.Plan(c.Context, pair, from)
	if done(); err != nil {
		return err
	}
	s.world.printf("Now on %s: lineage %v, stamp %v, %v\n", s.node, current.Copy.Lineages.NB, current.Copy.Stamp, current.Copy.Counts)
	s.world.printf("From %s: lineage %v, stamp %v, %v\n\n", strings.Join(c.Args().Slice(), " and "), from.Copy.Lineages.NB, from.Copy.Stamp, from.Copy.Counts)
	rows := [][]string{{"DATABASE", "TABLE", "COMES BACK", "CHANGES", "IS DELETED"}}
	for _, e := range effects {
		deleted := fmt.Sprint(e.Go)
		if len(e.Going) > 0 && e.DB == ovn.NB {
			deleted += fmt.Sprintf(", such as %.70s", strings.Join(e.Going, ", "))
		}
		rows = append(rows, []string{e.DB.String(), e.Table, fmt.Sprint(e.ComeBack), fmt.Sprint(e.Change), deleted})
	}
	if len(effects) == 0 {
		rows = [][]string{{"No row differs."}}
	}
	s.world.printTable(rows)
	if current.Copy.Damage != "" {
		s.world.printf("Only what precedes the damage is counted: %s.\n", current.Copy.Damage)
	}
	if from.Reason == snapshot.Imported {
		s.world.printf("\nWhatever that lacks is undone. The present copy is saved first.\n")
	} else {
		s.world.printf("\nEvery change since %s is undone. The present copy is saved first.\n", from.Taken.Local().Format(time.RFC1123))
	}
	return nil
}

// restoreSource finds a snapshot, or makes a temporary one of some files and the node's own for the rest.
func (s shelf) restoreSource(c *cli.Context) (from snapshot.Snapshot, discard func(), err error) {
	operands := c.Args().Slice()
	if len(operands) == 0 || len(operands) > 2 {
		return from, nil, usageError("snapshot restore takes one SNAPSHOT, or one or two files; see: ovndb-ocf snapshot list")
	}
	if _, err := os.Stat(operands[0]); len(operands) == 1 && operands[0] != "-" && (err != nil && !strings.Contains(operands[0], "/") || snapshot.IsIn(operands[0])) {
		from, err = s.find(operands[0])
		return from, func() {}, err
	}
	own, _, err := s.openCopy(c)
	if err != nil {
		return from, nil, err
	}
	own.Close()
	paths := ovn.Pair[string]{own.Path(ovn.NB), own.Path(ovn.SB)}
	o, err := newOperands(c, s.world)
	if err != nil {
		return from, nil, err
	}
	defer o.close()
	var given ovn.Pair[bool]
	for i, name := range operands {
		var files []operand.Database
		found, err := o.open(name)
		if err == nil {
			files, err = found.Each()
		}
		if err != nil {
			return from, nil, o.refuse(map[string]error{fmt.Sprint(i): err})
		}
		for _, file := range files {
			db := slices.IndexFunc(ovn.Both[:], func(db ovn.DB) bool { return db.Name() == file.Schema })
			if db < 0 || given[db] {
				return from, nil, usageError("%s: want one NB, one SB, or one of each", file.Name)
			}
			paths[db], given[db] = file.Path, true
		}
	}
	dir, err := os.MkdirTemp("", "ovndb-import-")
	if err != nil {
		return from, nil, err
	}
	discard = func() { os.RemoveAll(dir) }
	if from, err = (snapshot.Store{Dir: dir, Retention: s.config.Retention}).TakeFiles(c.Context, paths, s.node, snapshot.Imported); err == nil && !from.IsGood() {
		err = fmt.Errorf("that is no whole, undamaged copy: %s; give a sound file for each of NB and SB",
			cmp.Or(from.Copy.Damage, "a file is missing, or has no global row"))
	}
	if err != nil {
		discard()
	}
	return from, discard, err
}

// chooseRestored makes a stopped node the next master, if there is none.
func (s shelf) chooseRestored(ctx context.Context, from snapshot.Snapshot) (agent.Restored, error) {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	view, unknown := s.cluster.View(ctx)
	if s.fault != nil || unknown != nil || view.Master() != "" || !view.Quorate || view.WitnessFault != nil {
		return agent.RestoredAtRest, nil
	}
	err := agent.Accept(ctx, s.cluster, s.node, from.Copy)
	rivals := view.UnguardedRivalsOf(s.node)
	if len(rivals) == 0 {
		return agent.RestoredAndChosen, err
	}
	for _, rival := range rivals {
		err = errors.Join(err, s.cluster.Ban(ctx, s.resource, rival))
	}
	return agent.Restored(fmt.Sprintf("Start the resource, and once this node is the master, run: pcs resource clear %s", status.Word(s.resource.Parent))), err
}

func (s shelf) restore(ctx context.Context, from snapshot.Snapshot) (outcome agent.Restored, err error) {
	// Once begun, a restore is better finished than interrupted.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), restoreTimeout)
	defer cancel()
	bundle, onHost := s.bundle()
	if onHost {
		return s.restoreInBundle(ctx, bundle, from)
	}
	r := s.replica()
	if err := os.MkdirAll(r.layout.RunDir, 0o755); err != nil {
		return "", err
	}
	err = r.exclusively(ctx, func() (err error) {
		outcome, err = r.Restore(ctx, from)
		return err
	})
	return outcome, err
}

func (s shelf) restoreInBundle(ctx context.Context, bundle container.Replica, from snapshot.Snapshot) (agent.Restored, error) {
	visible := newShelf(s.site, "").stores[0]
	if bundle.Runs {
		if s.cluster.WithReports(ctx, s.view()).IsUnguarded(s.node) {
			return "", errors.New("the container runs the shell agent; restore with the bundle stopped")
		}
		if _, err := visible.Import(ctx, from); err != nil {
			return "", err
		}
		if _, err := s.inBundle(ctx, bundle, "snapshot", "restore", from.ID, "--yes"); err != nil {
			return "", err
		}
		if s.view().Master() == s.node {
			return agent.RestoredAndServing, nil
		}
		return agent.RestoredAndAccepted, nil
	}
	if bundle.DBDir() == "" {
		return "", errors.New("the bundle maps no directory for the databases; start it, and restore then")
	}
	if _, _, live := dbfile.FindLive(); live {
		return "", errors.New("the servers run, but Pacemaker does not show them; start the cluster, or stop the container")
	}
	// The host has no OVN, so nothing but the files is touched.
	servers := &daemon.Servers{Files: dbfile.Files{Layout: ovn.Layout{DBDir: bundle.DBDir(), RunDir: bundle.DBDir()}}}
	sources := ovn.Pair[dbfile.Source]{from.Source(ctx, ovn.NB), from.Source(ctx, ovn.SB)}
	return agent.RestoredAtRest, servers.Restore(ctx, sources, func(ctx context.Context) error {
		pair, survey, err := dbfile.OpenFiles(ctx, servers.Paths())
		if err != nil {
			return err
		}
		defer pair.Close()
		_, err = visible.Take(ctx, pair, survey, s.node, snapshot.BeforeRestore)
		return err
	})
}
