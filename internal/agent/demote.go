package agent

import (
	"context"
	"fmt"
	"slices"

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
		sealed, err := a.seal(attempt, seen)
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
func (a *Agent) seal(ctx context.Context, seen daemon.Observed) (sealed bool, err error) {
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
	hasServed := a.hasServed(ctx, view, seen)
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
	for _, follower := range a.leading().Followers {
		witness.Undrained = witness.Undrained || follower.NB.Trusted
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
	switch {
	case !hasServed:
		// The last master may have more writes than this copy, and the floor would refuse it.
		witness.Undrained = true
	case len(laggards) > 0:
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

// hasServed is false only for a promotion that was killed before it let clients in.
func (a *Agent) hasServed(ctx context.Context, view pacemaker.View, seen daemon.Observed) bool {
	if a.leading() != nil || seen[ovn.NB].Listens || view.Witness == nil {
		return true
	}
	survey, err := a.Files.Survey(ctx)
	return err != nil || survey.Copy.Digest != view.Witness.Base
}

// lastLaggards is laggards at the end of a term. One that NB's floor has passed may have synced and left again unseen.
func (a *Agent) lastLaggards(view pacemaker.View) ovn.Pair[[]guard.Node] {
	a.trackFollowers()
	for _, follower := range a.leading().Followers {
		follower.NB.Raises = 0
	}
	a.meetFollowers(view)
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
