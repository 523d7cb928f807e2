package watch

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

const (
	// A loss is told of once it has rested for quietTime, or has gone on for busyTime. More of the same waits for againTime.
	quietTime, busyTime, againTime = 500 * time.Millisecond, 5 * time.Second, time.Minute
	// neutronsTime is how long one that may be a teardown waits for Neutron's word, once it has stopped growing.
	neutronsTime = 2 * time.Minute
	// newsAge is how old a loss may be when a watcher starts, and still be told of.
	newsAge = 24 * time.Hour
	// recordInterval spaces the looks at NB's records, and the tries to write one.
	recordInterval = time.Second
)

// reporter tells of the losses that a Finder has: in the node's events and journal, and in NB's global row.
type reporter struct {
	Database
	finder *loss.Finder
	told   map[*loss.Loss]*telling
	// pending has the losses that NB is yet to be told of, and stored is those as they are on disk.
	pending, stored []history.Recorded
	// looked is the last look at NB's records, and hasChanged says that NB has since.
	looked     time.Time
	hasChanged bool
	saving     *sync.WaitGroup
}

// telling is how much of a loss has been told.
type telling struct {
	transactions, tables int
	at                   time.Time
	// It had known transactions at grew, and has had more than were told since due.
	known     int
	grew, due time.Time
}

func newReporter(d Database, finder *loss.Finder) reporter {
	pending := d.Journal.Pending()
	return reporter{
		Database: d, finder: finder, told: map[*loss.Loss]*telling{},
		pending: pending, stored: slices.Clone(pending), saving: new(sync.WaitGroup),
	}
}

// passOverOld is for the losses that were found before the watcher started.
func (r *reporter) passOverOld(nb *ovsdb.Database) {
	noted := r.Journal.Losses()
	for _, l := range r.finder.Losses {
		isNoted := slices.ContainsFunc(noted, func(known history.Loss) bool { return l.End.Equal(known.End) })
		isOver := l.IsRecorded || time.Since(l.End) > newsAge || loss.IsMadeGood(nb, l.Probes)
		if isNoted || isOver {
			r.told[l] = &telling{transactions: len(l.Transactions), known: len(l.Transactions)}
		}
		if isNoted && !isOver && l.IsFound {
			r.addPending(l.Recorded)
		}
	}
}

// act returns how soon it must be called again.
func (r *reporter) act(ctx context.Context, tailer *journal.Tailer) time.Duration {
	nb, again := tailer.Rows(), noteInterval
	maps.DeleteFunc(r.told, func(l *loss.Loss, _ *telling) bool { return !slices.Contains(r.finder.Losses, l) })
	for _, l := range r.finder.Losses {
		if !l.IsFound {
			continue
		}
		if wait, isUntold := r.timeToTell(l); isUntold && wait > 0 {
			again = min(again, wait)
		} else if isUntold {
			r.tell(ctx, l, tailer)
		}
	}
	if !r.hasChanged && len(r.pending) == 0 {
		return again
	}
	if time.Since(r.looked) >= recordInterval {
		r.looked, r.hasChanged = time.Now(), false
		r.record(ctx, nb)
	}
	return min(again, recordInterval)
}

func (r *reporter) timeToTell(l *loss.Loss) (wait time.Duration, isUntold bool) {
	if r.told[l] == nil {
		r.told[l] = new(telling)
	}
	t, now := r.told[l], time.Now()
	if t.known == t.transactions {
		t.due = now
	}
	if t.known != len(l.Transactions) {
		t.known, t.grew = len(l.Transactions), now
	}
	wait = min(quietTime-now.Sub(t.grew), busyTime-now.Sub(t.due))
	if t.tables == len(l.Tables)+len(l.Changed) {
		wait = max(wait, againTime-now.Sub(t.at))
	}
	if !l.IsCertain && !l.IsRecorded && r.isNeutronAsked() {
		wait = max(wait, min(neutronsTime-now.Sub(t.grew), recordInterval))
	}
	// The Finder forgets one that has ended.
	if l.State != history.IsOpen {
		wait = 0
	}
	isTeardown := !l.IsCertain && l.State == history.WasMeant && t.transactions == 0
	return wait, t.known != t.transactions && !isTeardown
}

// isNeutronAsked reports whether a process on this node will say if a loss was a tenant's teardown.
func (r *reporter) isNeutronAsked() bool {
	return statefile.IsLocked(r.Journal.File(neutron.JudgingLock))
}

func (r *reporter) tell(ctx context.Context, l *loss.Loss, tailer *journal.Tailer) {
	t, db := r.told[l], r.Journal.DB
	isFirst := t.transactions == 0
	t.transactions, t.tables, t.at = len(l.Transactions), len(l.Tables)+len(l.Changed), time.Now()
	note := noteOf(db, tailer.Rows())
	note.Loss = &l.Loss
	r.addNote(note)
	if l.State == history.IsOpen {
		r.addPending(l.Recorded)
		r.looked = time.Time{}
	}
	advice := "if nobody meant that, run: ovndb-ocf undo"
	if !l.IsCertain {
		advice = "that may be a tenant's teardown; see: ovndb-ocf losses"
	}
	if db != ovn.NB {
		advice += " --db " + db.Short()
	}
	r.Log.Record(events.Loss, l.Loss, "%v lost %s, from %s on; %s", db, l.Deleted(), l.Time.UTC().Format(time.RFC3339), advice)
	if isFirst && !l.IsNewFile && tailer.IsInFile(l.Transactions[0].Position) {
		r.saveBefore(ctx, l.Loss)
	}
}

// saveBefore does not make the brake wait.
func (r *reporter) saveBefore(ctx context.Context, lost history.Loss) {
	lost.Tables, lost.Changed, lost.Names = nil, nil, nil
	r.saving.Go(func() {
		err := parallel.Do(func() error { return r.Store.SaveBeforeLoss(ctx, r.Journal.DB, r.Journal.Paths(), lost, r.Node) })
		if err != nil && ctx.Err() == nil {
			r.Log.Warnf("no snapshot of the moment before the loss: %v", err)
		}
	})
}

func (r *reporter) addPending(record history.Recorded) {
	record.Tables, record.Changed = slices.Clone(record.Tables), slices.Clone(record.Changed)
	r.pending = append(slices.DeleteFunc(r.pending, record.IsSameAs), record)
}

// record brings NB's records up to date, if this node's server takes writes.
func (r *reporter) record(ctx context.Context, nb *ovsdb.Database) {
	records := history.RecordedBy(nb)
	r.pending = slices.DeleteFunc(r.pending, func(own history.Recorded) bool {
		at := slices.IndexFunc(records, own.IsSameAs)
		if at < 0 {
			return loss.IsMadeGood(nb, own.Probes) || r.write(ctx, own, records)
		}
		// If it is refused, another node has written it.
		own.ID = records[at].ID
		if records[at].State == history.IsOpen && records[at].Deleted() != own.Deleted() {
			r.write(ctx, own, records)
		}
		return true
	})
	for _, record := range records {
		if record.State == history.IsOpen && !record.HasLapsed(time.Now()) && loss.IsMadeGood(nb, record.Probes) {
			record.State = history.IsUndone
			r.write(ctx, record, records)
		}
	}
	if !reflect.DeepEqual(r.pending, r.stored) && r.Journal.SetPending(r.pending) == nil {
		r.stored = slices.Clone(r.pending)
	}
}

func (r *reporter) write(ctx context.Context, record history.Recorded, records []history.Recorded) (isWritten bool) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	_, err := daemon.Server{DB: r.Journal.DB, Socket: r.Socket()}.Transact(ctx, loss.Record(r.Journal.DB, record, records)...)
	return err == nil
}
