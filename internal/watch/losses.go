package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

const (
	// readPause has one round take several transactions of a busy writer.
	readPause = 5 * time.Millisecond
	// yieldInterval is how often a watcher without the brake looks for one with it.
	yieldInterval = 2 * time.Second
	// askTimeout bounds a call to NB's server, which without quorum would wait for ever.
	askTimeout = 5 * time.Second

	lossesLock, brakeLock, guardLock = "losses.lock", "brake.lock", "guard.lock"
)

// WatchesLosses reports whether a process on this node looks for losses in the database of a journal.
func WatchesLosses(j journal.Journal) bool { return statefile.IsLocked(j.File(lossesLock)) }

// lossWatcher follows the file of NB or IC-NB, which has each transaction as soon as northd can.
type lossWatcher struct {
	Database
	finder loss.Finder
	walker history.Walker
	file   *dbfile.Live
	// detector is nil without the brake.
	detector *brake.Detector
	reporter reporter
	notes    notes

	nb *ovsdb.Database
	// seen is the date of the last entry. isLive says that entries are news, which the file did not have at notBefore.
	seen      time.Time
	isLive    bool
	notBefore time.Time
	// isWritable asks NB's server.
	isWritable func() bool
}

// watchLosses runs until the context ends. A process without the brake makes way for one with it.
func (d Database) watchLosses(ctx context.Context) error {
	hasBrake := d.Brake != nil && !d.Journal.DB.IsInterconnect()
	mustYield := func() bool { return !hasBrake && statefile.IsLocked(d.Journal.File(brakeLock)) }
	locks := []string{lossesLock}
	if hasBrake {
		locks = []string{brakeLock, lossesLock}
	} else if mustYield() {
		return nil
	}
	for _, name := range locks {
		unlock, err := statefile.AwaitLock(ctx, d.Journal.File(name))
		if err != nil {
			return err
		}
		defer unlock()
	}
	w := &lossWatcher{Database: d, isWritable: func() bool { return d.takesWrites(ctx) }}
	w.finder.IsFault, w.walker = w.isFault, history.Walker{Keep: ovsdb.KeepAll, Track: true, Visit: w.visit}
	w.reporter = newReporter(d, &w.finder)
	defer w.reporter.saving.Wait()
	defer func() { w.file.Close() }()
	if hasBrake {
		w.detector = d.Brake.Detect(ctx, d.Journal, &w.finder)
		defer w.detector.Close()
	}
	return w.follow(ctx, mustYield)
}

func (w *lossWatcher) follow(ctx context.Context, mustYield func() bool) error {
	changes := filewatch.New()
	defer changes.Close()
	for !mustYield() {
		began := time.Now()
		changes.OnReplace(w.Journal.Path())
		changes.OnWrite(w.Journal.Path())
		timeout, err := w.round(ctx)
		if err != nil {
			return err
		}
		if w.Brake == nil {
			timeout = min(timeout, yieldInterval)
		}
		if err := process.Sleep(ctx, readPause); err != nil {
			return err
		}
		slept := time.Now()
		w.await(ctx, changes, timeout)
		// A write that has not waited for this process was made just now.
		w.notBefore = began
		if time.Since(slept) > 2*readPause {
			w.notBefore = time.Now()
		}
	}
	return nil
}

func (w *lossWatcher) await(ctx context.Context, changes *filewatch.Watcher, timeout time.Duration) {
	ctx, cancel := context.WithCancel(ctx)
	var listening sync.WaitGroup
	defer listening.Wait()
	defer cancel()
	if w.detector != nil {
		listening.Go(func() {
			select {
			case <-w.detector.News():
				cancel()
			case <-ctx.Done():
			}
		})
	}
	_ = changes.Wait(ctx, timeout) // the next round sees the end of the context
}

// round returns how soon the next is due.
func (w *lossWatcher) round(ctx context.Context) (time.Duration, error) {
	err := w.read(ctx)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, journal.ErrNothing) || err == nil && w.nb == nil {
		return retryInterval, nil
	} else if err != nil {
		return 0, err
	}
	// The first half of a resync deletes every row. So does a client that takes the global row too, on a server that follows none.
	if holds, isNewFile := w.walker.Holds(); holds && !isNewFile && !w.isWritable() {
		return time.Second, nil
	}
	w.walker.Flush()
	if !w.isLive {
		w.reporter.passOverOld(w.nb)
		w.isLive = true
	}
	timeout := noteInterval
	if w.detector != nil {
		timeout = cmp.Or(w.detector.Act(ctx, w.nb), timeout)
	}
	timeout = min(timeout, w.reporter.act(ctx, w.nb, w.file), w.notes.act(w.Database, w.nb))
	w.finder.Forget()
	return timeout, nil
}

// read takes the rest of the file, and then any that has taken its place.
func (w *lossWatcher) read(ctx context.Context) error {
	path, log := w.Journal.Path(), history.Log{Began: w.seen}
	if w.file != nil {
		isCurrent, size := w.file.IsAt(path), w.file.Size()
		if w.nb != nil && size >= w.walker.Contents.Intact && w.walker.Advance(size) == nil && isCurrent {
			return nil
		}
	}
	next, err := dbfile.OpenLive(path)
	if err != nil {
		return err
	}
	defer debug.FreeOSMemory()
	log.Inherited = next.Size()
	if w.file == nil {
		log, err = w.catchUp(ctx)
	}
	w.file.Close()
	w.file = next
	if err != nil {
		return err
	}
	w.reporter.fileBegins()
	log.ReaderAt, log.Size, log.Done = next, next.Size(), nil
	if err := w.walker.Read(ctx, log); err != nil {
		return err
	} else if damage := w.walker.Contents.Damage; damage != nil {
		return fmt.Errorf("the file is damaged %w", damage)
	}
	return nil
}

// catchUp reads the journal's files in which a loss that goes on may have begun. It returns what it knows of the present one.
func (w *lossWatcher) catchUp(ctx context.Context) (present history.Log, err error) {
	logs, err := w.Journal.Source(ctx, time.Now().Add(-loss.Window), time.Time{})
	if err != nil {
		return present, err
	}
	defer logs.Close()
	for _, gap := range logs.Gaps {
		if gap.Damaged != "" {
			w.Journal.ReportDamage(w.Log, gap.Damaged)
		}
	}
	last := len(logs.Files) - 1
	return logs.Files[last], w.walker.Walk(ctx, logs.Files[:last])
}

func (w *lossWatcher) visit(nb *ovsdb.Database, entry history.Entry) {
	w.nb, w.seen = nb, entry.Date
	t := w.finder.Visit(nb, entry)
	w.reporter.countEntry()
	if w.isLive && w.detector != nil {
		w.detector.See(entry, t, w.notBefore)
	}
}

// isFault judges a new file or a resync that lacks most rows. Where this program guards the databases, it is an operator's restore.
func (w *lossWatcher) isFault(entry history.Entry) bool {
	if statefile.IsLocked(w.Journal.File(guardLock)) || w.IsGuarded {
		return w.isLive && entry.IsResync && w.isWritable()
	}
	return true
}

// showGuard tells the node's other processes that this program guards the database.
func (d Database) showGuard(ctx context.Context) error {
	unlock, err := statefile.AwaitLock(ctx, d.Journal.File(guardLock))
	if err != nil {
		return err
	}
	defer unlock()
	<-ctx.Done()
	return nil
}

func (d Database) takesWrites(ctx context.Context) (isWritable bool) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	err := daemon.Session(ctx, d.Socket(), func(ctx context.Context, conn *ovsdb.Conn) (err error) {
		isWritable, err = conn.IsWritable(ctx, d.Journal.DB.Name(), "Connection")
		return err
	})
	return isWritable && err == nil
}
