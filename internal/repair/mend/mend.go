package mend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/undo"
)

// In seconds.
const (
	// quietTime is how long the deleting must have stopped.
	quietTime = 5
	// releaseTime is how long whoever has undone all of a hold's losses gets to release it, which after a Raft election must wait.
	releaseTime = 20
	// The pause after an attempt doubles from firstPause to longestPause.
	firstPause, longestPause = 2, 300
)

// mender undoes a hold's losses, those that have cut instances off with no hold, and the lost writes that this node keeps.
type mender struct {
	name guard.Node
	// takings has the recent transactions that may be a job's, the oldest first.
	takings []taking
	mended  mendedRows
	// undone is when the log last showed an undo. Whoever made that is about to release the brake.
	undone time.Time
	// job was last tried. The next attempt waits for pause seconds after tried.
	job   job
	tried time.Time
	pause int
}

// isAboutToMend is true while a hold waits for the deleting to stop.
func (w *Watcher) isAboutToMend() bool {
	isRecent := func(t taking) bool { return t.IsBeyondAPI && !w.hasWaited(t.seen, quietTime+busyRound) }
	return w.isTrusted() && slices.ContainsFunc(w.takings, isRecent)
}

// mend reports whether it is to be called again soon.
func (w *Watcher) mend(ctx context.Context) (isBusy bool) {
	w.forgetTakings()
	next := w.nextJob()
	if next == (job{}) {
		w.leave(ctx, next, nil)
		return w.isAboutToMend()
	}
	if next != w.job {
		w.job, w.tried, w.pause = next, time.Time{}, 0
	}
	if !w.isQuiet() || time.Since(w.tried) < w.seconds(w.pause) || !w.hasAskedNeutron() {
		return true
	}
	err := w.attempt(ctx)
	w.tried, w.standing.at = time.Now(), time.Time{}
	// Nothing costly has been done while Neutron is down, so that is no reason to wait longer.
	if w.isTrusted() || w.pause == 0 {
		w.pause = min(max(2*w.pause, firstPause), longestPause)
	}
	w.leave(ctx, next, err)
	return true
}

// isQuiet reports whether the deleting has stopped, and whoever made the last undo has finished.
// A deletion that looks like a call of the API joins a loss only when it is older than that, so ports come back while others still go.
func (w *Watcher) isQuiet() bool {
	if w.job.kind == forHold && !slices.ContainsFunc(w.takings, taking.isOpen) {
		return w.hasWaited(w.undone, releaseTime)
	}
	isRecent := func(t taking) bool { return t.isOpen() && !w.hasWaited(t.seen, quietTime) }
	return !slices.ContainsFunc(w.takings, isRecent) && w.hasWaited(w.undone, quietTime)
}

// leave says once why a job is left to the operator. A nil error takes that back.
func (w *Watcher) leave(ctx context.Context, left job, cause error) {
	result := w.result
	result.Unmended = ""
	if cause != nil {
		result.Unmended = fmt.Sprintf("%v is left to an operator: %v", left, cause)
	}
	if result.Unmended == w.result.Unmended || ctx.Err() != nil {
		return
	}
	if cause != nil {
		w.Log.Record(events.Mend, nil, "%s; see: ovndb-ocf undo", result.Unmended)
	}
	w.publish(ctx, result)
}

// attempt does the job. Of a hold's losses, it undoes the most urgent.
func (w *Watcher) attempt(ctx context.Context) error {
	switch {
	case w.job.kind != forLostWrites && w.hasRepeat():
		return errors.New("it takes rows that were brought back within a day, so some client may want them gone")
	case w.result.Failure != "":
		return errors.New("Neutron's database cannot be read") //nolint:staticcheck // it is a name
	case w.result.Suspicion != "":
		return errors.New(w.result.Suspicion)
	}
	h, err := w.FindHost(ctx)
	if err != nil {
		return err
	}
	began, clients := time.Now(), w.clients()
	mayApply := func(ctx context.Context) error { return w.mayApply(ctx, began) }
	request := undo.Request{
		DB: ovn.NB, OpenLogs: w.journal.OpenLogs, Unattended: mayApply,
		Neutron: w.neutron, WasSurplus: func(s neutron.Subject) bool { return w.surplus[s] },
	}
	if w.job.kind != forHold {
		request.ID = w.job.loss
	}
	plan, err := undo.Prepare(ctx, h, request)
	if err == nil {
		err = w.approve(plan)
	}
	var outcome undo.Outcome
	if err == nil {
		outcome, err = plan.Run(ctx)
	}
	switch {
	case err == nil && plan.Releases && !outcome.HasApplied && !outcome.Released: // another node has done it all
	case err == nil:
		w.report(plan, outcome, clients)
		w.isCheckWanted = true
	case outcome.HasApplied && w.read(ctx) == nil && w.hasHarmSince(began):
		w.report(plan, outcome, clients)
		w.pause = 0
	case !outcome.HasApplied && mayApply(ctx) != nil:
		w.pause = 0
	default:
		return err
	}
	return nil
}

// mayApply looks again, since a plan takes seconds, and NB's log is not read meanwhile.
func (w *Watcher) mayApply(ctx context.Context, began time.Time) error {
	w.standing.at = time.Time{}
	if err := errors.Join(w.refreshStanding(ctx), w.read(ctx)); err != nil {
		return err
	}
	if w.undone.After(began) || w.nextJob() != w.job || w.job.kind != forLostWrites && w.hasHarmSince(began) {
		return errors.New("an operator, another node or a client has acted meanwhile")
	}
	return nil
}

func (w *Watcher) hasHarmSince(began time.Time) bool {
	return slices.ContainsFunc(w.takings, func(t taking) bool { return t.IsBeyondAPI && t.seen.After(began) })
}

func (w *Watcher) hasRepeat() bool {
	return slices.ContainsFunc(w.takings, func(t taking) bool { return t.isOpen() && t.isRepeat })
}

// approve says why a plan needs an operator, or returns nil.
func (w *Watcher) approve(plan *undo.Undo) error {
	answer, writes := plan.Neutron, plan.LostWrites
	isUnproven := func(s neutron.Subject) bool { return !w.outlived[s] }
	switch {
	case answer.Doubt != "":
		return errors.New(answer.Doubt)
	case answer.Contested > 0:
		return fmt.Errorf("they would harm %d rows that Neutron still has", answer.Contested)
	case answer.Confirmed <= len(answer.Gone)+answer.Surplus:
		return fmt.Errorf("only %d of its rows are still in Neutron", answer.Confirmed)
	case writes != nil && (writes.AtMost || writes.Unlikely):
		return errors.New("it is not known exactly which writes were lost")
	case writes != nil && len(plan.Conflicts) > 0:
		return fmt.Errorf("%d of its rows have been written otherwise since", len(plan.Conflicts))
	case writes != nil:
		return nil
	case plan.Loss == nil || !plan.Loss.IsCertain || !w.isOfJob(*plan.Loss):
		return errors.New("its deletions may have been meant")
	case len(plan.Gaps) > 0 || !plan.Began.IsZero():
		return errors.New("this node's journal does not have all of it")
	case slices.ContainsFunc(answer.Gone, isUnproven):
		return errors.New("some of its rows were gone from Neutron when that was first asked, so its database may have been restored")
	case plan.IsIdle():
		return errors.New("there is nothing left to undo")
	}
	return nil
}
