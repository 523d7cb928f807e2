package pcs_test

import (
	"errors"
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// packetLoss is how long replication is down around a planned switchover.
const packetLoss = 1500 * time.Millisecond

// switchOver moves, bans or stands by the master, by turn. It calls the tools
// that pcs would, because pcs takes most of a second to start.
func switchOver(lab *pcs.Lab, master *pcs.Node, turn int) (undo func()) {
	clearBans := func() { lab.Run("crm_resource", "--clear", "-r", lab.Parent()) }
	switch turn % 3 {
	case 0:
		lab.Run("crm_resource", "--move", "--promoted", "-r", lab.Parent(), "-N", lab.Others(master)[0].Name)
	case 1:
		lab.Run("crm_resource", "--ban", "-r", lab.Parent(), "-N", master.Name)
	case 2:
		lab.Run("crm_attribute", "-N", master.Name, "-n", "standby", "-v", "on")
		return func() { lab.Run("crm_attribute", "-N", master.Name, "-n", "standby", "-D") }
	}
	return clearBans
}

var switchovers = flag.Int("switchovers", 3, "how many each of three clusters makes")

func TestPlannedSwitchoversUnderPacketLossLoseNothing(t *testing.T) {
	t.Parallel()
	layouts := map[string]pcs.Options{"VIP last": {}, "VIP first": {VIPFirst: true}, "load balancer": {LoadBalancer: true}}
	for name, options := range layouts {
		t.Run(name, func(t *testing.T) {
			lab, master := cloud(t, options)
			if options.VIPFirst {
				// It is the default of Pacemaker 1.1.
				lab.Pcs("resource op defaults update record-pending=false")
			}
			writer := lab.StartWriter()
			writer.SetPause(100 * time.Millisecond)

			for turn := range *switchovers {
				followers := lab.Others(master)
				for _, follower := range followers {
					follower.CutReplication()
				}
				mended := time.After(packetLoss)
				writer.AwaitWrites()
				undo := switchOver(lab, master, turn)
				<-mended
				for _, follower := range followers {
					follower.MendReplication()
				}
				master = lab.AwaitMaster(followers...)
				undo()
				writer.AwaitOn(lab.Nodes...)
			}

			assert.Empty(t, writer.Lost())
			assert.NotContains(t, lab.AgentLog(), "possible loss")
			assertUneventful(t, lab)
		})
	}
}

func TestFollowerThatStoppedReplicatingIsNotPromoted(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})
	stale, current := lab.Others(master)[0], lab.Others(master)[1]
	// The floor may have risen before, while the follower was first syncing.
	raises := func() int {
		return strings.Count(lab.AgentLog(), stale.Name+" is not replicating and may have missed writes")
	}
	before := raises()
	stale.CutReplication()
	lab.AddPorts(500)
	lab.AwaitPorts(cloudSize+500, current)
	lab.Await("the floor", func() error {
		if raises() == before {
			return errors.New("it has not risen")
		}
		return nil
	})

	master.PowerOff()
	lab.AwaitMaster(current)
	lab.AwaitPorts(cloudSize+500, current)

	t.Log("with only the stale one left, it is refused")
	lab.Standby(current)
	lab.AwaitHeldBack("(behind)", stale)

	stale.MendReplication()
	lab.Unstandby(current)
	lab.AwaitPorts(cloudSize+500, stale, current)
}

func TestFollowerThatMissedTheLastMomentIsNotPromoted(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})
	stale, current := lab.Others(master)[0], lab.Others(master)[1]
	lab.Pcs("constraint location %s rule role=Promoted score=3 #uname eq %s", lab.Parent(), stale.Name)
	// Neither the floor nor the copies' dates are to tell the followers apart.
	master.Signal("STOP", master.Pids("ovndb-ocf", "sentry")...)
	lab.AddPorts(1)
	lab.AwaitPorts(cloudSize+1, stale)
	stale.CutReplication()
	lab.AddPorts(1)
	lab.AwaitPorts(cloudSize+2, current)

	master.PowerOff()

	lab.AwaitMaster(current)
	stale.MendReplication()
	lab.AwaitPorts(cloudSize+2, stale, current)
	assert.NotContains(t, lab.AgentLog(), "were lost")
}

func TestKilledOrFrozenServerFailsOverWithoutFencing(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})
	// Only the sentry can report the first fault within the test's patience.
	lab.Pcs("resource update %s op monitor interval=1h role=Promoted timeout=60s", pcs.Resource)
	writer := lab.StartWriter()
	fail := func(signal string) {
		victims := master.Pids("ovsdb-server", "ovnnb_db")
		master.Signal(signal, victims...)
		master.AwaitExit(victims...)
		writer.AwaitOn(lab.Nodes...)
		master = lab.AwaitMaster()
	}

	fail("KILL")
	assert.Contains(t, lab.AgentLog(), "an ovsdb-server has exited; telling Pacemaker")

	lab.Pcs("resource update %s op monitor interval=10s role=Promoted timeout=60s", pcs.Resource)
	fail("STOP")

	assert.LessOrEqual(t, len(writer.Lost()), 2, "at most the write in flight at each fault")
	assert.Empty(t, lab.Fenced())
}

func TestNorthdIsRestartedAloneAndTheMasterMovesIfThatKeepsFailing(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})
	ports, servers := cloudSize, master.Pids("ovsdb-server")

	for _, signal := range []string{"KILL", "STOP"} {
		master.Signal(signal, master.Pids("ovn-northd")...)
		grow(lab, &ports)
	}
	assert.Equal(t, servers, master.Pids("ovsdb-server"))
	assert.Equal(t, master, lab.AwaitMaster())

	master.WriteFile("/usr/bin/ovn-northd", []byte("#!/bin/sh\nexit 1\n"), 0o755)
	master.Signal("KILL", master.Pids("ovn-northd")...)
	lab.AwaitMaster(lab.Others(master)...)
	grow(lab, &ports)
	assert.Contains(t, lab.Status().Attributes[master.Name]["ovndb-status"], "northd kept failing")
	assertUneventful(t, lab)
}
