package brake

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/retry"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

const (
	// quickRetry is for what instances may be waiting for, and slowRetry for a server that is not there while the brake is off.
	quickRetry, slowRetry = 50 * time.Millisecond, time.Second
	// callTimeout bounds a write, which without quorum would wait for ever.
	callTimeout = time.Minute
	armedLock   = "brake-armed.lock"
)

// Brake is one node's.
type Brake struct {
	// Socket says where SB's is.
	Socket func() string
	Node   guard.Node
	Log    events.Log
	// LockHolder is the command that runs Keep with a socket as its standard input, or nil.
	LockHolder []string
}

// Run does the half of the brake that belongs beside the SB of a journal, until the context ends.
func (b Brake) Run(ctx context.Context, sb journal.Journal) error {
	unlock, err := statefile.AwaitLock(ctx, sb.File("brake.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := b.newRunning(sb)
	defer r.start(ctx, r.serveRequests)()
	// stop ends the hold, and is nil while there is none.
	var stop func()
	defer func() {
		if stop != nil {
			stop()
		}
	}()
	return r.followState(ctx, func() {
		if isHeld := r.state.Load().Hold != nil; isHeld && stop == nil {
			stop = r.start(ctx, r.hold)
		} else if !isHeld && stop != nil {
			stop()
			stop = nil
		}
	})
}

type running struct {
	Brake
	journal journal.Journal
	// state is the last one that SB has shown, or the default until isStateKnown.
	state        atomic.Pointer[State]
	isStateKnown atomic.Bool
	// failing is the hold that could not be reverted, and failingSince when that was first tried.
	failing      string
	failingSince time.Time
}

func (b Brake) newRunning(j journal.Journal) *running {
	r := &running{Brake: b, journal: j}
	r.state.Store(new(StateIn("")))
	return r
}

// followState calls a function after each change, until the context ends.
func (r *running) followState(ctx context.Context, changed func()) error {
	return r.monitor(ctx, global, []string{column}, func(rows map[string]ovsdb.RowUpdate, isAll bool) {
		// An SB that comes back empty has no hold, and northd needs its lock to create the row.
		if isAll && len(rows) == 0 {
			r.state.Store(new(StateIn("")))
		}
		for _, row := range rows {
			// A resync takes the row away for a moment, and that is nobody's decision.
			if row.New != nil {
				r.state.Store(new(StateIn(row.New[column])))
			}
		}
		r.isStateKnown.Store(true)
		changed()
	})
}

// start runs some work, again if it fails, until the function that it returns is called.
func (r *running) start(ctx context.Context, work func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var done sync.WaitGroup
	report := func(err error) {
		if !isAbsence(err) {
			r.Log.Warnf("the brake: %v; trying again", err)
		}
	}
	done.Go(func() { retry.Forever(ctx, work, pauseAfter, report) })
	return func() {
		cancel()
		done.Wait()
	}
}

// isAbsence reports whether a server is not there, as at each of its restarts.
func isAbsence(err error) bool { return errors.As(err, new(*net.OpError)) }

// pauseAfter keeps work that fails from taking more than a tenth of a core, as far as instances can wait for that.
func pauseAfter(took time.Duration, err error) time.Duration {
	if err == nil || isAbsence(err) {
		return quickRetry
	}
	return quickRetry + min(10*took, slowRetry)
}

// observer is told of some rows, and whether they are all that the table has.
type observer func(rows map[string]ovsdb.RowUpdate, isAll bool)

// monitor follows a table of SB across the server's restarts, until the context ends.
func (r *running) monitor(ctx context.Context, table string, columns []string, see observer) error {
	for {
		if conn, err := ovsdb.Dial(ctx, "unix", r.Socket(), nil); err == nil {
			isAll := true
			_ = conn.Monitor(ctx, ovn.SB.Name(), table, columns, func(rows map[string]ovsdb.RowUpdate) { // it ends with the connection
				see(rows, isAll)
				isAll = false
			})
			conn.Close()
		}
		pause := slowRetry
		if r.state.Load().On {
			pause = 2 * quickRetry
		}
		if err := process.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (r *running) transact(ctx context.Context, operations ...ovsdb.Operation) ([]ovsdb.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return daemon.Server{DB: ovn.SB, Socket: r.Socket()}.Transact(ctx, operations...)
}

// IsArmed reports whether a process on this node would notice a loss in the NB of a journal, and hold northd.
func IsArmed(nb journal.Journal) bool { return statefile.IsLocked(nb.File(armedLock)) }
