// Package filewatch lets a process sleep until a file changes, so that it costs nothing while nothing happens.
package filewatch

import (
	"context"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// poll is the longest sleep if the kernel has no watch to give.
const poll = 100 * time.Millisecond

// Watcher is for one goroutine. Ask for a change, then look at the file, then Wait.
type Watcher struct {
	fd     int
	events *os.File
	// renames counts, for each name that is watched, the files that have taken it.
	renames map[string]int
	// changes has the names that have changed since the last Wait, and woken those that ended it.
	changes, woken []string
}

// New is followed by Close.
func New() *Watcher {
	fd, _ := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK) // see poll
	return &Watcher{fd: fd, events: os.NewFile(uintptr(fd), "inotify"), renames: map[string]int{}}
}

// Close gives the watches back.
func (w *Watcher) Close() { w.events.Close() }

// OnReplace ends a Wait when a path gets another file, loses its file, or is closed by a process that wrote to it.
func (w *Watcher) OnReplace(path string) {
	w.renames[filepath.Base(path)] += 0
	// Without IN_MOVED_FROM between them, the kernel would merge two renames.
	_, _ = unix.InotifyAddWatch(w.fd, filepath.Dir(path), unix.IN_MOVE|unix.IN_DELETE|unix.IN_CLOSE_WRITE) // Wait has a timeout
}

// OnWrite ends a Wait at the next write to a file, once.
func (w *Watcher) OnWrite(path string) {
	_, _ = unix.InotifyAddWatch(w.fd, path, unix.IN_MODIFY|unix.IN_ONESHOT) // Wait has a timeout
}

// Renames returns how many files have been renamed to a path since the last call.
func (w *Watcher) Renames(path string) int {
	var buffer [4096]byte
	for n := 1; n > 0; w.note(buffer[:max(n, 0)]) {
		n, _ = unix.Read(w.fd, buffer[:]) // it fails once there is no event left
	}
	count := w.renames[filepath.Base(path)]
	w.renames[filepath.Base(path)] = 0
	return count
}

// Wait sleeps until a change, the timeout, or the end of the context, which is its only error.
func (w *Watcher) Wait(ctx context.Context, timeout time.Duration) error {
	if w.events == nil {
		return process.Sleep(ctx, min(timeout, poll))
	}
	_ = w.events.SetReadDeadline(time.Now().Add(timeout)) // it is open
	defer context.AfterFunc(ctx, func() { _ = w.events.SetReadDeadline(time.Unix(1, 0)) })()
	var buffer [4096]byte
	for len(w.changes) == 0 {
		n, err := w.events.Read(buffer[:])
		if err != nil {
			break
		}
		w.note(buffer[:n])
	}
	w.woken, w.changes = w.changes, nil
	return context.Cause(ctx)
}

// WasWokenOnlyBy reports whether the last Wait ended because a path was replaced, and for no other reason.
func (w *Watcher) WasWokenOnlyBy(path string) bool {
	return slices.Equal(w.woken, []string{filepath.Base(path)})
}

func (w *Watcher) note(events []byte) {
	for len(events) >= unix.SizeofInotifyEvent {
		mask, end := binary.NativeEndian.Uint32(events[4:]), unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(events[12:])
		name := unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end])
		_, isWatched := w.renames[name]
		if isWatched && mask&unix.IN_MOVED_TO != 0 {
			w.renames[name]++
		}
		// A write and an overflow come without a name.
		isChange := isWatched || mask&(unix.IN_MODIFY|unix.IN_Q_OVERFLOW) != 0
		if isChange && !slices.Contains(w.changes, name) {
			w.changes = append(w.changes, name)
		}
		events = events[end:]
	}
}
