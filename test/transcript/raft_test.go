package transcript_test

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
)

// raftNode is what a node answers about NB.
type raftNode struct {
	address                                  netip.Addr
	standing, cluster, pastCluster, pastData string
	lineage                                  guard.Lineage
	counts                                   guard.Counts
	quorum, bootstrap, claims, provisional   bool
}

// decideStartup is the only function here that knows the guard's types for Raft.
func decideStartup(own raftNode, peers []raftNode, patient bool) (step, why string) {
	answer := func(n raftNode) raftguard.Answer {
		return raftguard.Answer{
			Address: n.address, Standing: raftguard.Standing(n.standing), Cluster: guard.ClusterID(n.cluster), Connected: n.quorum,
			Lineage: n.lineage, Counts: n.counts, PastCluster: n.pastCluster, PastData: n.pastData,
			Bootstrap: n.bootstrap, Claims: n.claims,
			Provisional: n.provisional,
			Copy:        &guard.Copy{Head: guard.Head{Lineages: guard.Lineages{NB: n.lineage}}, Counts: n.counts},
		}
	}
	round := raftguard.Startup{Own: answer(own), Patient: patient}
	for _, peer := range peers {
		round.Peers = append(round.Peers, answer(peer))
	}
	plan := round.Decide()
	return string(plan.Step), plan.Why
}

func (c *cluster) describeRaft(call call) {
	node := raftNode{standing: "waiting"}
	takeText(call, "is", &node.standing)
	require.Contains(call.t, []string{"waiting", "joining", "member", "silent"}, node.standing, call.place)
	takeText(call, "cluster", &node.cluster)
	takeText(call, "lineage", &node.lineage)
	takeText(call, "past-cluster", &node.pastCluster)
	takeText(call, "past-data", &node.pastData)
	takeCounts(call, &node.counts)
	node.counts.Datapaths, node.counts.Bindings = 0, 0
	call.yesNo("quorum", &node.quorum)
	call.yesNo("bootstrap", &node.bootstrap)
	call.yesNo("provisional", &node.provisional)
	for _, address := range call.operands {
		var err error
		node.address, err = netip.ParseAddr(address)
		require.NoError(call.t, err, call.place)
		c.raft[address] = node
	}
}

// startRaft is one round in which a node with no member's file asks its peers.
func (c *cluster) startRaft(call call) {
	address, patient := call.operand(0), false
	require.Contains(call.t, c.raft, address, call.place)
	call.yesNo("patient", &patient)
	var peers []raftNode
	for _, peer := range slices.Sorted(maps.Keys(c.raft)) {
		if peer != address {
			peers = append(peers, c.raft[peer])
		}
	}
	own := c.raft[address]
	step, why := decideStartup(own, peers, patient)
	own.claims, own.provisional = step == "claim", own.provisional || step == "provision"
	c.raft[address] = own
	c.say("%s: %s", step, why)
}
