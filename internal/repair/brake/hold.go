package brake

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/resources"
)

// TakeLock holds northd if SB has a hold, until Run takes over. It is for a server that has just been promoted:
// a backup grants no lock, and northd may ask for it before Run has tried again.
func (b Brake) TakeLock(ctx context.Context) error {
	state, err := daemon.Inquire(ctx, b.Socket(), func(sb *ovsdb.Conn, ctx context.Context) (State, error) { return Read(ctx, sb) })
	if err != nil || state.Hold == nil {
		return err
	}
	lock, err := ovsdb.Steal(ctx, b.Socket(), daemon.NorthdsLock)
	if err != nil {
		return err
	}
	defer lock.Close()
	b.startHolder(lock)
	return nil
}

// hold takes northd's lock on this node's server, and returns when that is lost.
// Whenever the server is the one that northd writes to, it puts SB back.
func (r *running) hold(ctx context.Context) error {
	defer resources.UseAllThreads()()
	stealing, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	lock, err := ovsdb.Steal(stealing, r.Socket(), daemon.NorthdsLock)
	if err != nil {
		return err
	}
	defer func() {
		// Closing would leave the holder's copy of the socket open.
		if r.state.Load().Hold == nil {
			_ = unix.Shutdown(int(lock.Fd()), unix.SHUT_RDWR) // the holder also sees the release
		}
		lock.Close()
	}()
	holderEnded := r.startHolder(lock)
	for wasInCharge, pause := false, time.Duration(0); !isLost(lock, pause); pause = 2 * quickRetry {
		if ctx.Err() != nil {
			return nil
		} else if holderEnded.Load() {
			holderEnded = r.startHolder(lock)
		}
		isInCharge, err := daemon.Inquire(ctx, r.Socket(), daemon.TakesNorthdsWrites)
		if err == nil && isInCharge && !wasInCharge {
			err = r.revertOrGiveUp(ctx)
		}
		if err != nil {
			return err
		}
		wasInCharge = isInCharge
	}
	return nil
}

// isLost waits for the server to close a lock's socket, or to say that the lock is stolen.
// It also says "locked" to the owner, whenever a client that waited for the lock has gone.
func isLost(lock *os.File, patience time.Duration) bool {
	fd := int(lock.Fd())
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(patience.Milliseconds())) // a signal only shortens the wait
	var said [4096]byte
	n, _, err := unix.Recvfrom(fd, said[:], unix.MSG_DONTWAIT)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) || n > 0 && !bytes.Contains(said[:n], []byte(`"stolen"`)) {
		return false
	}
	_ = unix.Shutdown(fd, unix.SHUT_RDWR) // that tells the other process which has the socket
	return true
}

// startHolder shares the lock with another process, so that either can be killed or restarted.
func (b Brake) startHolder(lock *os.File) (ended *atomic.Bool) {
	ended = new(atomic.Bool)
	if b.LockHolder == nil {
		return ended
	}
	holder := exec.Cmd{
		Path: "/proc/self/exe", Args: append(slices.Clone(b.LockHolder), b.Socket()),
		Stdin: lock, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := holder.Start(); err != nil {
		b.Log.Warnf("the hold would end with this process: %v", err)
		return ended
	}
	go func() {
		_ = holder.Wait() // however it has ended
		time.Sleep(slowRetry)
		ended.Store(true)
	}()
	return ended
}

// Keep keeps a lock's socket open until the lock is lost or the hold is released.
func Keep(ctx context.Context, lock *os.File, socket string) {
	for !isLost(lock, slowRetry) && ctx.Err() == nil {
		asking, cancel := context.WithTimeout(ctx, callTimeout)
		results, err := daemon.Server{DB: ovn.SB, Socket: socket}.Transact(asking, ovsdb.Select(global, column))
		cancel()
		if err == nil && len(results[0].Rows) > 0 && StateIn(results[0].Rows[0][column]).Hold == nil {
			return
		}
	}
}
