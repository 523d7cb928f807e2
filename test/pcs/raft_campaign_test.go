//go:build campaign

package pcs_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// raftFaultsOf never takes the disks of two nodes at once, so no acknowledged write may be lost.
func raftFaultsOf(lab *pcs.Lab, writer *pcs.Writer, r *rand.Rand) []chaosFault {
	const flags = "--bootstrap" + steady
	boot := func(nodes ...*pcs.Node) {
		for _, i := range r.Perm(len(nodes)) {
			nodes[i].PowerOn()
			nodes[i].RunMembers(flags)
			nodes[i].RunNorthd()
			time.Sleep(time.Duration(r.IntN(1500)) * time.Millisecond)
		}
	}
	restart := func(meanwhile func(*pcs.Node)) func(*pcs.Node) {
		return func(n *pcs.Node) { n.StopMembers(); meanwhile(n); n.RunMembers(flags) }
	}
	cutAll := func() {
		for _, n := range lab.Nodes {
			n.PowerOff()
		}
	}
	anyFile := func() string { return []string{pcs.NBFile, pcs.SBFile}[r.IntN(2)] }
	elections := []pcs.Alert{"OVNDBRaftElections"}
	noQuorum := slices.Concat(elections, []pcs.Alert{"OVNDBRaftNoQuorum", "OVNDBCritical"})
	// A new bootstrap node that sees no peer creates a provisional cluster.
	provisional := slices.Concat(noQuorum, []pcs.Alert{"OVNDBRaftSplit"})
	return []chaosFault{
		{name: "power loss", alerts: elections, cause: func(n *pcs.Node) { n.PowerOff(); writer.AwaitWrites(); boot(n) }},
		{name: "a new disk", alerts: elections, cause: func(n *pcs.Node) { n.PowerOff(); n.Wipe(); boot(n) }},
		{name: "a new disk, cut off", alerts: provisional, cause: func(n *pcs.Node) {
			n.Replace()
			n.Isolate()
			boot(n)
			lab.AwaitCluster(n)
			n.Reconnect()
		}},
		{name: "a new disk, with the peers down", alerts: provisional, cause: func(n *pcs.Node) {
			cutAll()
			n.Wipe()
			boot(n)
			lab.AwaitCluster(n)
			boot(lab.Others(n)...)
		}},
		{name: "a new disk, and power loss during the join", alerts: elections, cause: func(n *pcs.Node) {
			n.PowerOff()
			n.Wipe()
			boot(n)
			n.PowerOff()
			boot(n)
		}},
		{name: "the old disk returns after a replacement", alerts: elections, cause: func(n *pcs.Node) {
			n.PowerOff()
			nb, sb := n.ReadFile(pcs.NBFile), n.ReadFile(pcs.SBFile)
			n.Wipe()
			boot(n)
			lab.AwaitCluster(lab.Nodes...)
			n.PowerOff()
			n.WriteFile(pcs.NBFile, nb, 0o640)
			n.WriteFile(pcs.SBFile, sb, 0o640)
			boot(n)
		}},
		{name: "partition", alerts: noQuorum, cause: func(n *pcs.Node) { n.Isolate(); writer.AwaitWrites(); n.Reconnect() }},
		{name: "power loss everywhere", alerts: noQuorum, cause: func(*pcs.Node) { cutAll(); boot(lab.Nodes...) }},
		{name: "NB frozen", alerts: elections, cause: func(n *pcs.Node) {
			pids := n.Pids("ovsdb-server", "ovnnb_db")
			n.Signal("STOP", pids...)
			writer.AwaitWrites()
			n.Signal("CONT", pids...)
		}},
		{name: "restart", alerts: elections, cause: restart(func(*pcs.Node) {})},
		{name: "restart with no files", alerts: elections, cause: restart(func(n *pcs.Node) { n.Remove(pcs.NBFile, pcs.SBFile) })},
		{name: "restart with a damaged file", alerts: slices.Concat(elections, damageAlerts), cause: restart(func(n *pcs.Node) {
			n.Damage(anyFile())
		})},
		{name: "compaction", alerts: elections, cause: func(n *pcs.Node) { n.Run("ovndb-ocf", "raft", "compact") }},
	}
}

func TestChaosUnderRaft(t *testing.T) {
	lab, trio, ids := raftCloud(t, pcs.Options{})
	r := rand.New(rand.NewPCG(*chaosSeed, 0))
	writer, check := lab.StartWriter(), watchForEmpty(t, lab)
	writer.SetPause(250 * time.Millisecond)
	faults := raftFaultsOf(lab, writer, r)
	oracle, checkAlerts := watchAlerts(t, lab)
	for i := range *chaosFaults {
		fault, victim := faults[r.IntN(len(faults))], trio[r.IntN(3)]
		t.Logf("seed %d, fault %d: %s on %s", *chaosSeed, i+1, fault.name, victim)
		oracle.During(fault.alerts, func() {
			fault.cause(victim)
			assert.Equal(t, ids, lab.AwaitCluster(trio...))
			awaitRaftStatus(lab, victim, `\nhealthy`)
			writer.AwaitOn(trio...)
		})
	}
	checkAlerts()
	lost := writer.Lost()
	t.Logf("%d faults; %d writes acknowledged, %d lost", *chaosFaults, len(writer.Acks()), len(lost))
	assert.Empty(t, lost)
	check()
}
