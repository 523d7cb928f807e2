package filewatch

import (
	"context"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// Loop does some work now, and again whenever a file is written or replaced.
type Loop struct {
	Path func() string
	// Spacing is the least time from the start of one round to that of the next, so that one takes several writes.
	Spacing time.Duration
	// Wake starts a round too. It may be nil.
	Wake <-chan struct{}
	// Round is told a time before which none of its news was written. It returns how soon the next is due, if nothing changes.
	Round func(ctx context.Context, notBefore time.Time) (time.Duration, error)
}

// realWait is longer than it takes to hear of a write that has been made already.
const realWait = 5 * time.Millisecond

// Run runs until a round fails, or the context ends.
func (l Loop) Run(ctx context.Context) error {
	changes := New()
	defer changes.Close()
	var notBefore time.Time
	for {
		began, path := time.Now(), l.Path()
		changes.OnReplace(path)
		changes.OnWrite(path)
		timeout, err := l.Round(ctx, notBefore)
		if err != nil {
			return err
		}
		due := time.Now().Add(timeout)
		if err := process.Sleep(ctx, l.Spacing-time.Since(began)); err != nil {
			return err
		}
		slept := time.Now()
		l.await(ctx, changes, time.Until(due))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		notBefore = began
		if time.Since(slept) > realWait {
			notBefore = time.Now()
		}
	}
}

func (l Loop) await(ctx context.Context, changes *Watcher, timeout time.Duration) {
	ctx, cancel := context.WithCancel(ctx)
	var listening sync.WaitGroup
	defer listening.Wait()
	defer cancel()
	if l.Wake != nil {
		listening.Go(func() {
			select {
			case <-l.Wake:
				cancel()
			case <-ctx.Done():
			}
		})
	}
	_ = changes.Wait(ctx, timeout) // Run sees the end of the context
}
