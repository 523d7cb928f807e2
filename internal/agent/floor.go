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
	// firstLink is how long the followers of a new master have to hear of it, before a write counts against them.
	firstLink = 10 * time.Second
	// firstSync is how long they have while it has taken no write. Raising the floor would protect nothing.
	firstSync = time.Minute
	// stampDelivery is how long followers get to receive a stamp before it becomes the floor.
	stampDelivery = 2 * time.Second
	// raiseInterval is the least time between two raises that are not urgent: SB's,
	// and NB's while some follower has the writes or those that lack them are left behind already.
	raiseInterval = 10 * time.Second
	// sbPatience bounds the wait for SB to take a stamp.
	sbPatience = time.Second
	// headPatience bounds the look at the stamp before a raise.
	headPatience = 200 * time.Millisecond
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
	a.trackFollowers()
	if !a.mayRaise() {
		return a.mayLag(), nil
	}
	view, err := a.Pacemaker.View(ctx)
	if err != nil || !view.Quorate {
		return true, err
	}
	view = a.withReports(ctx, view, guard.Report{})
	if a.isRecorded(view, a.common.Head) && !a.hasOtherHead(ctx) {
		err = a.keepFloors(ctx, view)
	} else {
		err = a.auditIfActive(ctx)
	}
	return a.mayLag(), err
}

// hasOtherHead notices a stamp that a client has written, before the next one hides it.
// It does not wait long, since a follower's resync can keep SB busy for many seconds.
func (a *Agent) hasOtherHead(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, headPatience)
	defer cancel()
	head, err := a.Servers.Head(ctx)
	return err == nil && head != a.common.Head
}

// mayRaise reports whether a look at the cluster is worth its cost.
func (a *Agent) mayRaise() bool {
	leading := a.leading()
	switch {
	case !a.isDue(leading.Since, 2*followDelay):
		return false
	case !leading.Met, a.anyLags(ovn.NB) && !a.anyInSync(), a.isRepeatDue():
		return true
	// In maintenance no monitor would notice that the CIB has gone back, and lost the floor.
	case a.isDue(leading.Judged, masterAudit+raiseInterval) && !leading.Floor.IsZero():
		return true
	case leading.Changed.After(leading.Judged) && a.anyUnguarded():
		return a.isDue(leading.Judged, raiseInterval)
	}
	return a.isDue(leading.Judged, raiseInterval) && (a.anyLags(ovn.NB) || a.anyLags(ovn.SB))
}

// keepFloors stamps and raises a floor when a replica has missed writes,
// and NB's also now and then. Only a live master can tell that a copy is stale.
func (a *Agent) keepFloors(ctx context.Context, view pacemaker.View) error {
	leading, witness := a.leading(), *view.Witness
	a.meetFollowers(view)
	a.await(ctx, stallPatience, func() bool { return !a.anyStalls() })
	laggards := a.laggards()
	leading.Judged, leading.SBFloor = a.Clock.Now(), witness.SBFloor
	stamp := a.common.Head.Stamp.Next()
	raisesNB := (len(laggards[ovn.NB]) > 0 || a.isStampDue()) && !a.areFollowersOnTheirWay(view, laggards[ovn.NB])
	raisesSB := len(laggards[ovn.SB]) > 0 && a.isDue(leading.Since, SBDelay(witness.Counts)+raiseInterval)
	repeatsNB := !raisesNB && a.isRepeatDue()
	if !raisesNB && !repeatsNB && !raisesSB {
		return nil
	}
	// NB is stamped for SB's floor too: a follower whose head has changed looks at the witness.
	if err := a.Servers.Stamp(ctx, stamp); err != nil {
		return err
	}
	a.common.Head.Stamp = stamp
	if raisesNB {
		if err := a.raiseFloor(ctx, &witness, laggards[ovn.NB]); err != nil {
			return err
		}
	}
	if repeatsNB {
		// A digest takes seconds in a large cloud, which is too much for every raiseInterval.
		witness.Floor, witness.FloorDigest = stamp, ""
		if err := a.setFloor(ctx, witness); err != nil {
			return err
		}
	}
	if raisesSB {
		return a.raiseSBFloor(ctx, witness, laggards[ovn.SB])
	}
	return nil
}

func (a *Agent) raiseFloor(ctx context.Context, witness *guard.Witness, laggards []guard.Node) error {
	leading := a.leading()
	witness.Floor, witness.FloorDigest = a.common.Head.Stamp, ""
	// The digest takes seconds in a large cloud, and writes that no follower has cannot wait for that.
	if len(laggards) > 0 && !a.anyInSync() && !a.isDue(leading.Changed, raiseInterval) {
		if err := a.setWitness(ctx, *witness); err != nil {
			return err
		}
	}
	survey, err := a.Files.Survey(ctx)
	if err != nil {
		return err
	}
	witness.FloorDigest, witness.Counts = survey.Copy.Digest, survey.Copy.Counts
	if err := a.setFloor(ctx, *witness); err != nil {
		return err
	}
	leading.Stamped, leading.Dirty = a.Clock.Now(), false
	a.noteRaise(ovn.NB, laggards, "%s is not replicating and may have missed writes; "+
		"raised the floor to %v, so it is not promoted without them", witness.Floor)
	return nil
}

// setFloor writes a witness with a new floor, once the followers that replicate have its stamp.
func (a *Agent) setFloor(ctx context.Context, witness guard.Witness) error {
	leading := a.leading()
	a.await(ctx, stampDelivery, func() bool { return a.isDelivered(a.answeringHosts(), false) })
	if err := a.setWitness(ctx, witness); err != nil {
		return err
	}
	leading.Floor, leading.Raised = witness.Floor, a.Clock.Now()
	for _, follower := range leading.Followers {
		if follower.mayLagAgain() {
			follower.NB.Missed = false
		}
	}
	return nil
}

func (a *Agent) raiseSBFloor(ctx context.Context, witness guard.Witness, laggards []guard.Node) error {
	witness.SBFloor = a.common.Head.Stamp
	if err := a.stampSB(ctx, witness.SBFloor); err != nil {
		return err
	}
	if err := a.setWitness(ctx, witness); err != nil {
		return err
	}
	a.leading().SBFloor = witness.SBFloor
	a.noteRaise(ovn.SB, laggards, "%s is not replicating SB; raised SB's floor to %v, so it ranks below the others", witness.SBFloor)
	return nil
}

// stampSB does not wait long for a busy SB, since NB's floor may be due meanwhile.
func (a *Agent) stampSB(ctx context.Context, stamp guard.Stamp) error {
	ctx, cancel := context.WithTimeout(ctx, sbPatience)
	defer cancel()
	return a.Servers.StampSB(ctx, stamp)
}

func (a *Agent) noteRaise(db ovn.DB, laggards []guard.Node, format string, floor guard.Stamp) {
	for _, node := range laggards {
		stream := a.leading().Followers[node].of(db)
		stream.Missed = false
		stream.Raises++
		a.Log.Warnf(format, node, floor)
	}
}

// areFollowersOnTheirWay reports whether the term is so young that its followers are still on their way.
// A raise would leave the master's the only eligible copy.
func (a *Agent) areFollowersOnTheirWay(view pacemaker.View, laggards []guard.Node) bool {
	leading := a.leading()
	isNoFollower := func(node guard.Node) bool { return view.Hosts[node].Role != pacemaker.Unpromoted }
	running := slices.DeleteFunc(slices.Clone(laggards), isNoFollower)
	if len(running) == 0 || a.anyInSync() {
		return false
	}
	if leading.Changed.IsZero() {
		return !a.isDue(leading.Since, firstSync)
	}
	// A follower keeps the term's witness once it has tried to connect.
	return !a.isDue(leading.Since, firstLink) && slices.ContainsFunc(running, func(node guard.Node) bool {
		kept := view.Reports[node].Witness
		return kept == nil || kept.Term < view.Witness.Term
	})
}

// mendSBStamp puts back a stamp that a client has removed, without which every follower would look stale.
func (a *Agent) mendSBStamp(ctx context.Context) error {
	if a.leading().SBFloor.IsZero() {
		return nil
	}
	return a.stampSB(ctx, a.leading().SBFloor)
}

func (a *Agent) isStampDue() bool {
	return a.leading().Dirty && a.isDue(a.leading().Stamped, stampInterval)
}

// isRepeatDue reports whether NB's floor is to pass a follower again that it has left behind.
func (a *Agent) isRepeatDue() bool {
	mayLagAgain := func(f *Follower, _ func() []daemon.Link) bool { return f.mayLagAgain() }
	return a.isDue(a.leading().Raised, raiseInterval) && a.anyFollower(mayLagAgain)
}

// auditIfActive is audit for KeepFloor. The sentry runs that, and no monitor has found that the servers are well.
func (a *Agent) auditIfActive(ctx context.Context) error {
	if !a.observe(ctx).Both(daemon.Active) {
		return nil
	}
	head, err := a.Servers.Head(ctx)
	if err == nil {
		_, err = a.audit(ctx, head)
	}
	return err
}
