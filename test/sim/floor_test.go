package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// leftBehind returns a master and a follower that has missed several writes, as has any other.
func leftBehind(t *testing.T, leave func(follower *node)) (master, follower *node) {
	var transcript strings.Builder
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(&transcript)
		}
	})
	w := newWorld(1, plain, nil, &transcript)
	w.deploy(false)
	w.advance(2 * time.Minute)
	master = w.master()
	for _, n := range w.nodes {
		if n != master {
			follower = n
			leave(n)
		}
	}
	w.advance(time.Second)
	// No monitor or notification now tells the master of its followers.
	w.maintenance = true
	for range 3 {
		w.clientWrites()
		w.runSentry(12 * time.Second)
	}
	require.False(t, w.cib.witness.Vouches(follower.data.describe()))
	return master, follower
}

// runSentry lets time go by with no write.
func (w *world) runSentry(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); w.pass(100 * time.Millisecond) {
		w.keepFloor()
	}
}

func TestFloorPassesAFollowerThatCaughtUpAndFrozeBetweenTwoWrites(t *testing.T) {
	master, follower := leftBehind(t, func(n *node) { n.cut = true })
	master.clientWrites()
	master.keepFloor()
	follower.cut = false
	master.pass(time.Millisecond)
	follower.frozen = true
	require.Equal(t, master.data, follower.data)

	master.clientWrites()
	master.runSentry(floorBound)

	assert.False(t, master.cib.witness.Vouches(follower.data.describe()))
}

func TestFloorPassesAFollowerThatCaughtUpUnheard(t *testing.T) {
	master, follower := leftBehind(t, func(n *node) { n.cut = true })
	master.clientWrites()
	master.keepFloor()
	follower.cut = false
	follower.replicate()
	follower.cut = true
	require.Equal(t, master.data, follower.data)

	master.clientWrites()
	master.runSentry(10 * time.Second)

	assert.False(t, master.cib.witness.Vouches(follower.data.describe()))
}

func TestFloorPassesAFollowerThatCaughtUpUnheardAndWasFenced(t *testing.T) {
	master, follower := leftBehind(t, func(n *node) { n.cut = true })
	for _, n := range master.nodes {
		n.standby = n != master && n != follower
	}
	master.maintenance = false
	for range 10 {
		master.clientWrites()
		master.advance(10 * time.Second)
	}
	master.runSentry(time.Minute)
	follower.cut = false
	follower.replicate()
	require.Equal(t, master.data, follower.data)
	master.fence(follower)

	master.clientWrites()
	master.runSentry(10 * time.Second)

	assert.False(t, master.cib.witness.Vouches(follower.data.describe()))
}

func TestFloorRisesOnlyForAWriteAndAtMostEveryTenSeconds(t *testing.T) {
	master, _ := leftBehind(t, func(n *node) { n.cut = true })
	idle := master.data.head.Stamp
	master.runSentry(time.Minute)
	require.Equal(t, idle, master.data.head.Stamp)

	master.maintenance = false
	for end := master.now.Add(2 * time.Minute); master.now.Before(end); master.runSentry(time.Second) {
		master.clientWrites()
		master.monitor()
	}

	raises := int(master.data.head.Stamp.Seq - idle.Seq)
	assert.LessOrEqual(t, raises, 12)
	assert.GreaterOrEqual(t, raises, 10)
}

func TestFloorStopsRisingForStoppedFollowers(t *testing.T) {
	master, follower := leftBehind(t, func(n *node) { n.standby = true })
	require.Equal(t, pacemaker.Stopped, follower.role)
	before := master.data.head.Stamp

	master.clientWrites()
	master.runSentry(time.Minute)

	assert.Equal(t, before, master.data.head.Stamp)
}
