// Package undo takes a loss back in a live NB or IC-NB, in one transaction, and leaves all else as it is.
package undo

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/progress"
)

const timeout = 10 * time.Minute

// Request is what an operator asks for: a loss, or a window, or with neither the last open loss.
type Request struct {
	DB       ovn.DB
	ID       guard.LossID
	Window   Window
	Only     dbfile.Selection
	OpenLogs history.Opener
	// Neutron is nil if it is not to be asked. WasSurplus, unless it is nil, names the rows that it lacked even before the loss.
	Neutron    neutron.Reader
	WasSurplus func(neutron.Subject) bool
	// Unattended is nil if an operator asks for it. Otherwise it says why the plan must not be applied after all,
	// or returns nil, and the caller logs the event.
	Unattended func(context.Context) error
}

// Undo is a plan, with all that an operator should know before agreeing to it.
type Undo struct {
	Plan  `json:",embed"`
	Since time.Time     `json:"since,omitzero"`
	Until time.Time     `json:"until,omitzero"`
	Gaps  []history.Gap `json:"gaps"`
	// Began is where the log begins, if that is within the window.
	Began time.Time `json:"began,omitzero"`
	// Candidates is set if the clock went back over an end of the window.
	Candidates history.Candidates `json:"candidates,omitzero"`
	// Loss or LostWrites is what it undoes, unless that is a window.
	Loss       *history.Recorded `json:"loss"`
	LostWrites *guard.LostWrites `json:"lost_writes,omitzero"`
	// Held says that the brake holds northd, and Releases that the plan is expected to end that.
	Held     bool `json:"held"`
	Releases bool `json:"releases"`
	// Unsaved says why no snapshot can be taken first.
	Unsaved string `json:"unsaved,omitzero"`
	// Neutron is nil if it was not asked.
	Neutron *Answer `json:"neutron,omitzero"`

	databases node.Databases
	records   node.LossRecords
	control   node.BrakeControl
	own       node.Copy
	journal   journal.Journal
	events    events.Log

	request Request
	brake   brake.State
	// ends has the open losses that it takes back, in whole or in part.
	ends []history.Recorded
	// work is kept while Neutron may be asked again.
	work Work
}

// Prepare changes nothing.
func Prepare(ctx context.Context, h node.Host, request Request) (*Undo, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	u := &Undo{
		databases: h.Databases(), records: h.Losses(request.DB), control: h.Brake(), own: h.Copy(), events: h.Events(),
		journal: h.Journal(request.DB), request: request,
	}
	if request.Unattended != nil {
		u.events, u.control.Log = events.Discard, events.Discard
	}
	if request.DB == ovn.NB {
		u.brake, _ = u.control.State(ctx) // the rows can come back without SB
	}
	losses, err := u.records.List(ctx)
	if err != nil {
		return nil, err
	}
	work, err := u.choose(ctx, losses)
	if err != nil {
		return nil, err
	}
	work = work.Only(request.Only)
	if request.Neutron != nil && request.DB == ovn.NB {
		u.work = work
		work, u.Neutron, err = u.ask(ctx)
		if err != nil {
			return nil, err
		}
	}
	u.Plan, err = u.plan(ctx, work)
	if err != nil {
		return nil, err
	}
	u.Held = u.brake.Hold != nil
	u.Releases = u.Held && len(request.Only) == 0 && u.endsHold(losses.Open())
	if err := u.own.CheckRoomToSave(); err != nil && len(u.Changes) > 0 {
		u.Unsaved = err.Error()
	}
	return u, nil
}

// endsHold reports whether it undoes the hold's cause, and leaves no other certain loss to reach the instances.
func (u *Undo) endsHold(open []history.Recorded) bool {
	hold := u.brake.Hold
	for _, r := range open {
		if hold.Covers(r) && (r.IsCertain || r.ID == hold.Loss) && !slices.ContainsFunc(u.ends, r.IsSameAs) {
			return false
		}
	}
	if u.Loss != nil {
		return hold.Covers(*u.Loss)
	}
	return u.LostWrites == nil && u.Until.IsZero() && u.Since.Before(hold.Since.Add(time.Second))
}

func (u *Undo) plan(ctx context.Context, work Work) (Plan, error) {
	defer progress.Begin(ctx, "comparing with the live rows").End()
	db := u.request.DB
	debug.FreeOSMemory()
	conn, err := u.databases.Dial(ctx, db)
	if err != nil {
		return Plan{}, err
	}
	defer conn.Close()
	if err := Check(ctx, conn, db); errors.Is(err, ErrOldServer) && u.LostWrites == nil {
		return Plan{}, fmt.Errorf("%w, so this server cannot undo; "+
			"to restore all of %v as it was before, run:\n    ovndb-ocf restore --at %s",
			err, db, u.Since.Add(-time.Millisecond).Local().Format(history.ExactTime))
	} else if err != nil {
		return Plan{}, err
	}
	live, err := work.Live(ctx, conn, db)
	if err != nil {
		return Plan{}, err
	}
	return work.Plan(live), nil
}

// IsIdle reports whether there is nothing to write, and no loss or hold to end.
func (u *Undo) IsIdle() bool {
	endsSomething := len(u.ends) > 0 || u.LostWrites != nil || u.Releases
	return len(u.Changes) == 0 && (!endsSomething || len(u.request.Only) > 0)
}

// Outcome is what an undo has done, even if it then failed.
type Outcome struct {
	Saved snapshot.Snapshot
	// Unsaved says why there is no snapshot.
	Unsaved    error
	HasApplied bool
	Released   bool
}

// Run saves the node's copy, applies the plan, and ends the losses and the hold of which nothing is left.
// Once begun, it is better finished than interrupted.
func (u *Undo) Run(ctx context.Context) (outcome Outcome, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	began := time.Now()
	if len(u.Changes) > 0 {
		outcome.Saved, err = u.own.Save(ctx, snapshot.BeforeRestore)
		// The undo replaces no file, and the log keeps the state before it.
		if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, snapshot.ErrNoRoom) {
			outcome.Unsaved = err
		} else if err != nil {
			return outcome, fmt.Errorf("nothing was changed, because this node's copy could not be saved: %w; "+
				"run this on another node", err)
		}
		if err := u.askAgain(ctx); err != nil {
			return outcome, err
		}
		if u.request.Unattended != nil {
			if err := u.request.Unattended(ctx); err != nil {
				return outcome, err
			}
		}
		began = time.Now()
		if err := u.apply(ctx); err != nil {
			return outcome, err
		}
		outcome.HasApplied = true
	}
	// These have every row that came back, and ending the losses reads all of those again.
	u.result, u.work = merge.Result{}, Work{}
	if u.Releases {
		outcome.Released, err = u.endAndRelease(ctx, time.Since(began))
	} else {
		err = u.end(ctx)
	}
	switch {
	case err != nil && u.Held:
		err = fmt.Errorf("the plan's rows are back, and the brake still holds: %w; run this again, or: ovndb-ocf brake release", err)
	case err != nil:
		err = fmt.Errorf("the plan's rows are back, and the loss is still open: %w; run this again", err)
	}
	return outcome, err
}

func (u *Undo) apply(ctx context.Context) error {
	defer progress.Begin(ctx, "writing the rows").End()
	db := u.request.DB
	conn, err := u.databases.Dial(ctx, db)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := loss.MakeGlobalRow(ctx, conn, db); err != nil {
		return err
	}
	records, err := loss.RecordsOn(ctx, conn, db)
	if err != nil {
		return err
	}
	// A sample of the rows must not end a loss of which a part has come back.
	var more []ovsdb.Operation
	for _, r := range u.ends {
		if at := slices.IndexFunc(records, r.IsSameAs); at >= 0 {
			r = records[at]
		}
		r.Probes = nil
		more = append(more, loss.Record(db, r, records)...)
	}
	u.isUnattended = u.request.Unattended != nil
	if err := u.Apply(ctx, conn, db, more...); err != nil {
		return err
	}
	u.events.Record(events.Override, u.Tables, "an operator undid %s in %v; %d rows came back, and %d others were written",
		u.What(), db, u.Rows, len(u.Changes)-u.Rows)
	return nil
}

// What names the loss or the window.
func (u *Undo) What() string {
	switch {
	case u.LostWrites != nil:
		return "the loss " + string(u.LostWrites.ID)
	case u.Loss != nil:
		return "the loss " + string(u.Loss.ID)
	}
	return "the deletions from " + u.Since.UTC().Format(time.RFC3339) + " on"
}
