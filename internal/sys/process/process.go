package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const pollInterval = 2 * time.Millisecond

// ID names one process for all time: the kernel reuses a pid, but not together
// with a start time. The zero ID is no process.
type ID struct {
	PID     int    `json:"pid"`
	Started uint64 `json:"started"`
}

// Activity is what a process is doing.
type Activity struct {
	// State is the letter of proc(5): R runs, S sleeps, D waits for a disk, T is stopped.
	State  byte
	Ticks  uint64 // of CPU time used
	Parent int
}

func stat(pid int) (id ID, activity Activity) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return id, activity
	}
	// The fields that follow the name, which may itself hold spaces and brackets.
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	if len(fields) < 20 {
		return id, activity
	}
	number := func(i int) uint64 {
		n, _ := strconv.ParseUint(fields[i], 10, 64) // the kernel wrote it
		return n
	}
	// A zombie holds its sockets and locks until its last thread has gone.
	if fields[0] == "Z" && number(17) <= 1 {
		return id, activity
	}
	return ID{pid, number(19)}, Activity{fields[0][0], number(11) + number(12), int(number(1))}
}

// Identify returns the live process with that pid, or the zero ID.
func Identify(pid int) ID {
	id, _ := stat(pid)
	return id
}

// Activity returns what the process is doing, and false if it has exited.
func (id ID) Activity() (Activity, bool) {
	now, activity := stat(id.PID)
	return activity, id != ID{} && now == id
}

// IsAlive reports whether the process still exists.
func (id ID) IsAlive() bool {
	_, alive := id.Activity()
	return alive
}

// Supervisor returns the parent if it runs the same program, as the one that
// OVS's --monitor forks does, or else the zero ID.
func (id ID) Supervisor() ID {
	activity, _ := id.Activity()
	own, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", id.PID))
	parents, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", activity.Parent))
	if err != nil || own != parents {
		return ID{}
	}
	return Identify(activity.Parent)
}

// Signal signals the process if it still exists.
func (id ID) Signal(signal syscall.Signal) {
	if id.IsAlive() {
		_ = unix.Kill(id.PID, signal) // callers wait for the effect
	}
}

// Sleep returns early, with an error, if the context ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Wait waits until the process has exited.
func (id ID) Wait(ctx context.Context) error {
	for id.IsAlive() {
		if err := Sleep(ctx, pollInterval); err != nil {
			return fmt.Errorf("process %d has not exited: %w", id.PID, err)
		}
	}
	return nil
}

// End sends SIGTERM, then SIGKILL after the grace period, and waits for the exit.
func (id ID) End(ctx context.Context, grace time.Duration) error {
	if deadline, ok := ctx.Deadline(); ok {
		grace = min(grace, time.Until(deadline)/2)
	}
	if activity, _ := id.Activity(); activity.State != 'T' {
		id.Signal(unix.SIGTERM)
		polite, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		if id.Wait(polite) == nil {
			return nil
		}
	}
	id.Signal(unix.SIGKILL)
	return id.Wait(ctx)
}

const diskPatience = 8

// ErrFrozen says that a process neither answers nor works.
var ErrFrozen = errors.New("the process is frozen")

// Watch returns a context that ends with ErrFrozen once a process has been
// stopped or asleep for the whole of patience. A daemon that owes an answer
// does not sleep, whereas one that is busy uses the CPU. One that does nothing
// but wait for a disk gets diskPatience times as long.
func Watch(ctx context.Context, pid int, patience time.Duration) (context.Context, context.CancelFunc) {
	if pid == 0 {
		return context.WithCancel(ctx) // it is in another PID namespace, and cannot be seen
	}
	ctx, cancel := context.WithCancelCause(ctx)
	// Nearly every answer comes before the first look.
	timer := time.AfterFunc(patience/10, func() {
		id := Identify(pid)
		ticker := time.NewTicker(patience / 10)
		defer ticker.Stop()
		var ticks uint64
		for idle := 0; idle < 10*diskPatience; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			switch now, _ := id.Activity(); {
			case now.State == 'R' || now.Ticks != ticks:
				idle, ticks = 0, now.Ticks
			case now.State == 'D':
				idle++
			default:
				idle += diskPatience
			}
		}
		cancel(ErrFrozen)
	})
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}
