package filewatch

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoWriteIsMissedAsTheWritesTurnSteadyAndRest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	sizes := make(chan int64, 1<<16)
	loop := Loop{Path: func() string { return path }, Round: func(context.Context, time.Time) (time.Duration, error) {
		sizes <- versionAt(path).size
		return time.Hour, nil
	}}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- loop.Run(ctx) }()

	for size := range int64(steadyRounds + 10) {
		written := path
		if size%7 == 0 {
			written += ".new"
		}
		require.NoError(t, os.WriteFile(written, make([]byte, size), 0o600))
		require.NoError(t, os.Rename(written, path))
		for seen := int64(-1); seen != size; {
			select {
			case seen = <-sizes:
			case <-time.After(time.Minute):
				require.FailNow(t, "no round has seen the write", "of %d bytes", size)
			}
		}
		if size == int64(steadyRounds+5) {
			time.Sleep(3 * Tick)
		}
	}
	cancel()
	assert.ErrorIs(t, <-ended, context.Canceled)
}

func TestWakeDoesNotWaitForATick(t *testing.T) {
	wake := make(chan struct{}, 1)
	wake <- struct{}{}
	// No tick is due for an hour after a round that is dated so.
	began := time.Now().Add(time.Hour)
	loop := Loop{Wake: wake, Spacing: -time.Hour}

	assert.True(t, loop.pause(t.Context(), began, began.Add(time.Minute), true))
}

func TestOnlyManyRoundsWithinASecondAreSteady(t *testing.T) {
	var slow, fast pace
	began := time.Now()
	for i := range 10 * steadyRounds {
		assert.False(t, slow.count(began.Add(time.Duration(i)*2*Tick)))
		assert.Equal(t, i >= steadyRounds, fast.count(began.Add(time.Duration(i)*Tick/5)))
	}
}
