package daemon

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

func TestWhenTheLocksHolderGetsTheShortProbe(t *testing.T) {
	const second, largeSB = time.Second, 50 << 20
	now := time.Now()
	quiet := func(d time.Duration) process.Peer { return process.Peer{Silence: d, Unaddressed: d} }
	addressed := process.Peer{Silence: 50 * second}
	dead := process.Peer{Silence: 2 * second, Retransmits: deadAfter}
	usual := lockHolder{hasUsualProbe: true}
	for name, c := range map[string]struct {
		holder    lockHolder
		seen      sight
		isStalled bool
	}{
		"its own probe is not yet due":       {usual, sight{Peer: quiet(5 * second)}, false},
		"it has missed its own probe":        {usual, sight{Peer: quiet(6 * second)}, true},
		"its own probe is a long one":        {lockHolder{}, sight{Peer: quiet(50 * second)}, false},
		"it only gets the hypervisors' rows": {usual, sight{Peer: addressed}, false},
		"NB has just changed":                {usual, sight{Peer: addressed, nbWritten: now.Add(-4 * second)}, false},
		"NB changed a while ago":             {usual, sight{Peer: addressed, nbWritten: now.Add(-5 * second)}, true},
		"it has reported its work to NB":     {usual, sight{Peer: addressed, nbWritten: now.Add(-addressed.Silence + second/2)}, false},
		"it owes the plain remote an answer": {lockHolder{wasProbed: true}, sight{Peer: process.Peer{Silence: overdue}}, true},
		"it recomputes a large cloud":        {usual, sight{Peer: quiet(19 * second), sbSize: largeSB}, false},
		"it is frozen in a large cloud":      {usual, sight{Peer: quiet(20 * second), sbSize: largeSB}, true},
		"it is dead in a large cloud":        {usual, sight{Peer: dead, sbSize: largeSB}, true},
		"it is busy under a chosen probe":    {usual, sight{Peer: quiet(100 * second), probe: 180000}, false},
		"it is dead under a chosen probe":    {usual, sight{Peer: dead, probe: 180000}, true},
	} {
		c.seen.now, c.seen.probe = now, max(c.seen.probe, PatientProbe)

		isStalled, pause := c.holder.judge(c.seen)

		assert.Equal(t, c.isStalled, isStalled, name)
		assert.Positive(t, pause, name)
	}
}

func TestHolderThatWasWronglySuspectedIsTrustedForAMinute(t *testing.T) {
	holder, began := lockHolder{hasUsualProbe: true}, time.Now()
	isStalledAt := func(seconds, quiet time.Duration) bool {
		peer := process.Peer{Silence: quiet * time.Second, Unaddressed: quiet * time.Second}
		isStalled, _ := holder.judge(sight{Peer: peer, now: began.Add(seconds * time.Second), probe: PatientProbe})
		return isStalled
	}

	assert.True(t, isStalledAt(6, 6))
	assert.False(t, isStalledAt(7, 0))
	assert.False(t, isStalledAt(60, 6))
	assert.True(t, isStalledAt(68, 14))
}

func TestIdleHolderOfALargeCloudMayProbeAfterAChangeWithNoEffect(t *testing.T) {
	holder, now := lockHolder{hasUsualProbe: true}, time.Now()
	asked := process.Peer{Silence: time.Minute, Unaddressed: askInterval + time.Millisecond}
	seen := sight{Peer: asked, now: now, sbSize: 50 << 20, probe: PatientProbe}
	assert.False(t, holder.awaitsOwnProbe(seen))

	seen.nbWritten = now.Add(-time.Second)
	_, pause := holder.judge(seen)

	assert.True(t, holder.awaitsOwnProbe(seen))
	assert.Equal(t, ownProbeOverdue, seen.quiet()+pause)
}
