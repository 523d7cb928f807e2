//go:build campaign

package pcs_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func TestBackupOutlastsAnOutageOfThePlaceAnd100Kills(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})
	b := setUpBackups(t, lab, place.S3)
	writer := lab.StartWriter()
	writer.AwaitWrites()
	began := time.Now()
	time.Sleep(20 * time.Second)
	usual := writer.Outage(began)

	resume, began := b.server.Pause(), time.Now()
	lab.Await("status to say how far behind it is", func() error {
		return expect(`unshipped: .* is 1m\d+s behind`)(master.Try("ovndb-ocf", "status"))
	})
	resume()
	lab.Await("the backup to catch up", func() error { return expect(`(?m)^healthy`)(master.Try("ovndb-ocf", "status")) })
	for i := range 100 {
		node := lab.Nodes[rand.IntN(len(lab.Nodes))]
		pids := node.Pids("ovndb-ocf", "backup\x00run")
		require.Len(t, pids, 1)
		node.Signal("KILL", pids...)
		node.AwaitExit(pids...)
		node.Spawn("ovndb-ocf backup run")
		if i%10 == 0 {
			node.Run("ovs-appctl", "-t", "/run/ovn/ovnsb_db.ctl", "ovsdb-server/compact")
		}
		time.Sleep(time.Duration(100+rand.IntN(900)) * time.Millisecond)
	}
	longest := writer.Outage(began)
	t.Logf("the longest time between writes was %v before, and %v meanwhile", usual, longest)
	assert.Less(t, longest, usual+time.Second)
	assert.Empty(t, writer.Lost())
	assertUneventful(t, lab)

	time.Sleep(5 * time.Second)
	ports, err := master.Ports()
	require.NoError(t, err)
	verified := master.Run("ovndb-ocf", "backup", "verify", "--all", "--identity", b.key())
	assert.Regexp(t, fmt.Sprintf(`(?s), %d ports.*\nok: `, len(ports)), verified)
}

func TestBackupOutlastsEveryControllerOfARaftBundle(t *testing.T) {
	options := pcs.Options{Raft: true, Bundle: &pcs.Bundle{Image: pcs.Image1, OnHost: true}}
	replacement{kind: place.Dir, before: options, afterIsRaft: true}.play(t)
}

// loseEveryController replaces them all under a cloud that stays running.
func (p *project) loseEveryController() {
	b, before := setUpBackups(p.t, p.lab, place.Dir), neutronsRows(p.t, p.lab.Nodes[0])
	p.boot()
	p.awaitWorking()
	assert.NotEqual(p.t, before, neutronsRows(p.t, p.lab.Nodes[0]))
	before = neutronsRows(p.t, p.lab.Nodes[0])
	time.Sleep(5 * time.Second)
	p.lab.ReplaceAll()
	b.restoreOnNewControllers()
	p.awaitWorking()
	assert.Equal(p.t, before, neutronsRows(p.t, p.lab.Nodes[0]))
	assert.Zero(p.t, p.lostThrough("the loss of every controller, and the restore"))
	assert.Empty(p.t, p.cloud.Differences())
}
