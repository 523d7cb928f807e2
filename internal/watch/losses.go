package watch

import (
	"cmp"
	"context"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/filewatch"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

const (
	// lookInterval is the least time between two looks at the file.
	lookInterval = 2 * time.Second
	// noteInterval is how old the journal's last note may be while the database changes.
	noteInterval = 10 * time.Minute
)

// lossWatcher notes the size of NB or IC-NB, logs each loss, and saves the moment before it.
// It counts the deletions that the file gains, and replays the journal only once there are enough for a loss.
type lossWatcher struct {
	Database
	// read is how far the file has been searched, and spare how many more rows each table can lose before a replay is due.
	read  dbfile.Position
	spare map[string]int
	// noted is the last note. The last replay was at replayed, when the file had notedSize, and the next is due at dueSize.
	noted              journal.Note
	notedSize, dueSize int64
	replayed           time.Time
	reported           []history.Loss
}

func (w *lossWatcher) run(ctx context.Context) error {
	unlock, err := statefile.AwaitLock(ctx, w.Journal.File("losses.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	changes := filewatch.New()
	defer changes.Close()
	for w.reported = w.Journal.Losses(); ; {
		path, began, timeout := w.Journal.Path(), time.Now(), noteInterval
		changes.OnReplace(path)
		if changes.OnWrite(path); w.isDue(path) && !w.replay(ctx) {
			w.spare, timeout = nil, 0
		}
		// A large database that keeps deleting from small tables must not keep a core busy.
		if err := cmp.Or(process.Sleep(ctx, min(max(lookInterval, 10*time.Since(began)), 3*lookInterval)), changes.Wait(ctx, timeout)); err != nil {
			return err
		}
	}
}

func (w *lossWatcher) isDue(path string) (isDue bool) {
	end, known := dbfile.File(path).Tail(w.read, func(record ovsdb.Record) {
		for i, table := range record.Tables {
			if record.Deleted[i] > 0 && w.spare != nil {
				w.spare[table] -= record.Deleted[i]
				isDue = isDue || w.spare[table] < 0
			}
		}
	})
	if w.spare != nil && end == w.read && known && end.Offset == w.notedSize {
		return false
	}
	// Only a note tells new controllers that a backup holds a cloud, so the first network is noted at once.
	isUnused := w.noted.Counts.NBIsEmpty() && len(w.reported) == 0
	hasGrown := end.Offset > w.dueSize || isUnused || w.noted.Lineage == "" || time.Since(w.replayed) >= noteInterval
	w.read = end
	return isDue || hasGrown || !known || w.spare == nil
}

// replay returns false if it is to be tried again.
func (w *lossWatcher) replay(ctx context.Context) bool {
	defer debug.FreeOSMemory()
	log, err := history.Open(ctx, w.Journal.Source, time.Now().Add(-history.LossSpan), time.Time{})
	if err != nil {
		return false
	}
	defer log.Close()
	for _, gap := range log.Gaps {
		if gap.Damaged != "" {
			w.Journal.ReportDamage(w.Log, gap.Damaged)
		}
	}
	if log.Database == nil || log.IsResyncing(time.Now()) {
		return false
	}
	note := journal.Note{Time: time.Now().UTC(), Lineage: log.Lineage, Counts: ovn.CountsIn(log.Database)}
	// A file that grew only by changes to its rows is likely to go on so.
	if log.Intact > w.dueSize && note.Counts == w.noted.Counts && note.Lineage == w.noted.Lineage {
		w.dueSize = log.Intact * 8
	} else {
		w.dueSize = log.Intact * 5 / 4
	}
	w.read.Offset, w.spare, w.notedSize, w.replayed = log.Intact, log.Spare(), log.Intact, time.Now()
	loss, unhealed := log.Unhealed()
	if unhealed && !loss.IsNewFile && w.isNews(loss) {
		note.Loss, w.reported = &loss, append(w.reported, loss)
		defer w.report(ctx, loss)
	}
	if note.Lineage != "" && (note.Loss != nil || note.Lineage != w.noted.Lineage || note.Counts != w.noted.Counts) {
		if w.noted = note; w.Retention.Age > 0 {
			_ = w.Journal.AddNote(note) // the recorder reports a journal that cannot be written
		}
	}
	return true
}

// isNews knows a loss by its last deletion, or by its first and what it took. It does not ask which date is later.
func (w *lossWatcher) isNews(loss history.Loss) bool {
	return !slices.ContainsFunc(w.reported, func(known history.Loss) bool {
		return loss.End.Equal(known.End) || loss.Time.Equal(known.Time) && loss.Deleted() == known.Deleted()
	})
}

func (w *lossWatcher) report(ctx context.Context, loss history.Loss) {
	db, option := w.Journal.DB, ""
	if db != ovn.NB {
		option = " --db " + db.Short()
	}
	w.Log.Record(events.Loss, loss, "%v lost %s, from %s on; if nobody meant that, run: ovndb-ocf undo%s", db, loss.Deleted(), loss.Time.UTC().Format(time.RFC3339), option)
	if err := w.Store.SaveBeforeLoss(ctx, db, w.Journal.Paths(), w.Node); err != nil && ctx.Err() == nil {
		w.Log.Warnf("no snapshot of the moment before the loss: %v", err)
	}
}
