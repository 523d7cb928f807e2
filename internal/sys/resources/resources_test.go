package resources

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLimitFollowsWhatTheJobHolds(t *testing.T) {
	const buffers, rows = 32 << 20, 64 << 20
	limit := func() int64 {
		runtime.GC()
		return debug.SetMemoryLimit(-1)
	}
	t.Setenv("GOMEMLIMIT", "")
	debug.SetMemoryLimit(math.MaxInt64)
	LimitToBuffers(buffers)
	assert.EqualValues(t, math.MaxInt64, limit(), "the process may have other jobs")
	OwnProcess()
	t.Setenv("GOMEMLIMIT", "off")
	LimitToBuffers(buffers)
	assert.EqualValues(t, math.MaxInt64, limit(), "the operator has chosen")
	t.Setenv("GOMEMLIMIT", "")

	LimitToBuffers(buffers)

	assert.EqualValues(t, buffers, limit())
	held := make([]byte, rows)
	require.Eventually(t, func() bool { return limit() > rows }, time.Minute, time.Millisecond)
	runtime.KeepAlive(held)
	require.Eventually(t, func() bool { return limit() == buffers }, time.Minute, time.Millisecond)
}
