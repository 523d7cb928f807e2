package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// Restored says what became of a restored copy.
type Restored int

// The ends of a restore. The last three are of a stopped replica: it is left as it
// is, or is to be the next master, and for that its rivals may have been banned.
const (
	RestoredAndServing Restored = iota + 1
	RestoredAndAccepted
	RestoredAtRest
	RestoredAndChosen
	RestoredWithBans
)

// Restore replaces the copy with a snapshot at an operator's word, and saves
// what it replaces. On a running replica the result becomes the cluster's data.
func (a *Agent) Restore(ctx context.Context, from snapshot.Snapshot) (Restored, error) {
	replace := func() error {
		return a.replacing(func() error {
			err := a.Snapshots.Restore(ctx, from, ovn.Pair[bool]{true, true}, a.saver(snapshot.BeforeRestore))
			if err == nil {
				a.Log.Record(events.Override, from.Copy, "an operator restored snapshot %s (%v)", from.ID, from.Copy.Counts)
			}
			return err
		})
	}
	seen := a.Servers.Observe(ctx)
	if seen.Both(daemon.Down) {
		return RestoredAtRest, replace()
	}
	view, err := a.Pacemaker.View(ctx)
	switch master := view.Master(); {
	case err != nil:
		return 0, fmt.Errorf("the servers run, but the cluster cannot be asked: %w", err)
	case view.WitnessFault != nil:
		return 0, fmt.Errorf("the witness cannot be read: %w", view.WitnessFault)
	case !view.Quorate:
		return 0, errors.New("this partition has no quorum; see: pcs quorum status")
	case master != "" && master != a.Node:
		return 0, fmt.Errorf("the master would overwrite this copy at once; copy %s to %s and restore it there", from.Dir, master)
	case a.leading() == nil && seen.Any(daemon.Active):
		return 0, errors.New("this master is not yet run by this agent; restore it with the resource stopped")
	}
	serving, last := a.leading() != nil, a.common.Head.Stamp
	if err := a.park(ctx); err != nil {
		return 0, err
	}
	// If the replacement fails, a master goes back to serving what it had.
	failure := replace()
	report, err := a.report(ctx)
	switch {
	case err != nil || failure != nil && !serving:
		return 0, errors.Join(failure, err)
	case !serving:
		return RestoredAndAccepted, AcceptRestored(ctx, a.Pacemaker, a.Node, report.Copy)
	}
	if err = a.replacing(func() error { return a.Files.PrepareToServe(ctx, a.saver(snapshot.BeforeRewrite)) }); err == nil {
		var restored origin
		if failure == nil {
			restored = origin{accepted: true, replaces: last}
		}
		err = a.takeOver(ctx, a.withReports(ctx, view, report), restored)
		// The newest snapshot is now of what was replaced.
		a.common.SnapshotAt = never
	}
	return RestoredAndServing, errors.Join(failure, err)
}

// AcceptRestored makes a copy that an operator has restored the next master, in place of what the cluster had.
func AcceptRestored(ctx context.Context, cluster Pacemaker, node guard.Node, restored guard.Copy) error {
	return Accept(ctx, cluster, guard.Acceptance{Node: node, Copy: restored.Fingerprint(), Restore: true})
}

// Accept stores an operator's leave to promote one copy. It raises the node's
// score too, so that Pacemaker need not wait for that node's next monitor.
func Accept(ctx context.Context, cluster Pacemaker, acceptance guard.Acceptance) error {
	if err := cluster.SetAcceptance(ctx, &acceptance); err != nil {
		return err
	}
	return cluster.SetScore(ctx, acceptance.Node, ScoreFor(guard.Verdict{Outcome: guard.Promote, Preference: guard.Chosen}))
}
