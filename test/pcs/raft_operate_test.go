package pcs_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// typeSection types the commands of a section of the manual, answers yes, and returns their output.
func typeSection(t *testing.T, node *pcs.Node, page, heading string) (all string) {
	t.Helper()
	for _, command := range commandsUnder(t, page, heading) {
		out, err := node.TryWith(strings.NewReader("yes\n"), "sh", "-c", command)
		require.NoError(t, err)
		t.Logf("%s$ %s\n%s", node, command, out)
		all += out
	}
	return all
}

func TestNodeLeavesUnlessThatCostsQuorum(t *testing.T) {
	lab, trio, ids := raftCloud(t, pcs.Options{})

	t.Log("one member is down, and both others are asked to leave")
	trio[0].StopMembers()
	lab.AwaitClusterOf(3, trio[1:]...)
	for _, node := range trio[1:] {
		assert.NoError(t, expect("that would leave no quorum")(node.Try("ovndb-ocf", "raft", "leave", "--yes")))
	}
	trio[0].RunMembers("")
	awaitRaftStatus(lab, trio[2], `\nhealthy`)

	trio[2].Run("ovndb-ocf", "raft", "ready")
	assert.Contains(t, typeSection(t, trio[2], "raft.md", "Take a node out"), "SB: this node has left")
	lab.AwaitLog("SB: it has left its cluster, and stays out")
	ports := raftSize
	grow(lab, &ports, trio[:2]...)
	awaitRaftStatus(lab, trio[0], `warning: 192.0.2.3 has left the cluster`)
	assert.Equal(t, ids, lab.AwaitCluster(trio[:2]...))
	assert.NoError(t, expect("NB is not ready")(trio[2].Try("ovndb-ocf", "raft", "ready")))

	trio[2].StopMembers()
	trio[2].RunMembers("")
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	grow(lab, &ports)
}

func TestAnyMemberTunesRestoresAndRebuilds(t *testing.T) {
	lab, trio, _ := raftCloud(t, pcs.Options{})
	follower := trio[1]
	if status, _ := follower.ClusterStatus(pcs.NB); status.Leader {
		follower = trio[2]
	}
	assert.Regexp(t, `(?s)NB: the election timer is 16000 ms.*`+
		`NB: compacted the follower.*NB: compacted the follower.*NB: compacted the leader`,
		typeSection(t, follower, "raft.md", "Tune a cluster"))
	follower.Run("ovndb-ocf", "raft", "election-timer", "3000")
	for _, node := range trio {
		assert.Regexp(t, `ovndb_raft_compaction_index\{db="nb"\} [1-9]\d`, node.Run("ovndb-ocf", "metrics"))
	}

	t.Log("NB alone is restored, with its UUIDs")
	before, err := follower.Ports()
	require.NoError(t, err)
	follower.Run("ovndb-ocf", "snapshot", "take")
	listed := follower.Run("ovn-nbctl", "--no-leader-only", "ls-list")
	name := strings.Trim(strings.Fields(listed)[1], "()")
	// This comes first, so that the loss's own snapshot, which may become the latest, has the same rows.
	lab.Transact(pcs.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{{"name", "==", name}}))
	lab.AddPorts(10)
	assert.Contains(t, typeSection(t, follower, "raft.md", "Restore NB alone"), "Restored.")
	lab.AwaitPorts(raftSize)
	after, err := trio[0].Ports()
	require.NoError(t, err)
	assert.Equal(t, before, after)

	t.Log("every member loses SB")
	for _, node := range trio {
		node.StopMembers()
		node.Signal("KILL", node.Pids("ovn-northd")...)
		node.Remove(pcs.SBFile)
	}
	check := watchForEmpty(t, lab)
	for _, node := range trio {
		node.RunMembers("")
	}
	lab.Await("NB", func() error { return expect("healthy")(follower.Try("ovndb-ocf", "raft", "status", "--db", "nb")) })
	typeSection(t, follower, "raft.md", "SB is lost")
	lab.AwaitCluster(trio...)
	lab.AwaitPorts(raftSize)
	check()
}

func TestInterconnectIsGuardedLikeNB(t *testing.T) {
	lab := bareNodes(t, pcs.Options{})
	start := func(node *pcs.Node) {
		node.Spawn("ovndb-ocf raft run --db ic-nb --peers n1,n2,n3 --bootstrap" + steady)
		node.Spawn("ovndb-ocf raft run --db ic-sb --peers n1,n2,n3 --bootstrap" + steady)
	}
	for _, node := range lab.Nodes {
		start(node)
	}
	node := lab.Nodes[0]
	awaitRaftStatus(lab, node, `(?s)IC-NB.*IC-SB.*\nhealthy`)
	node.Run("sh", "-ec", "for i in $(seq 20); do ovn-ic-nbctl --no-leader-only ts-add ts$i; done")
	node.Replace()
	start(node)
	awaitRaftStatus(lab, node, `(?s)(20 switches.*){3}\nhealthy`)
	assert.Contains(t, node.Run("ovndb-ocf", "inspect", pcs.DBDir+"/ovn_ic_nb_db.db"), "20 Transit_Switch")

	node.Run("ovn-ic-nbctl", "--no-leader-only", "--all", "destroy", "Transit_Switch")
	lab.Await("the loss", func() error { return expect("IC-NB lost 20 of 20 Transit_Switch")(node.Try("ovndb-ocf", "events")) })
	assert.NoError(t, expect(`collapse: `)(node.Try("ovndb-ocf", "status")))
	lab.Await("the snapshot", func() error { return expect("-loss")(node.Try("ovndb-ocf", "snapshot", "list")) })
	assert.Regexp(t, `Transit_Switch +20 `, node.Run("ovndb-ocf", "snapshot", "restore", "--db", "ic-nb", "before-loss", "--dry-run"))
	runAdvice(t, lab, node, "collapse", "status")
	awaitRaftStatus(lab, node, `(?s)(20 switches.*){3}\nhealthy`)
}
