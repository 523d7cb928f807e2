package agent

import (
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// Clock is time.
type Clock interface {
	Now() time.Time
	// Sleep returns early, with an error, if the context ends.
	Sleep(context.Context, time.Duration) error
}

// SystemClock is the real Clock.
type SystemClock struct{}

// Now returns the time.
func (SystemClock) Now() time.Time { return time.Now() }

// Sleep waits.
func (SystemClock) Sleep(ctx context.Context, d time.Duration) error { return process.Sleep(ctx, d) }

func (a *Agent) since(t time.Time) time.Duration { return a.Clock.Now().Sub(t) }

// isDue reports whether an interval has passed, or the clock was set back.
func (a *Agent) isDue(last time.Time, interval time.Duration) bool {
	return a.since(last) >= interval || a.since(last) < 0
}

// await polls until done, and reports false if the limit or the context came first.
func (a *Agent) await(ctx context.Context, limit time.Duration, done func() bool) bool {
	for start, pause := a.Clock.Now(), 5*time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if a.isDue(start, limit) || a.Clock.Sleep(ctx, pause) != nil {
			return false
		}
	}
	return true
}

// share returns a context that leaves part of the action's time for what follows.
func share(ctx context.Context, fraction float64) (context.Context, context.CancelFunc) {
	deadline, bounded := ctx.Deadline()
	if !bounded {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Duration(fraction*float64(time.Until(deadline))))
}

// never is the time of something that has not happened.
var never time.Time
