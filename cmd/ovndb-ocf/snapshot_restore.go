package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// restoreTimeout bounds a restore, during which monitors only presume.
const restoreTimeout = 10 * time.Minute

func restoreSnapshot(c *cli.Context, s shelf) error {
	if c.NArg() != 1 {
		return usageError("snapshot restore takes one SNAPSHOT; see: ovndb-ocf snapshot list")
	}
	from, err := s.find(c.Args().First())
	if err != nil {
		return err
	}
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
		return fmt.Errorf("the master would overwrite this copy at once; copy %s to %s and restore it there", from.Dir, master)
	}
	pair, current, err := s.openCopy(c)
	if err != nil {
		return err
	}
	pair.Close()
	s.world.printf("Now on %s: lineage %v, stamp %v, %v\n", s.node, current.Copy.Lineages.NB, current.Copy.Stamp, current.Copy.Counts)
	s.world.printf("Snapshot %s: lineage %v, stamp %v, %v\n", from.ID, from.Copy.Lineages.NB, from.Copy.Stamp, from.Copy.Counts)
	s.world.printf("Every change since %s is undone. The present copy is saved first.\n", from.Taken.Local().Format(time.RFC1123))
	if agreed, err := s.world.consent(c, "Restore it?"); !agreed {
		return err
	}
	outcome, err := s.restore(c.Context, from)
	if err == nil {
		s.world.printf("Restored. %s\n", outcome)
	}
	return err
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
