package agent

import (
	"context"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

const (
	// stampInterval is the least time between two stamps that only tenant data
	// calls for. A stamp costs northd a full recompute before OVN 23.09.
	stampInterval = 10 * time.Minute
	// firstLink is how long the followers of a new master have to connect before a write counts against them.
	firstLink = 1200 * time.Millisecond
	// firstSync is how long they have while it has taken no write. Raising the floor would protect nothing.
	firstSync = time.Minute
	// stampDelivery is how long followers get to receive a stamp before it becomes the floor.
	stampDelivery = 2 * time.Second
	// raiseInterval is the least time between two raises that are not urgent: SB's, and NB's while some follower has the writes.
	raiseInterval = 10 * time.Second
	// stallPatience lets a link get over a lost packet or two.
	stallPatience = 500 * time.Millisecond
)

// KeepFloor is for the master's sentry, soon after a write. It is given the followers that it has asked for
// their progress, and whether each has answered. It reports whether to call it again without a further write.
// It also works in maintenance, when no monitor runs.
func (a *Agent) KeepFloor(ctx context.Context, answered map[guard.Node]bool) (again bool, err error) {
	leading := a.leading()
	if leading == nil {
		return false, nil
	}
	a.noteAnswers(answered)
	a.trackReplicas()
	if !a.isRaiseDue(ctx) {
		return a.mayLag(), nil
	}
	if !a.observe(ctx).Both(daemon.Active) {
		return true, nil
	}
	head, err := a.Servers.Head(ctx)
	if err == nil {
		_, err = a.audit(ctx, head)
	}
	return a.mayLag(), err
}

// isRaiseDue asks nothing of the cluster.
func (a *Agent) isRaiseDue(ctx context.Context) bool {
	leading := a.leading()
	if !a.isDue(leading.Since, firstLink) {
		return false
	}
	if !leading.Met {
		return true
	}
	// In maintenance no monitor would notice that the CIB has gone back, and lost the floor.
	if a.isDue(leading.Raised, masterAudit+raiseInterval) && !leading.Floor.IsZero() {
		return true
	}
	if a.isDue(leading.Raised, raiseInterval) && (a.anyLags(ovn.SB) || a.anyLags(ovn.NB) && a.anyInSync()) {
		return true
	}
	if !a.anyLags(ovn.NB) {
		return false
	}
	a.await(ctx, stallPatience, func() bool { return a.anyInSync() || !a.anyStalls() })
	return !a.anyInSync()
}

// keepFloor stamps and raises a floor when a replica has missed writes,
// and NB's also now and then. Only a live master can tell that a copy is stale.
func (a *Agent) keepFloor(ctx context.Context, view pacemaker.View) error {
	leading := a.leading()
	laggards := a.laggards(view)
	raisesNB := (len(laggards[ovn.NB]) > 0 || a.isStampDue()) && !a.awaitsFollowers(view, laggards[ovn.NB])
	raisesSB := len(laggards[ovn.SB]) > 0 && a.isDue(leading.Since, raiseInterval)
	leading.Raised = a.Clock.Now()
	witness := *view.Witness
	if !raisesNB && !raisesSB {
		return a.mendSBStamp(ctx, witness)
	}
	// NB is stamped for SB's floor too: a follower whose head has changed looks at the witness.
	stamp := a.notes.Head.Stamp.Next()
	if err := a.Servers.Stamp(ctx, stamp); err != nil {
		return err
	}
	a.notes.Head.Stamp = stamp
	if raisesSB {
		if err := a.Servers.StampSB(ctx, stamp); err != nil {
			return err
		}
		witness.SBFloor = stamp
	}
	if raisesNB {
		survey, err := a.Files.Survey(ctx)
		if err != nil {
			return err
		}
		witness.Floor, witness.FloorDigest, witness.Counts = stamp, survey.Copy.Digest, survey.Copy.Counts
	}
	a.await(ctx, stampDelivery, func() bool { return a.isDelivered(a.answeringHosts(), false) })
	if err := a.setWitness(ctx, witness); err != nil {
		return err
	}
	if raisesNB {
		leading.Floor, leading.Stamped, leading.Dirty = stamp, a.Clock.Now(), false
		a.noteRaise(ovn.NB, laggards[ovn.NB], "%s is not replicating and may have missed writes; "+
			"raised the floor to %v, so it is not promoted without them", stamp)
	}
	if raisesSB {
		a.noteRaise(ovn.SB, laggards[ovn.SB], "%s is not replicating SB; raised SB's floor to %v, so it ranks below the others", stamp)
	}
	return nil
}

func (a *Agent) noteRaise(db ovn.DB, laggards []guard.Node, format string, floor guard.Stamp) {
	for _, node := range laggards {
		stream := a.leading().Replicas[node].of(db)
		stream.Missed = false
		stream.Raises++
		a.Log.Warnf(format, node, floor)
	}
}

// awaitsFollowers reports whether the term is so young that its followers are still on their way.
// A raise would leave the master's the only eligible copy.
func (a *Agent) awaitsFollowers(view pacemaker.View, laggards []guard.Node) bool {
	leading := a.leading()
	anyRunning := slices.ContainsFunc(laggards, func(node guard.Node) bool { return view.Hosts[node].Role == pacemaker.Unpromoted })
	if !anyRunning || a.anyInSync() {
		return false
	}
	if leading.Changed.IsZero() {
		return !a.isDue(leading.Since, firstSync)
	}
	return !a.isDue(leading.Since, firstLink)
}

// mendSBStamp puts back a stamp that a client has removed, without which every follower would look stale.
func (a *Agent) mendSBStamp(ctx context.Context, witness guard.Witness) error {
	if witness.SBFloor.IsZero() {
		return nil
	}
	return a.Servers.StampSB(ctx, witness.SBFloor)
}

func (a *Agent) isStampDue() bool {
	return a.leading().Dirty && a.isDue(a.leading().Stamped, stampInterval)
}
