package undo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/lost"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
)

var errNoLoss = errors.New("no loss is open; for an ordinary deletion, say when it was made, as in: ovndb-ocf undo --since 10m")

// choose finds what the request means.
func (u *Undo) choose(ctx context.Context, losses node.Losses) (Work, error) {
	request, hold := u.request, u.brake.Hold
	open := losses.Open()
	urgent := slices.DeleteFunc(slices.Clone(open), func(r history.Recorded) bool {
		return r.HasLapsed(time.Now()) && (hold == nil || hold.Loss != r.ID)
	})
	writes := guard.OpenLosses(losses.Writes)
	switch {
	case request.ID != "":
		return u.chooseByID(ctx, losses)
	case !request.Window.Since.IsZero():
		return u.chooseWindow(ctx, request.Window, open)
	case hold != nil && hold.First == "":
		return u.chooseWindow(ctx, Window{hold.Since, request.Window.Until}, open)
	case hold != nil && !slices.ContainsFunc(open, hold.Covers):
		return u.chooseForHold(ctx, losses)
	case hold == nil && len(writes) > 0 && (len(urgent) == 0 || !u.mostUrgent(urgent).IsCertain):
		return u.chooseLostWrites(ctx, writes[0])
	case len(urgent) > 0:
		return u.chooseRecord(ctx, u.mostUrgent(urgent))
	}
	return u.chooseUnrecorded(ctx)
}

// mostUrgent is the last loss that no tenant can have caused, or else the last.
func (u *Undo) mostUrgent(open []history.Recorded) history.Recorded {
	for _, r := range slices.Backward(open) {
		if r.IsCertain || u.brake.Hold != nil && u.brake.Hold.Loss == r.ID {
			return r
		}
	}
	return open[len(open)-1]
}

func (u *Undo) chooseByID(ctx context.Context, losses node.Losses) (Work, error) {
	record, writes, err := losses.Find(u.request.ID)
	if err != nil {
		return Work{}, err
	} else if writes != nil {
		return u.chooseLostWrites(ctx, *writes)
	}
	return u.chooseRecord(ctx, *record)
}

// chooseForHold is for a hold whose loss has no open record: one that is seconds old, or that an undo has ended already.
func (u *Undo) chooseForHold(ctx context.Context, losses node.Losses) (Work, error) {
	hold := u.brake.Hold
	if record, _, _ := losses.Find(hold.Loss); record != nil {
		return u.chooseRecord(ctx, *record)
	}
	fromHold := history.Recorded{ID: hold.Loss, State: history.IsOpen, First: hold.First, Loss: history.Loss{Time: hold.Since}}
	return u.chooseRecord(ctx, fromHold)
}

func (u *Undo) chooseWindow(ctx context.Context, window Window, open []history.Recorded) (Work, error) {
	log, err := Read(ctx, u.request.OpenLogs, window.Since.Add(-time.Millisecond), window)
	if err != nil {
		return Work{}, err
	}
	u.Since, u.Until, u.Candidates = window.Since, window.Until, log.Candidates
	u.noteGaps(log)
	for _, r := range history.WithPending(open, log.Open()) {
		if found := log.Find(r); found != nil && slices.Contains(log.within, found.Transactions[0]) {
			u.ends = append(u.ends, r)
		}
	}
	return log.Within(), nil
}

func (u *Undo) chooseRecord(ctx context.Context, record history.Recorded) (Work, error) {
	for _, from := range []time.Time{record.Time.Add(-loss.Window), {}} {
		log, err := Read(ctx, u.request.OpenLogs, from, Window{})
		if err != nil {
			return Work{}, err
		}
		if found := log.Find(record); found != nil {
			found.ID, found.First, found.State = record.ID, record.First, record.State
			return u.take(log, found), nil
		} else if log.isAll {
			break
		}
	}
	return Work{}, fmt.Errorf("the journal here does not have the loss %s, of %s; run this on another node, or with --from on a backup",
		record.ID, record.Time.Local().Format(history.ExactTime))
}

// chooseUnrecorded is for a cluster in which nothing watches for losses.
func (u *Undo) chooseUnrecorded(ctx context.Context) (Work, error) {
	for _, from := range []time.Time{time.Now().Add(-4 * loss.Window), time.Now().Add(-48 * time.Hour), {}} {
		log, err := Read(ctx, u.request.OpenLogs, from, Window{})
		if err != nil {
			return Work{}, err
		}
		open := slices.DeleteFunc(log.Open(), func(r history.Recorded) bool { return r.HasLapsed(time.Now()) })
		if len(open) > 0 && (log.isAll || u.mostUrgent(open).Time.Sub(from) > loss.Window) {
			return u.take(log, log.Find(u.mostUrgent(open))), nil
		} else if log.isAll {
			break
		}
	}
	return Work{}, errNoLoss
}

func (u *Undo) take(log *Log, found *loss.Loss) Work {
	record := found.Recorded
	u.Loss, u.Since, u.Until = &record, record.Time, record.End
	u.noteGaps(log)
	if record.State != history.IsUndone {
		u.ends = []history.Recorded{record}
	}
	transactions := found.Transactions
	if until := u.request.Window.Until; !until.IsZero() {
		u.Until = until
		transactions = slices.DeleteFunc(slices.Clone(transactions), func(t *loss.Transaction) bool { return t.Date.After(until) })
	}
	return log.workOf(transactions)
}

func (u *Undo) noteGaps(log *Log) {
	u.Gaps = slices.DeleteFunc(log.Gaps, func(gap history.Gap) bool {
		return gap.To.Before(u.Since) || !u.Until.IsZero() && gap.From.After(u.Until)
	})
	if log.Began.After(u.Since) {
		u.Began = log.Began
	}
}

func (u *Undo) chooseLostWrites(ctx context.Context, writes guard.LostWrites) (Work, error) {
	snapshots := u.records.Stores.Openable()
	at := slices.IndexFunc(snapshots, func(s snapshot.Snapshot) bool { return s.Lost != nil && s.Lost.ID == writes.ID })
	if at < 0 {
		return Work{}, fmt.Errorf("%s keeps the writes of the loss %s, in %s; run this there", writes.Node, writes.ID, writes.Snapshot)
	}
	conn, err := u.databases.Dial(ctx, u.request.DB)
	if err != nil {
		return Work{}, err
	}
	defer conn.Close()
	schema, err := conn.Schema(ctx, u.request.DB.Name())
	if err != nil {
		return Work{}, err
	}
	rows, err := lost.RowsOf(snapshots[at], schema)
	u.LostWrites = &writes
	return WorkOfLost(rows, !writes.AtMost, schema), err
}
