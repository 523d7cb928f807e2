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
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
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
	if !from.IsGood() {
		return fmt.Errorf("%s is not a whole, undamaged copy, and is kept only as evidence: %s%s", from.ID, from.Copy.Damage, from.Copy.Missing)
	}
	if s.runsRaft() {
		return errors.New("this node is a Raft member, whose file must not go back in time; see: ovndb-ocf raft recover --help")
	}
	if from.IsClustered() {
		return fmt.Errorf("%s is a Raft member's; found from it with raft recover, or make standalone files with: ovndb-ocf recover", from.ID)
	}
	if err := from.Verify(c.Context); err != nil {
		return err
	}
	view := s.view()
	if master := view.Master(); master != "" && master != s.node && view.Hosts[s.node].Role != pacemaker.Stopped {
		what := from.Dir
		if from.Reason == snapshot.Imported {
			what = "the files"
		}
		return fmt.Errorf("the master would overwrite this copy at once; copy %s to %s and restore it there, or disable the resource first", what, master)
	}
	pair, current, err := s.openCopy(c)
	if err != nil {
		return err
	}
	pair.Close()
	s.world.printf("Now on %s: lineage %v, stamp %v, %v\n", s.node, current.Copy.Lineages.NB, current.Copy.Stamp, current.Copy.Counts)
	s.world.printf("From %s: lineage %v, stamp %v, %v\n", strings.Join(c.Args().Slice(), " and "), from.Copy.Lineages.NB, from.Copy.Stamp, from.Copy.Counts)
	if from.Reason == snapshot.Imported {
		s.world.printf("Whatever that lacks is undone. The present copy is saved first.\n")
	} else {
		s.world.printf("Every change since %s is undone. The present copy is saved first.\n", from.Taken.Local().Format(time.RFC1123))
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

// restoreSource finds a snapshot, or makes a temporary one of some files and the node's own for the rest.
func (s shelf) restoreSource(c *cli.Context) (from snapshot.Snapshot, discard func(), err error) {
	operands := c.Args().Slice()
	if len(operands) == 0 || len(operands) > 2 {
		return from, nil, usageError("snapshot restore takes one SNAPSHOT, or one or two files; see: ovndb-ocf snapshot list")
	}
	if info, err := os.Stat(operands[0]); len(operands) == 1 && (err != nil || info.IsDir()) {
		from, err = s.find(operands[0])
		return from, func() {}, err
	}
	own, _, err := s.openCopy(c)
	if err != nil {
		return from, nil, err
	}
	own.Close()
	paths := ovn.Pair[string]{own.Path(ovn.NB), own.Path(ovn.SB)}
	var given ovn.Pair[bool]
	for _, path := range operands {
		schema, err := ovn.SchemaAt(path)
		db := slices.IndexFunc(ovn.Both[:], func(db ovn.DB) bool { return err == nil && db.Name() == schema.Name })
		if db < 0 || given[db] {
			return from, nil, usageError("%s: %v", path, cmp.Or(err, errors.New("want one NB, one SB, or one of each")))
		}
		paths[db], given[db] = path, true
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
	if _, _, live := ovn.FindLive(); live {
		return "", errors.New("the servers run, but Pacemaker does not show them; start the cluster, or stop the container")
	}
	// The host has no OVN, so nothing but the files is touched.
	servers := &ovn.Servers{Files: ovn.Files{Layout: ovn.Layout{DBDir: bundle.DBDir(), RunDir: bundle.DBDir()}}}
	sources := ovn.Pair[ovn.Source]{from.Source(ctx, ovn.NB), from.Source(ctx, ovn.SB)}
	return agent.RestoredAtRest, servers.Restore(ctx, sources, func(ctx context.Context) error {
		pair, survey, err := ovn.OpenFiles(ctx, servers.Paths())
		if err != nil {
			return err
		}
		defer pair.Close()
		if survey.Copy.HoldsData() {
			_, err = visible.Take(ctx, pair, survey, s.node, snapshot.BeforeRestore)
		}
		return err
	})
}
