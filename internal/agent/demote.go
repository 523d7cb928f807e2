package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// Demote leaves nothing writable. A real master seals its term and keeps its
// listeners, so that the followers can drain it. Pacemaker also demotes a node
// whose promotion was refused; that one only parks.
func (a *Agent) Demote(ctx context.Context) error {
	a.warn("stop northd", a.stopNorthd(ctx))
	seen := a.observe(ctx)
	if seen.Both(daemon.Down) {
		return ocf.Errorf(ocf.NotRunning, "not demoting %s: %v", a.Node, seen)
	}
	if err := a.killUnresponsive(ctx, seen); err != nil {
		return err
	}
	if seen[ovn.NB].State == daemon.Active {
		attempt, cancel := share(ctx, 0.6)
		defer cancel()
		if a.Files.Disk().IsFull() {
			a.warn("use the reserve", a.Files.UseReserve())
		}
		sealed, err := a.seal(attempt)
		if sealed {
			return nil
		}
		a.warn("no seal", err)
		if err != nil {
			// Parking drops the followers, with whatever is still on its way to them.
			a.await(attempt, stampDelivery, func() bool {
				return !slices.ContainsFunc(a.Servers.Links(), func(link daemon.Link) bool { return !link.Drained && !link.Stalled })
			})
		}
	}
	attempt, cancel := share(ctx, 0.5)
	defer cancel()
	if err := a.park(attempt); err != nil {
		a.warn("park", err)
		if err := a.Servers.Stop(ctx); err != nil {
			return fmt.Errorf("the servers can be neither parked nor stopped: %w", err)
		}
	}
	if written := a.common.Score; written != nil && *written > followerScore {
		a.warn("lower the score", a.setScore(ctx, nil, followerScore))
	}
	return nil
}

// killUnresponsive ends a server that cannot be asked to give up its role.
// Waiting for it would time the action out, and get the host fenced.
func (a *Agent) killUnresponsive(ctx context.Context, seen daemon.Observed) error {
	for db, server := range seen {
		if server.State == daemon.Frozen || server.State == daemon.Busy {
			a.Log.Warnf("%v is %s and cannot be demoted; killing it", ovn.DB(db), server.State)
			if err := a.Servers.Kill(ctx, ovn.DB(db)); err != nil {
				return err
			}
		}
	}
	return nil
}

// seal ends the term with a stamp that no write follows, and records it.
func (a *Agent) seal(ctx context.Context) (sealed bool, err error) {
	view, err := a.Pacemaker.View(ctx)
	if err != nil || !view.Quorate {
		return false, err
	}
	head, err := a.headOfTerm(ctx)
	if err != nil {
		return false, err
	}
	// Servers that turned active by themselves have no term to seal.
	if a.leading() == nil && (view.LastMaster != a.Node || a.following() != nil) {
		return false, nil
	}
	view, obstacle, err := a.record(ctx, view, head)
	if err != nil || obstacle != nil {
		return false, err
	}
	witness := *view.Witness
	if len(a.lastLaggards(view)[ovn.SB]) > 0 {
		floor := a.common.Head.Stamp.Next()
		if a.stampSB(ctx, floor) == nil { // SB may have crashed, and NB is sealed without it
			witness.SBFloor = floor
		}
	}
	witness.Seal, err = a.Servers.Seal(ctx, a.common.Head.Stamp)
	if err != nil {
		return false, err
	}
	laggards := a.lastLaggards(view)[ovn.NB]
	// A recent write may lie unread in the socket of a frozen follower, whose own monitor has yet to fail.
	witness.Undrained = !a.isDue(a.leading().Changed, writeback)
	for _, replica := range a.leading().Replicas {
		witness.Undrained = witness.Undrained || replica.NB.Trusted
	}
	a.finishLeading()
	report, err := a.describe(ctx)
	if err == nil && report.Damage != "" {
		a.scrub(ctx)
		report, err = a.describe(ctx)
	}
	if err != nil {
		return false, err
	}
	publish := a.optional("publish the report", func() error { return a.Pacemaker.SetReport(ctx, a.Node, &report) })
	if !witness.SealIsIn(report.Head) || report.Damage != "" {
		_ = publish()
		return false, fmt.Errorf("the files do not hold the seal %v, but stamp %v %s", witness.Seal, report.Stamp, report.Damage)
	}
	witness.Counts, witness.Schemas = report.Counts, report.Schemas
	if len(laggards) > 0 {
		witness.Floor, witness.FloorDigest = witness.Seal, report.Digest
	}
	if err := a.Together(
		func() error { return a.setWitness(ctx, witness) },
		publish,
		a.optional("lower the score", func() error { return a.lowerScore(ctx, view) }),
	); err != nil {
		return false, err
	}
	a.Log.Record(events.Demotion, witness, "demoted %s with the seal %v (%v)", a.Node, witness.Seal, witness.Counts)
	return true, nil
}

// lastLaggards is laggards at the end of a term. One that NB's floor has passed may have synced and left again unseen.
func (a *Agent) lastLaggards(view pacemaker.View) ovn.Pair[[]guard.Node] {
	a.trackReplicas()
	for _, replica := range a.leading().Replicas {
		replica.NB.Raises = 0
	}
	a.meetReplicas(view)
	return a.laggards()
}

// headOfTerm asks the servers, or the files if SB has crashed: NB can be sealed without it.
func (a *Agent) headOfTerm(ctx context.Context) (guard.Head, error) {
	if head, err := a.Servers.Head(ctx); err == nil {
		return head, nil
	}
	survey, err := a.Files.Survey(ctx)
	return survey.Copy.Head, err
}

// lowerScore never raises it: Pacemaker may be demoting because it was lowered.
func (a *Agent) lowerScore(ctx context.Context, view pacemaker.View) error {
	shown := view.Hosts[a.Node].Score
	if written := a.common.Score; shown == nil || *shown < masterScore || written != nil && *written < masterScore {
		return nil
	}
	return a.setScore(ctx, shown, ScoreFor(guard.Verdict{Outcome: guard.Promote, Preference: guard.Preferred}))
}

// sbDelivery bounds a demoted master's wait for a follower that may be dead.
const sbDelivery = 5 * time.Second

// drain waits until the demoted master's last write has arrived, then stands
// for election. Pacemaker stops and promotes nothing until this has returned.
func (a *Agent) drain(ctx context.Context) error {
	view, err := a.Pacemaker.View(ctx)
	if err != nil {
		return errors.Join(err, a.park(ctx))
	}
	following, witness := a.following(), view.Witness
	if following == nil || !witness.IsSealed() || witness.Master != following.Master || !view.Hosts[following.Master].Online {
		if err := a.park(ctx); err != nil {
			return err
		}
		return a.elect(ctx, view)
	}
	wait, cancel := share(ctx, 0.85)
	defer cancel()
	// The VIP may have left the master, and nothing tells that from a slow link.
	limit := stampDelivery
	if following.Address == witness.Address {
		limit = time.Hour
	}
	began := a.Clock.Now()
	if !a.await(wait, limit, func() bool { return a.hasDrained(wait, view, began) || a.isGone(wait, following) }) {
		a.Log.Warnf("the seal %v of %s did not arrive in time", witness.Seal, following.Master)
	}
	a.noteProgress(ctx, a.observe(ctx))
	return a.elect(ctx, view)
}

func (a *Agent) hasDrained(ctx context.Context, view pacemaker.View, began time.Time) bool {
	if head, err := a.Servers.Head(ctx); err != nil || !view.Witness.SealIsIn(head) {
		return false
	}
	// SB may be waiting for a large dump, or be behind a lossy link, or cut off for good.
	isInVain := func() bool { return !a.isLinked() || a.isDue(began, 2*(sbDelivery+SBDelay(view.Witness.Counts))) }
	// Until its dump has come, SB is as the term began, which may have the seal's counts too.
	if f := a.following(); f.Syncing && !f.SBWaits && !a.observe(ctx).HaveSynced() && !isInVain() {
		return false
	}
	survey, err := a.Files.Survey(ctx)
	if err != nil {
		return false
	}
	if view.Witness.HasStaleSB(survey.Copy) {
		return isInVain()
	}
	return survey.Copy.Counts.Match(view.Witness.Counts)
}

// isGone tells a master that will never send its seal from one behind a lossy link.
func (a *Agent) isGone(ctx context.Context, following *Following) bool {
	if a.isLinked() {
		return false
	}
	_, err := a.Servers.Ask(ctx, following.Address, false)
	return errors.Is(err, syscall.ECONNREFUSED)
}

// awaitFollowers is the demoted master's side of the drain. SB has no seal, so
// only the sender can tell that all of it has arrived.
func (a *Agent) awaitFollowers(ctx context.Context) {
	if sealed, is := a.state.(*Sealed); is {
		a.startWaiting()
		a.await(ctx, sbDelivery, func() bool { return a.isDelivered(sealed.Followers, true) })
	}
}

// lacksSeal reports whether the followed master has sealed its term and the seal has yet to arrive.
func (a *Agent) lacksSeal(ctx context.Context, view pacemaker.View) bool {
	following := a.following()
	if following == nil || !view.Witness.IsSealed() || !view.Witness.Names(following.Master, following.Head) {
		return false
	}
	head, err := a.Servers.Head(ctx)
	return errors.Is(err, context.DeadlineExceeded) || err == nil && !view.Witness.SealIsIn(head)
}
