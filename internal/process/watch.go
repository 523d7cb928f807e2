package process

import (
	"context"
	"errors"
	"time"
)

const diskPatience = 8

// ErrFrozen says that a process neither answers nor works.
var ErrFrozen = errors.New("the process is frozen")

// Watch returns a context that ends with ErrFrozen once a process has been
// stopped or asleep for the whole of patience. A daemon that owes an answer
// does not sleep, whereas one that is busy uses the CPU. One that does nothing
// but wait for a disk gets diskPatience times as long.
func Watch(ctx context.Context, pid int, patience time.Duration) (context.Context, context.CancelFunc) {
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
