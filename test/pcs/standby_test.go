package pcs_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// awaitStandbys returns the paused northd of each follower.
func awaitStandbys(lab *pcs.Lab, master *pcs.Node) map[*pcs.Node][]string {
	pids := map[*pcs.Node][]string{}
	for _, node := range lab.Others(master) {
		lab.Await("a standby northd", func() error {
			return expect("paused")(node.Try("ovn-appctl", "-t", "/run/ovn/standby-northd.ctl", "status"))
		})
		pids[node] = node.Pids("ovn-northd")
	}
	return pids
}

func TestStandbyNorthdTakesOverAndNeverStandsInAnothersWay(t *testing.T) {
	lab, old := cloud(t, pcs.Options{})
	standbys := awaitStandbys(lab, old)

	old.PowerOff()
	master := lab.AwaitMaster(lab.Others(old)...)
	require.NoError(t, bindNewPort(master))
	assert.Equal(t, standbys[master], master.Pids("ovn-northd"), "the standby is the master's northd")
	assert.Contains(t, master.Run("ovn-appctl", "-t", "ovn-northd", "status"), "active")

	t.Log("a standby that does not answer gives way to a new northd")
	follower := lab.Others(old, master)[0]
	lab.AwaitPorts(cloudSize+1, master, follower)
	lab.Await("a standby for the new term", func() error {
		if pids := follower.Pids("ovn-northd"); len(pids) != 1 || pids[0] == standbys[follower][0] {
			return errors.New("there is none")
		}
		return expect("paused")(follower.Try("ovn-appctl", "-t", "/run/ovn/standby-northd.ctl", "status"))
	})
	frozen := follower.Pids("ovn-northd")
	follower.Signal("STOP", frozen...)
	lab.Pcs("node standby %s", master)
	lab.AwaitMaster(follower)
	require.NoError(t, bindNewPort(follower))
	follower.AwaitExit(frozen...)

	t.Log("a stop leaves none behind")
	lab.Await("the stop", func() error {
		if len(master.Pids("ovsdb-server")) > 0 {
			return errors.New("a server runs")
		}
		return nil
	})
	assert.Empty(t, master.Pids("ovn-northd"))
}
