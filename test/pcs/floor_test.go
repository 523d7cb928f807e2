package pcs_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// smallCloud is enough ports for a scenario that is not about size.
const smallCloud = 200

// awaitHealthyOn waits until status on each of some nodes exits 0.
func awaitHealthyOn(lab *pcs.Lab, nodes ...*pcs.Node) {
	for _, node := range nodes {
		lab.Await("a healthy status on "+node.Name, func() error { return expect(`(?m)^healthy`)(node.Try("ovndb-ocf", "status")) })
	}
}

// claimPorts has a new hypervisor claim some ports.
func claimPorts(t *testing.T, lab *pcs.Lab, master *pcs.Node, count int) {
	bindings, err := master.Select(pcs.SB, "Port_Binding")
	require.NoError(t, err)
	operations := []ovsdb.Operation{
		ovsdb.Insert("Encap", "encap", ovsdb.Columns{"type": "geneve", "ip": "192.0.2.9", "chassis_name": "compute"}),
		ovsdb.Insert("Chassis", "compute", ovsdb.Columns{"name": "compute", "encaps": ovsdb.Named("encap")}),
	}
	for _, binding := range bindings[:count] {
		claim := ovsdb.Columns{"chassis": ovsdb.Named("compute")}
		operations = append(operations, ovsdb.Update("Port_Binding", ovsdb.Is(binding["_uuid"].Text()), claim))
	}
	lab.Transact(pcs.SB, operations...)
}

func claimedPorts(t *testing.T, node *pcs.Node) (bound int) {
	chassis, err := node.Rows(pcs.SB, "Port_Binding", "chassis")
	require.NoError(t, err)
	for _, id := range chassis {
		if id != "" {
			bound++
		}
	}
	return bound
}

func TestFollowerWithAStaleSBServesOnlyIfNoBetterCopyIsInReach(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{}))
	master, ports := lab.Populate(smallCloud), smallCloud
	stale, current := lab.Others(master)[0], lab.Others(master)[1]
	lab.Pcs("constraint location %s rule role=Promoted score=3 #uname eq %s", lab.Parent(), stale.Name)
	awaitHealthyOn(lab, master)

	stale.CutSBReplication()
	claimPorts(t, lab, master, 100)
	grow(lab, &ports, master, current)
	lab.AwaitWitness("SB's floor to rise", func(w guard.Witness) bool { return !w.SBFloor.IsZero() })
	assert.NoError(t, expect(`(?m)^out-of-sync: `+stale.Name)(current.Try("ovndb-ocf", "status")))

	master.PowerOff()
	lab.AwaitMaster(current)
	assert.Equal(t, 100, claimedPorts(t, current))

	t.Log("the crash has lost nothing, and says so once the master is back")
	assert.NoError(t, expect(`(?m)^ovndb_possible_loss 1`)(current.Try("ovndb-ocf", "metrics")))
	lab.Boot(master)
	lab.AwaitWitness("the possible loss to be cleared", func(w guard.Witness) bool { return len(w.PossibleLoss) == 0 })
	for _, node := range lab.Nodes {
		assert.NoError(t, expect(`(?m)^ovndb_event_timestamp_seconds\{kind="loss"\} 0`)(node.Try("ovndb-ocf", "metrics")))
	}

	t.Log("with no other copy in reach, the stale SB serves")
	lab.Standby(master, current)
	lab.AwaitMaster(stale)
	grow(lab, &ports, stale)
}

func TestFloorRisesWithoutAMonitor(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{}))
	master, ports := lab.Populate(smallCloud), smallCloud
	lab.Pcs("resource update %s op monitor interval=1h role=Promoted timeout=60s", pcs.Resource)
	followers := lab.Others(master)
	signal := func(name string) func(*pcs.Node) {
		return func(n *pcs.Node) { n.Signal(name, n.Pids("ovsdb-server", "ovnnb_db")...) }
	}

	for _, fault := range []struct {
		name        string
		cause, mend func(*pcs.Node)
	}{
		{"frozen", signal("STOP"), signal("CONT")},
		{"cut off", (*pcs.Node).CutReplication, (*pcs.Node).MendReplication},
	} {
		grow(lab, &ports)
		awaitHealthyOn(lab, master)
		before := lab.Witness()
		for _, follower := range followers {
			fault.cause(follower)
		}

		lab.AddPorts(10)
		ports += 10
		written := time.Now()
		lab.AwaitWitness("the floor to rise", func(w guard.Witness) bool { return before.Floor.Below(w.Floor) })
		t.Logf("with every follower %s, the floor rose %v after the write", fault.name, time.Since(written).Round(10*time.Millisecond))
		lab.AwaitWitness("the floor to describe the write", func(w guard.Witness) bool { return w.Counts.Ports == ports })

		for _, follower := range followers {
			fault.mend(follower)
		}
		lab.AwaitPorts(ports)
	}
	assert.Equal(t, master, lab.AwaitMaster())
}

func TestFloorPassesFollowersThatCaughtUpUnheard(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{}))
	master, ports := lab.Populate(smallCloud), smallCloud
	followers := lab.Others(master)
	awaitHealthyOn(lab, master)
	writeAndAwaitFloor := func() {
		before := lab.Witness()
		lab.AddPorts(10)
		ports += 10
		written := time.Now()
		lab.AwaitWitness("the floor to rise", func(w guard.Witness) bool { return before.Floor.Below(w.Floor) })
		t.Logf("the floor rose %v after the write", time.Since(written).Round(10*time.Millisecond))
	}

	t.Log("with neither monitors nor sentries, nothing on the followers speaks to the master")
	lab.Pcs("property set maintenance-mode=true")
	for _, follower := range followers {
		follower.Signal("KILL", follower.Pids("ovndb-ocf", "sentry")...)
		follower.CutReplication()
	}
	writeAndAwaitFloor()
	writeAndAwaitFloor()
	writeAndAwaitFloor()
	for _, follower := range followers {
		follower.MendReplication()
	}
	lab.AwaitPorts(ports)
	for _, follower := range followers {
		follower.CutReplication()
	}
	writeAndAwaitFloor()

	master.PowerOff()
	lab.Pcs("property set maintenance-mode=false")
	lab.AwaitHeldBack("it missed writes", followers...)
	for _, follower := range followers {
		follower.MendReplication()
	}
	lab.Boot(master)
	lab.AwaitMaster(master)
	lab.AwaitPorts(ports)
}
