package watch

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

const (
	// readSpacing has one round take several transactions of a busy writer.
	readSpacing = 5 * time.Millisecond
	// yieldInterval is how often a watcher without the brake looks for one with it.
	yieldInterval = 2 * time.Second
	// askTimeout bounds a call to NB's server, which without quorum would wait for ever.
	askTimeout = 5 * time.Second

	lossesLock, guardLock = "losses.lock", "guard.lock"
	// detectorLock is held by a watcher with the brake's Detector.
	detectorLock = "brake.lock"
)

// WatchesLosses reports whether a process on this node looks for losses in the database of a journal.
func WatchesLosses(j journal.Journal) bool { return statefile.IsLocked(j.File(lossesLock)) }

// lossWatcher follows the file of NB or IC-NB, which has each transaction as soon as northd can.
type lossWatcher struct {
	Database
	finder loss.Finder
	tailer *journal.Tailer
	// detector is nil without the brake.
	detector *brake.Detector
	reporter reporter
	sizes    sizeNotes

	// isLive says that entries are news, which the file did not have at notBefore.
	isLive    bool
	notBefore time.Time
	// isWritable asks NB's server.
	isWritable func() bool
	mustYield  func() bool
}

// watchLosses runs until the context ends. A process without the brake makes way for one with it.
func (d Database) watchLosses(ctx context.Context) error {
	hasBrake := d.Brake != nil && !d.Journal.DB.IsInterconnect()
	mustYield := func() bool { return !hasBrake && statefile.IsLocked(d.Journal.File(detectorLock)) }
	locks := []string{lossesLock}
	if hasBrake {
		locks = []string{detectorLock, lossesLock}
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
	w := &lossWatcher{Database: d, mustYield: mustYield, isWritable: func() bool { return d.takesWrites(ctx) }}
	w.finder.IsFault, w.tailer = w.isFault, d.Journal.Tail(w.visit)
	w.reporter = newReporter(d, &w.finder)
	defer w.reporter.saving.Wait()
	defer w.tailer.Close()
	loop := filewatch.Loop{Path: d.Journal.Path, Spacing: readSpacing, Round: w.round}
	if hasBrake {
		w.detector = d.Brake.Detect(ctx, d.Journal, &w.finder)
		defer w.detector.Close()
		loop.Wake = w.detector.News()
		var listener sync.WaitGroup
		defer listener.Wait()
		listening, cancel := context.WithCancel(ctx)
		defer cancel()
		listener.Go(func() { d.signalDeletions(listening, w.detector.Tell) })
	}
	if err := loop.Run(ctx); !errors.Is(err, errYields) {
		return err
	}
	return nil
}

var errYields = errors.New("a process with the brake takes over")

// round returns how soon the next is due.
func (w *lossWatcher) round(ctx context.Context, notBefore time.Time) (time.Duration, error) {
	if w.mustYield() {
		return 0, errYields
	}
	w.notBefore = notBefore
	timeout, err := w.readAndAct(ctx)
	if w.Brake == nil {
		timeout = min(timeout, yieldInterval)
	}
	return timeout, err
}

func (w *lossWatcher) readAndAct(ctx context.Context) (time.Duration, error) {
	// A loss that goes on may have begun in an earlier file.
	err := w.tailer.CatchUp(ctx, time.Now().Add(-loss.Window), w.reportDamage)
	switch {
	case errors.Is(err, journal.ErrNothing):
		return retryInterval, nil
	case err != nil:
		return 0, err
	case w.tailer.IsHalfway() && !w.isWritable():
		return time.Second, nil
	}
	w.tailer.Flush()
	nb := w.tailer.Rows()
	if !w.isLive {
		w.reporter.passOverOld(nb)
		w.isLive = true
	}
	timeout := noteInterval
	if w.detector != nil {
		timeout = cmp.Or(w.detector.Act(ctx, nb), timeout)
	}
	timeout = min(timeout, w.reporter.act(ctx, w.tailer), w.sizes.act(w.Database, nb))
	w.finder.Forget()
	return timeout, nil
}

func (w *lossWatcher) reportDamage(logs history.Logs) []history.Log {
	for _, gap := range logs.Gaps {
		if gap.Damaged != "" {
			w.Journal.ReportDamage(w.Log, gap.Damaged)
		}
	}
	return logs.Files
}

func (w *lossWatcher) visit(nb *ovsdb.Database, entry history.Entry) {
	t := w.finder.Visit(nb, entry)
	w.reporter.hasChanged = true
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
