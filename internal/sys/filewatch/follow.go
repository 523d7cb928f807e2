package filewatch

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// Tick is the interval at which a file that is written steadily is looked at. Waking a process costs more than
// most rounds do, so all of its loops have their ticks at the same moments. It leaves time to sync a write within 200 ms.
const Tick = 160 * time.Millisecond

var firstTick = time.Now()

// TickBy returns the last tick that is no later than some time.
func TickBy(t time.Time) time.Time { return firstTick.Add(t.Sub(firstTick).Truncate(Tick)) }

// Loop does some work now, and again whenever a file is written or replaced.
type Loop struct {
	Path func() string
	// Spacing is the time from the start of one round to that of the next, so that one takes several writes.
	// From a Tick on, it is cut short to end at one. A shorter one becomes a Tick while the writes are steady.
	Spacing time.Duration
	// Wake starts a round too, and waits for no Tick. It may be nil.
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
	changes.OnReplace(l.Path())
	var notBefore time.Time
	var writes pace
	for seen := versionAt(l.Path()); ; {
		began := time.Now()
		timeout, err := l.Round(ctx, notBefore)
		if err != nil {
			return err
		}
		due := time.Now().Add(timeout)
		isWoken := l.pause(ctx, began, due, writes.count(began))
		notBefore = began
		path := l.Path()
		now := versionAt(path)
		// The kernel is only asked once the file rests, since its answer would wake the process between two ticks.
		if now == seen && !isWoken {
			writes.isSteady = false
			changes.OnReplace(path)
			changes.OnWrite(path)
			if versionAt(path) == seen && l.await(ctx, changes, due) > realWait {
				notBefore = time.Now()
			}
			now = versionAt(l.Path())
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		seen = now
	}
}

// pause spaces two rounds, and reports whether it has taken a signal from Wake.
func (l Loop) pause(ctx context.Context, began, due time.Time, isSteady bool) (isWoken bool) {
	earliest := began.Add(l.Spacing)
	if l.Spacing >= Tick {
		earliest = TickBy(earliest)
	} else if tick := TickBy(began.Add(Tick)); isSteady && tick.Before(due) {
		select {
		case <-time.After(time.Until(tick)):
			return false
		case <-l.Wake:
			isWoken = true
		case <-ctx.Done():
		}
	}
	_ = process.Sleep(ctx, time.Until(earliest)) // Run sees the end of the context
	return isWoken
}

// await returns how long it has waited.
func (l Loop) await(ctx context.Context, changes *Watcher, due time.Time) time.Duration {
	began := time.Now()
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
	_ = changes.Wait(ctx, time.Until(due)) // Run sees the end of the context
	return time.Since(began)
}

// steadyRounds is how many within a second count as steady writes. Those last until a tick finds none.
const steadyRounds = int(time.Second / Tick)

type pace struct {
	since    time.Time
	rounds   int
	isSteady bool
}

func (p *pace) count(round time.Time) (isSteady bool) {
	if round.Sub(p.since) > time.Second {
		p.since, p.rounds = round, 0
	}
	p.rounds++
	p.isSteady = p.isSteady || p.rounds > steadyRounds
	return p.isSteady
}

// version tells a file from any other, and from itself before a write.
type version struct {
	inode    uint64
	size     int64
	modified unix.Timespec
}

func versionAt(path string) version {
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat) // a missing file has the zero version
	return version{stat.Ino, stat.Size, stat.Mtim}
}
