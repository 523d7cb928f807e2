// Package mend is the process that asks Neutron, beside a node's NB. It compares the two, judges each deletion,
// and undoes with no operator what Neutron confirms to be a loss.
package mend

import (
	"context"
	"errors"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Lengths of time, in the Watcher's seconds.
const (
	// idleRound is the longest sleep, and busyRound that while something is under way.
	idleRound, busyRound = 10, 1
	// othersDelay lets the node whose SB northd writes to act first. Any node that is connected can.
	othersDelay = 8
)

// roundSpacing has one round take several transactions of a busy writer.
const roundSpacing = 50 * time.Millisecond

// Watcher is that process. It does one thing at a time, so nothing in it is locked.
type Watcher struct {
	// FindHost is called again before each undo, since the cluster may have changed.
	FindHost func(context.Context) (node.Host, error)
	// Setting is read again and again. The Watcher ends once that says neutron.ErrNotConnected.
	Setting func() (neutron.Setting, error)
	Open    neutron.Opener
	Log     events.Log
	// Second is shorter only in tests.
	Second time.Duration

	neutron   neutron.Reader
	journal   journal.Journal
	databases node.Databases
	tailer    *journal.Tailer
	finder    loss.Finder
	// term is NB's under Raft.
	term uint64
	// standing is this node's, as of a moment ago.
	standing standing
	checker
	judge
	mender
}

// standing is what changes without a write to NB.
type standing struct {
	at         time.Time
	setting    neutron.Setting
	isInCharge bool
	// brake is off while SB does not answer.
	brake brake.Setting
	hold  *brake.Hold
}

// Run runs until the context ends, or the host is disconnected. While another process does this work, it stands by.
func (w *Watcher) Run(ctx context.Context) error {
	h, err := w.FindHost(ctx)
	if err != nil {
		return err
	}
	w.journal, w.databases, w.name = h.Journal(ovn.NB), h.Databases(), h.Name
	unlock, err := statefile.AwaitLock(ctx, w.journal.File(neutron.RunningLock))
	if err != nil {
		return err
	}
	defer unlock()
	defer w.setJudging(ctx, false)
	w.neutron = neutron.AsSetIn(w.Open, func() neutron.Setting { return w.standing.setting })
	w.loadMended()
	// The sum of transactions that this node did not see may be an operator's restore. The comparison finds what that lacks.
	w.finder.IsFault = func(history.Entry) bool { return false }
	w.tailer = w.journal.Tail(w.visit)
	defer w.tailer.Close()
	err = filewatch.Loop{Path: w.journal.Path, Spacing: roundSpacing, Round: w.round}.Run(ctx)
	if errors.Is(err, neutron.ErrNotConnected) {
		return statefile.Remove(w.journal.File(neutron.ResultFile))
	} else if ctx.Err() != nil {
		return nil
	}
	return err
}

func (w *Watcher) seconds(n int) time.Duration { return time.Duration(n) * w.Second }

// hasWaited reports whether some seconds have passed since a time, and on a node that is not in charge some more.
func (w *Watcher) hasWaited(since time.Time, seconds int) bool {
	if !w.standing.isInCharge {
		seconds += othersDelay
	}
	return time.Since(since) >= w.seconds(seconds)
}

func (w *Watcher) round(ctx context.Context, _ time.Time) (time.Duration, error) {
	if err := w.refreshStanding(ctx); err != nil {
		return 0, err
	}
	switch err := w.read(ctx); {
	case errors.Is(err, errNoRows):
		return w.seconds(busyRound), nil
	case err != nil:
		return 0, err
	}
	w.saveMended()
	isJudging := w.judgeDeletions(ctx)
	isMending := w.mend(ctx)
	isChecking := w.check(ctx)
	w.finder.Forget()
	if isJudging || isMending || isChecking {
		return w.seconds(busyRound), nil
	}
	return w.seconds(idleRound), nil
}

var errNoRows = errors.New("NB cannot be read just now")

// read takes what NB's log has gained.
func (w *Watcher) read(ctx context.Context) error {
	err := w.tailer.CatchUp(ctx, time.Now().Add(-loss.Window), func(logs history.Logs) []history.Log { return logs.Files })
	switch {
	case errors.Is(err, journal.ErrNothing):
		return errNoRows
	case err != nil:
		return err
	case w.tailer.IsHalfway() && !w.standing.isInCharge:
		return errNoRows
	}
	w.tailer.Flush()
	if term := w.tailer.Term(); term != w.term {
		w.term, w.isCheckWanted = term, true
	}
	return nil
}

func (w *Watcher) visit(nb *ovsdb.Database, entry history.Entry) {
	t := w.finder.Visit(nb, entry)
	if loss.IsUndo(entry) || entry.IsResync || entry.IsNewFile {
		w.isCheckWanted = true
	}
	if loss.IsUndo(entry) {
		w.undone = time.Now()
	}
	if loss.IsMend(entry) {
		w.noteMend(entry)
	}
	if t != nil {
		w.noteTaking(t, entry)
		w.await(t, entry.Changes)
	}
}

// refreshStanding asks this node's own SB, which has the hold as soon as the master's or the leader's does.
func (w *Watcher) refreshStanding(ctx context.Context) error {
	if time.Since(w.standing.at) < w.seconds(busyRound) {
		return nil
	}
	setting, err := w.Setting()
	if err != nil {
		return err
	}
	now := standing{at: time.Now(), setting: setting}
	ctx, cancel := context.WithTimeout(ctx, node.ClusterTimeout)
	defer cancel()
	// A node whose SB does not answer is not in charge.
	_ = daemon.Session(ctx, w.databases.SocketOf(ovn.SB), func(ctx context.Context, sb *ovsdb.Conn) error {
		state, err := brake.Read(ctx, sb)
		if err != nil {
			return err
		}
		now.brake, now.hold = state.Setting, state.Hold
		now.isInCharge, err = daemon.TakesNorthdsWrites(sb, ctx)
		return err
	})
	if now.isInCharge != w.standing.isInCharge {
		w.isCheckWanted = true
	}
	w.standing = now
	return nil
}
