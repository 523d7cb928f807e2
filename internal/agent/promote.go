package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// reportDelay is how long promote gives a peer's fresh report to arrive before it gives up.
const reportDelay = time.Second

// Promote is the gate. Whatever the scores said, it runs the guard on fresh
// reports, and makes this node the master only if the guard agrees.
func (a *Agent) Promote(ctx context.Context) error {
	seen := a.Servers.Observe(ctx)
	if seen.Both(daemon.Down) {
		return ocf.Errorf(ocf.NotRunning, "not promoting %s: %v", a.Node, seen)
	}
	// The rest of the time is for backing out.
	attempt, cancel := share(ctx, 0.95)
	defer cancel()
	before, err := a.promote(attempt, seen)
	if err == nil {
		return nil
	}
	// After a failed promote the old score would count again, and bring Pacemaker back here.
	a.Log.Record(events.Refusal, nil, "the promotion failed: %v", err)
	a.warn("lower the score", a.setScore(ctx, nil, pacemaker.Never))
	a.warn("park", a.park(ctx))
	a.warn("put the seal back", a.reseal(ctx, before))
	return fmt.Errorf("not promoting %s: %w", a.Node, err)
}

// promote returns the view from before the witness was touched, if it got that far.
func (a *Agent) promote(ctx context.Context, seen daemon.Observed) (before pacemaker.View, err error) {
	serving := seen.Both(daemon.Active) && a.following() == nil
	if seen.Any(daemon.Down) || seen.Any(daemon.Frozen) {
		return before, errors.New(seen.String())
	}
	if !serving {
		if err := a.park(ctx); err != nil {
			return before, err
		}
	}
	view, verdict, err := a.judge(ctx)
	if err != nil {
		return before, err
	}
	own := view.Reports[a.Node].Copy
	if !serving || own.Damage != "" {
		if err := a.replacing(func() error { return a.Files.PrepareToServe(ctx, a.saver(snapshot.BeforeRewrite)) }); err != nil {
			return before, err
		}
	}
	a.announce(ctx, view, verdict)
	return view, a.takeOver(ctx, view, originOf(a.election(view), a.Node, verdict))
}

// reseal undoes a term that ended before its first write. Restored copies have
// nothing but the seal to show that they are complete.
func (a *Agent) reseal(ctx context.Context, before pacemaker.View) error {
	election := a.election(before)
	if !before.Quorate || !election.Witness.IsSealed() || before.LastMaster != election.Witness.Master {
		return nil
	}
	own := before.Reports[a.Node].Copy
	survey, err := a.Files.Survey(ctx)
	if err != nil || survey.Copy.Fingerprint() != own.Fingerprint() {
		return err
	}
	// A disk may have the witness of the term that has failed, and this one must count as newer.
	witness := *election.Witness
	witness.Term = election.NextWitness(a.Node, own, false).Term + 1
	return errors.Join(a.Pacemaker.SetLastMaster(ctx, before.LastMaster), a.setWitness(ctx, witness))
}

// judge asks the guard, and fails unless it says promote.
func (a *Agent) judge(ctx context.Context) (view pacemaker.View, verdict guard.Verdict, err error) {
	var report guard.Report
	if err := a.Together(
		func() (err error) { view, err = a.Pacemaker.View(ctx); return err },
		func() (err error) { report, err = a.report(ctx); return err },
	); err != nil {
		return view, verdict, err
	}
	if !view.Quorate && !view.IgnoresQuorum {
		return view, verdict, errors.New("the cluster has no quorum")
	}
	if !a.await(ctx, reportDelay, func() bool {
		view = a.withReports(ctx, view, report)
		verdict = a.election(view).Decide()[a.Node]
		return verdict.Outcome != guard.Wait
	}) || verdict.Outcome != guard.Promote {
		a.warn("show the verdict", a.show(ctx, view, pacemaker.Never, standingFor(verdict)))
		return view, verdict, errors.New(verdict.Explain())
	}
	return view, verdict, nil
}

// announce logs the decision, and any loss that it may bring.
func (a *Agent) announce(ctx context.Context, view pacemaker.View, verdict guard.Verdict) {
	own := view.Reports[a.Node]
	a.Log.Record(events.Promotion, evidenceIn(view), "promoting %s (stamp %v, %v): %s", a.Node, own.Stamp, own.Counts, verdict.Ground)
	election := a.election(view)
	if !election.MayLoseWrites(a.Node, verdict) {
		return
	}
	survey, _ := a.Files.Survey(ctx) // it only adorns the event
	last := cmp.Or(view.LastMaster, "the last master")
	if slices.Contains(election.PossibleLoss(a.Node, own.Copy), last) && own.Damage == "" && !own.Restored {
		a.Log.Record(events.PossibleLoss, survey.Orphans,
			"possible loss: this copy has no seal, and may lack writes to %s after stamp %v; its return will tell", last, own.Stamp)
		return
	}
	a.Log.Record(events.Loss, survey.Orphans,
		"possible loss: this copy has no seal, so writes to %s after stamp %v that had not reached %s are gone; %s",
		last, own.Stamp, a.Node, lostRows(survey))
}

// takeOver begins a term on parked servers and opens them to clients.
func (a *Agent) takeOver(ctx context.Context, view pacemaker.View, origin origin) error {
	if err := a.beginTerm(ctx, view, origin); err != nil {
		return err
	}
	if err := a.open(ctx, view.Reports[a.Node].Counts); err != nil {
		return err
	}
	if view.Acceptance != nil && view.Quorate {
		a.warn("use up the acceptance", a.Pacemaker.SetAcceptance(ctx, nil))
	}
	own := view.Reports[a.Node]
	own.Head, own.Serves, own.Synced, own.Restored = a.common.Head, true, true, false
	own.AheadOf, own.Saved, own.Earlier = guard.Superseded{}, nil, nil
	return a.Together(
		// The databases serve without it, and monitor keeps trying.
		a.optional("promote", func() error { return a.startNorthd(ctx) }),
		a.optional("publish the report", func() error { return a.Pacemaker.SetReport(ctx, a.Node, &own) }),
		a.optional("publish the score", func() error { return a.show(ctx, view, masterScore, standing{}) }),
	)
}

// open lets clients in. Hypervisors that read an empty SB drop their flows, so northd fills it first.
func (a *Agent) open(ctx context.Context, counts guard.Counts) error {
	if counts.SBIsEmpty() {
		if err := a.Northd.Fill(ctx); err != nil {
			return fmt.Errorf("%w; if it lacked the time, raise the promote timeout", err)
		}
	}
	a.warn("hold northd for the brake", a.ApplyBrake(ctx))
	if err := a.Servers.Listen(ctx); err != nil {
		return fmt.Errorf("listen: %w", err)
	}
	return nil
}
