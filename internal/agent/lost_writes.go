package agent

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/lost"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// found is a master that has answered.
type found struct {
	node    guard.Node
	address netip.Addr
	daemon.Master
}

// findLostWrites returns what the copy alone has changed. It fails if the copy is to be served in the master's place.
func (a *Agent) findLostWrites(ctx context.Context, view pacemaker.View, survey dbfile.Survey, master found) (lost.Writes, error) {
	own := survey.Copy
	if own.Lineages.NB == "" {
		return lost.Writes{}, nil
	}
	ours, theirs := guard.Line{Stamp: own.Stamp, Terms: survey.Terms}, guard.Line{Stamp: master.Head.Stamp, Terms: master.Terms}
	fork, mayHaveForked := guard.ForkOf(ours, theirs, own.Digest)
	view.Reports = a.Pacemaker.Reports(ctx, []guard.Node{master.node})
	switch {
	case !view.Witness.Names(master.node, master.Head), view.IsUnguarded(master.node):
		// The shell agent promotes without beginning a term, so the terms say nothing of its master.
		fork.Base = ""
	case !mayHaveForked:
		return lost.Writes{}, nil
	case fork.Base == "" && own.Stamp.Term != master.Head.Stamp.Term:
		fork.Base = view.Witness.Base
	}
	writes, err := a.Losses.Find(ctx, master.address, fork.Base)
	if err != nil {
		return writes, fmt.Errorf("the copy could not be compared with the master's: %w", err)
	}
	wasMaster := view.Witness.WasMaster(a.Node) || a.Files.Witness().WasMaster(a.Node)
	writes.Unlikely = writes.AtMost && !fork.IsNear && !wasMaster && own.Lineages.NB == master.Head.Lineages.NB
	if len(writes.Rows) > 0 && fork.WasStale(a.Files.Witness()) {
		a.common.AheadOf = a.supersedes(ctx, view, own, master, writes)
	}
	if !a.common.AheadOf.IsZero() {
		return writes, fmt.Errorf("it lacks changes to %d rows and has made none, so it gives way to this copy", len(writes.Rows))
	}
	return writes, nil
}

// supersedes returns the master's copy if this one could be promoted, and the master would lose nothing by that.
// Once a master has taken a write, instances may depend on either copy, and the one that serves goes on.
func (a *Agent) supersedes(ctx context.Context, view pacemaker.View, own guard.Copy, master found, writes lost.Writes) guard.Superseded {
	if writes.AtMost || view.Hosts[a.Node].Banned || !view.Witness.Guards(master.node, master.Head) {
		return guard.Superseded{}
	}
	digest, err := a.Losses.DigestAtFork(ctx, master.address, writes)
	a.warn("compare the copies", err)
	theirs := guard.Superseded{Stamp: master.Head.Stamp, Digest: digest}
	view.Reports = map[guard.Node]guard.Report{a.Node: {Copy: own, AheadOf: theirs, Witness: a.Files.Witness()}}
	if digest == "" || a.election(view).Qualify(a.Node).Outcome != guard.Promote {
		return guard.Superseded{}
	}
	return theirs
}

// successor returns a node that this master is to give way to, or "". It does so by an ordinary demotion,
// whose seal shows any write that has come in the meantime.
func (a *Agent) successor(ctx context.Context, view pacemaker.View) guard.Node {
	if !slices.ContainsFunc(view.Nodes(), func(node guard.Node) bool { return !view.Reports[node].AheadOf.IsZero() }) {
		return ""
	}
	survey, err := a.Files.Survey(ctx)
	if err != nil {
		return ""
	}
	return a.election(view).Successor(survey.Copy)
}

// saveBeforeFollowing saves the copy, and keeps it for as long as it holds lost writes.
// The snapshot comes first, so that an action which runs out of time leaves less to the next.
func (a *Agent) saveBeforeFollowing(ctx context.Context, view pacemaker.View, survey dbfile.Survey, master found) error {
	saved, err := a.save(ctx, snapshot.BeforeFollowing)
	a.noteSnapshot(snapshot.BeforeFollowing, err)
	if err != nil {
		a.warn("save the copy", err)
		return errors.New("the copy has data of its own and cannot be saved; see the log")
	}
	writes, err := a.findLostWrites(ctx, view, survey, master)
	if err != nil || len(writes.Rows) == 0 {
		return err
	}
	loss, err := a.Losses.Keep(saved, writes)
	if err != nil {
		return fmt.Errorf("the copy has writes that the master lacks, and they cannot be kept: %w", err)
	}
	kind := events.Loss
	if loss.Unlikely {
		kind = events.PossibleLoss
	}
	a.Log.Record(kind, loss, "%s lacks some of this copy's changes: %v; see: ovndb-ocf status", master.node, loss)
	return nil
}

// publishLosses has NB tell of what the nodes keep, so that every node knows of it while they are down.
func (a *Agent) publishLosses(ctx context.Context, view pacemaker.View) error {
	open := map[guard.Node][]guard.LostWrites{}
	for node, report := range view.Reports {
		open[node] = report.Lost
	}
	return a.Losses.Publish(ctx, open)
}
