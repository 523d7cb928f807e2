package daemon

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

const plenty = 1 << 40

func newStandby(t *testing.T) (*Servers, Northd) {
	servers := newNode(t, newNetwork(t), installed(), 2)
	require.NoError(t, servers.Start(t.Context(), unsaved))
	northd := Northd{Layout: servers.Layout}
	t.Cleanup(func() { assert.NoError(t, northd.Stop(context.Background())) })
	require.NoError(t, northd.standBy(t.Context(), plenty))
	require.True(t, northd.standby().IsAlive())
	return servers, northd
}

func oomScoreOf(t *testing.T, id process.ID) string {
	return testenv.ReadFile(t, fmt.Sprintf("/proc/%d/oom_score_adj", id.PID))
}

func TestStandbyGivesWayWhenMemoryIsShort(t *testing.T) {
	servers, northd := newStandby(t)
	first := northd.standby()
	assert.Equal(t, "1000\n", oomScoreOf(t, first))
	var resident int64
	for _, id := range servers.Processes() {
		bytes, _ := id.Memory()
		resident += bytes
	}

	require.NoError(t, northd.standBy(t.Context(), 2*resident))
	assert.Equal(t, first, northd.standby(), "it has taken its share already")

	require.ErrorContains(t, northd.standBy(t.Context(), resident/2), "memory")
	assert.False(t, first.IsAlive())
	require.ErrorContains(t, northd.standBy(t.Context(), 2*resident), "memory")
	assert.False(t, northd.standby().IsAlive())
}

func TestResumedStandbyIsExpendableNoLonger(t *testing.T) {
	_, northd := newStandby(t)
	standby := northd.standby()

	require.Eventually(t, func() bool { return northd.resumeStandby(t.Context()) }, time.Minute, 10*time.Millisecond)

	assert.Equal(t, standby, northd.Process())
	assert.Equal(t, testenv.ReadFile(t, "/proc/self/oom_score_adj"), oomScoreOf(t, standby))
}

func TestStandbyOfEarlierServersIsNeverResumed(t *testing.T) {
	servers, northd := newStandby(t)
	outdated := northd.standby()
	require.NoError(t, servers.Stop(t.Context()))
	time.Sleep(20 * time.Millisecond) // the kernel dates a process to the tick
	require.NoError(t, servers.Start(t.Context(), unsaved))

	assert.False(t, northd.resumeStandby(t.Context()))

	require.NoError(t, northd.standBy(t.Context(), plenty))
	assert.False(t, outdated.IsAlive())
	assert.True(t, northd.standby().IsAlive())
}

func TestNoStandbyRunsWhereItWouldDifferFromNorthd(t *testing.T) {
	northd := Northd{Layout: newNode(t, newNetwork(t), installed(), 0).Layout}
	require.NoError(t, northd.StandbyObstacle(t.Context()))

	old := northd
	old.Layout.BinDirs = []string{t.TempDir()}
	program := testenv.WriteFile(t, filepath.Join(old.Layout.BinDirs[0], "ovn-northd"), "#!/bin/sh\necho '  --ovnnb-db=DATABASE'\n")
	testenv.Run(t, "chmod", "+x", program)
	require.ErrorContains(t, old.StandbyObstacle(t.Context()), "OVN 21.06")

	testenv.WriteFile(t, filepath.Join(northd.Layout.EtcDir, "ovn-northd-db-params.conf"), "--n-threads=4")
	require.ErrorContains(t, northd.StandbyObstacle(t.Context()), "ovn-northd-db-params.conf")
}
