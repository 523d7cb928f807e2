package filewatch

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWatcherTellsWhetherOnePathAloneHasWokenIt(t *testing.T) {
	dir := t.TempDir()
	memory, pid := filepath.Join(dir, "memory"), filepath.Join(dir, "pid")
	changes := New()
	defer changes.Close()
	changes.OnReplace(memory)
	changes.OnReplace(pid)
	isOnlyMemoryAfter := func(timeout time.Duration, written ...string) bool {
		for _, path := range written {
			require.NoError(t, os.WriteFile(path, nil, 0o600))
		}
		require.NoError(t, changes.Wait(t.Context(), timeout))
		return changes.WasWokenOnlyBy(memory)
	}

	assert.True(t, isOnlyMemoryAfter(time.Minute, memory, filepath.Join(dir, "unwatched"), memory))
	assert.False(t, isOnlyMemoryAfter(time.Minute, memory, pid))
	assert.True(t, isOnlyMemoryAfter(time.Minute, memory))
	assert.False(t, isOnlyMemoryAfter(time.Millisecond))
}
