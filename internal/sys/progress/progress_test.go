package progress

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// screen keeps what a terminal would show.
type screen struct {
	above  string
	line   []rune
	column int
}

func (s *screen) Write(p []byte) (int, error) {
	for _, r := range string(p) {
		switch r {
		case '\n':
			s.above, s.line, s.column = s.String()+"\n", nil, 0
		case '\r':
			s.column = 0
		default:
			s.line = append(s.line, make([]rune, max(s.column+1-len(s.line), 0))...)
			s.line[s.column] = r
			s.column++
		}
	}
	return len(p), nil
}

func (s *screen) String() string { return s.above + strings.TrimRight(string(s.line), " ") }

// onScreen runs a test on a fake clock. Its function lets time pass, and returns what shows then.
func onScreen(t *testing.T, columns int, test func(*testing.T, context.Context, *Display, func(time.Duration) string)) {
	synctest.Test(t, func(t *testing.T) {
		var s screen
		var d Display
		test(t, d.Attach(t.Context(), &s, func() int { return columns }), &d, func(pause time.Duration) string {
			time.Sleep(pause)
			synctest.Wait()
			d.mutex.Lock()
			defer d.mutex.Unlock()
			return s.String()
		})
	})
}

func TestTaskShowsAfterTwoSecondsWithItsNewestStepAndLeavesNothing(t *testing.T) {
	onScreen(t, 80, func(t *testing.T, ctx context.Context, d *Display, after func(time.Duration) string) {
		task := d.Task("planning")
		assert.Empty(t, after(1900*time.Millisecond))
		assert.Equal(t, "planning... 2 s", after(100*time.Millisecond))

		outer, inner := Begin(ctx, "saving"), BeginBytes(ctx, "replaying", 2e6)
		_, err := inner.Reader(strings.NewReader(strings.Repeat("x", 2e6))).ReadAt(make([]byte, 1e5), 4e5)
		require.NoError(t, err)
		inner.Reach(1)
		assert.Equal(t, "planning... 3 s: replaying, 25% of 2.0 MB", after(time.Second))
		inner.End()
		d.Aside(func() { fmt.Fprintln(d.out, "Saved.") })
		assert.Equal(t, "Saved.\nplanning... 4 s: saving", after(time.Second))

		task.End()
		fmt.Fprint(d.out, "Undo it?")
		assert.Equal(t, "Saved.\nUndo it?", after(time.Minute))
		outer.End()
	})
}

func TestStepOutsideATaskShowsNothing(t *testing.T) {
	onScreen(t, 80, func(t *testing.T, ctx context.Context, _ *Display, after func(time.Duration) string) {
		defer Begin(ctx, "replaying").End()
		assert.Empty(t, after(time.Minute))
	})
}

func TestLineNeverWraps(t *testing.T) {
	onScreen(t, 12, func(t *testing.T, _ context.Context, d *Display, after func(time.Duration) string) {
		defer d.Task("opening über.tar.gz").End()
		assert.Equal(t, "opening übe", after(time.Minute))
	})
}
