package mend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/undo"
)

// In seconds.
const (
	// quietTime is how long the deleting must have stopped.
	quietTime = 5
	// reconnectTime is northd's, once it has given a server up.
	reconnectTime = 3
	// The pause after an attempt doubles from firstPause to longestPause.
	firstPause, longestPause = 2, 300
)

// mender undoes a hold's losses, and the lost writes that this node keeps.
type mender struct {
	name guard.Node
	// takings has the recent transactions that may be a hold's, the oldest first.
	takings []taking
	mended  mendedRows
	// undone is when the log last showed an undo. Whoever made that is about to release the brake.
	undone time.Time
	// term is NB's under Raft, and began at elected.
	term    uint64
	elected time.Time
	// job names what was last tried. The next attempt waits for pause seconds after tried.
	job   string
	tried time.Time
	pause int
}

type taking struct {
	*loss.Transaction
	seen time.Time
	// client is the transaction's comment, and isRepeat says that it takes a row which a mend has brought back.
	client   string
	isRepeat bool
}

func (t taking) isOpen() bool { return t.IsInCertainLoss() && !t.HasEnded() }

func (w *Watcher) noteTaking(t *loss.Transaction, entry history.Entry) {
	client, _, _ := strings.Cut(entry.Comment, "\n")
	w.takings = append(w.takings, taking{t, time.Now(), client, w.mended.isTakenBy(t, entry.Changes)})
}

func (w *Watcher) noteTerm(term uint64) {
	if w.term != 0 && term != w.term {
		w.elected, w.isCheckWanted = time.Now(), true
	}
	w.term = term
}

// northdsPatience is how many seconds northd stays with a leader of NB that has died.
// Until then it sees NB as the loss has left it, so it must not be released.
func (w *Watcher) northdsPatience() int {
	probe := daemon.DefaultProbe
	for _, global := range w.follower.Rows().Rows(ovn.NB.Global()) {
		own, _ := strconv.Atoi(global.Get("options").Get("northd_probe_interval")) // northd, too, passes over other text
		probe = max(probe, own)
	}
	return 2*probe/1000 + reconnectTime
}

// forgetTakings keeps those that are, or may yet be, part of an open loss.
func (w *Watcher) forgetTakings() {
	w.takings = slices.DeleteFunc(w.takings, func(t taking) bool {
		// The Finder no longer follows the state of an old loss.
		isCurrent := w.standing.hold != nil || time.Since(t.seen) < loss.Gap
		return t.Answer != loss.Awaited && (!t.isOpen() || !isCurrent)
	})
	if len(w.takings) == 0 && w.standing.hold == nil {
		clear(w.outlived)
	}
}

// isAboutToMend is true while a hold waits for the deleting to stop.
func (w *Watcher) isAboutToMend() bool {
	isRecent := func(t taking) bool { return t.IsBeyondAPI && !w.hasWaited(t.seen, quietTime+busyRound) }
	return w.isTrusted() && slices.ContainsFunc(w.takings, isRecent)
}

// mend reports whether it is to be called again soon.
func (w *Watcher) mend(ctx context.Context) (isBusy bool) {
	w.forgetTakings()
	job, id := w.nextJob()
	if job == "" {
		w.leave(ctx, "", nil)
		return w.isAboutToMend()
	}
	if job != w.job {
		w.job, w.tried, w.pause = job, time.Time{}, 0
	}
	isRecent := func(t taking) bool { return t.isOpen() && !w.hasWaited(t.seen, quietTime) }
	isQuiet := !slices.ContainsFunc(w.takings, isRecent) && w.hasWaited(w.undone, quietTime)
	isQuiet = isQuiet && w.hasWaited(w.elected, w.northdsPatience())
	if !isQuiet || time.Since(w.tried) < w.seconds(w.pause) || !w.hasAskedNeutron() {
		return true
	}
	err := w.attempt(ctx, id)
	w.tried, w.standing.at = time.Now(), time.Time{}
	// Nothing costly has been done while Neutron is down, so that is no reason to wait longer.
	if w.isTrusted() || w.pause == 0 {
		w.pause = min(max(2*w.pause, firstPause), longestPause)
	}
	w.leave(ctx, job, err)
	return true
}

// nextJob names a hold, or else some lost writes, which also have an ID. It returns "" if there is neither.
func (w *Watcher) nextJob() (string, guard.LossID) {
	if !w.standing.setting.Mends {
		return "", ""
	}
	if hold := w.standing.hold; hold != nil {
		return "the hold for the loss " + string(hold.Loss), ""
	}
	for _, global := range w.follower.Rows().Rows(ovn.NB.Global()) {
		for _, writes := range guard.OpenLosses(dbfile.LossesIn(global.Get("external_ids"))) {
			if writes.Node == w.name {
				return "the loss " + string(writes.ID), writes.ID
			}
		}
	}
	return "", ""
}

// leave says once why a job is left to the operator. A nil error takes that back.
func (w *Watcher) leave(ctx context.Context, job string, cause error) {
	result := w.result
	result.Unmended = ""
	if cause != nil {
		result.Unmended = fmt.Sprintf("%s is left to an operator: %v", job, cause)
	}
	if result.Unmended == w.result.Unmended || ctx.Err() != nil {
		return
	}
	if cause != nil {
		w.Log.Record(events.Mend, nil, "%s; see: ovndb-ocf undo", result.Unmended)
	}
	w.publish(ctx, result)
}

// attempt undoes some lost writes, or with no ID a hold's most urgent loss.
func (w *Watcher) attempt(ctx context.Context, id guard.LossID) error {
	switch {
	case id == "" && w.hasRepeat():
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
	s, clients := supervisor{w, time.Now(), id == ""}, w.clients()
	plan, err := undo.Prepare(ctx, h, undo.Request{
		DB: ovn.NB, ID: id, OpenLogs: w.journal.OpenLogs, Unattended: s,
		Neutron: w.neutron, IsStale: func(s neutron.Subject) bool { return w.stale[s] },
	})
	if err == nil {
		err = w.approve(plan)
	}
	var outcome undo.Outcome
	if err == nil {
		outcome, err = plan.Run(ctx)
	}
	switch {
	case err == nil:
		w.report(plan, outcome, clients)
		w.isCheckWanted = true
	case outcome.HasApplied && errors.Is(s.MayRelease(ctx), undo.ErrGoesOn):
		w.report(plan, outcome, clients)
		w.pause = 0
	case !outcome.HasApplied && s.MayApply(ctx) != nil:
		w.pause = 0
	default:
		return err
	}
	return nil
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
	case answer.Confirmed <= len(answer.Gone)+answer.Stale:
		return fmt.Errorf("only %d of its rows are still in Neutron", answer.Confirmed)
	case writes != nil && (writes.AtMost || writes.Unlikely):
		return errors.New("it is not known exactly which writes were lost")
	case writes != nil && len(plan.Conflicts) > 0:
		return fmt.Errorf("%d of its rows have been written otherwise since", len(plan.Conflicts))
	case writes != nil:
		return nil
	case plan.Loss == nil || !plan.Loss.IsCertain || w.standing.hold == nil || !w.standing.hold.Covers(*plan.Loss):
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
