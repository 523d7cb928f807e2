// Package progress shows on one line of a terminal what a long command is doing.
// A command opens a task, and the code below it names its steps through the context.
package progress

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// delay keeps quick commands silent.
	delay   = 2 * time.Second
	refresh = 250 * time.Millisecond
)

// Display is that line. One that is nil or not attached shows nothing.
type Display struct {
	mutex   sync.Mutex
	out     io.Writer
	columns func() int
	// steps has the task first, and is empty without one.
	steps []*Step
	began time.Time
	timer *time.Timer
	shown []rune
}

type displayKey struct{}

// Attach gives the display a terminal of some width, and returns the context whose steps it shows.
func (d *Display) Attach(ctx context.Context, terminal io.Writer, columns func() int) context.Context {
	d.out, d.columns = terminal, columns
	return context.WithValue(ctx, displayKey{}, d)
}

// Task shows once it has taken two seconds, and leaves the line blank at its end. Within another task it is a step.
func (d *Display) Task(what string) *Step {
	if d == nil || d.out == nil {
		return nil
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if len(d.steps) == 0 {
		d.began, d.timer = time.Now(), time.AfterFunc(delay, d.redraw)
	}
	return d.add(what, 0)
}

func (d *Display) add(what string, total int64) *Step {
	step := &Step{display: d, what: what, total: total}
	d.steps = append(d.steps, step)
	return step
}

// Aside takes the line away while a function writes to the terminal.
func (d *Display) Aside(write func()) {
	if d != nil {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.show("")
	}
	write()
}

func (d *Display) redraw() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if len(d.steps) == 0 || time.Since(d.began) < delay {
		return // its task has ended while it waited for the lock
	}
	line := fmt.Sprintf("%s... %d s", d.steps[0].what, time.Since(d.began)/time.Second)
	if len(d.steps) > 1 {
		line += ": " + d.steps[len(d.steps)-1].String()
	}
	d.show(line)
	d.timer.Reset(refresh)
}

// show stays off the last column, since a line that has wrapped cannot be overwritten.
func (d *Display) show(text string) {
	line := []rune(text)
	if len(line) > 0 {
		line = line[:min(len(line), d.columns()-1)]
	}
	if slices.Equal(line, d.shown) {
		return
	}
	fmt.Fprint(d.out, "\r", strings.Repeat(" ", len(d.shown)), "\r", string(line))
	d.shown = line
}

// Step is a task or a part of one. It is nil where nothing is shown.
type Step struct {
	display *Display
	what    string
	total   int64
	reached atomic.Int64
}

// Begin names what the context's task does now. Outside a task it shows nothing.
func Begin(ctx context.Context, what string) *Step { return BeginBytes(ctx, what, 0) }

// BeginBytes is Begin for a step that goes through so many bytes.
func BeginBytes(ctx context.Context, what string, total int64) *Step {
	d, isAttached := ctx.Value(displayKey{}).(*Display)
	if !isAttached {
		return nil
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if len(d.steps) == 0 {
		return nil
	}
	return d.add(what, total)
}

func (s *Step) String() string {
	if s.total <= 0 {
		return s.what
	}
	return fmt.Sprintf("%s, %d%% of %.1f MB", s.what, 100*min(s.reached.Load(), s.total)/s.total, float64(s.total)/1e6)
}

// Reach says that the step has come to a byte.
func (s *Step) Reach(offset int64) {
	if s != nil && offset > s.reached.Load() {
		s.reached.Store(offset)
	}
}

// Reader returns one whose reads move the step on.
func (s *Step) Reader(r io.ReaderAt) io.ReaderAt {
	if s == nil {
		return r
	}
	return reader{r, s}
}

type reader struct {
	io.ReaderAt
	step *Step
}

func (r reader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(p, offset)
	r.step.Reach(offset + int64(n))
	return n, err
}

// End ends the step. A task takes its steps with it.
func (s *Step) End() {
	if s == nil {
		return
	}
	d := s.display
	d.mutex.Lock()
	defer d.mutex.Unlock()
	switch i := slices.Index(d.steps, s); {
	case i == 0:
		d.steps = nil
		d.timer.Stop()
		d.show("")
	case i > 0:
		d.steps = slices.Delete(d.steps, i, i+1)
	}
}
