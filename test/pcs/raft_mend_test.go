package pcs_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func TestReplacementWithANewAddress(t *testing.T) {
	lab, trio, ids := raftCloud(t, pcs.Options{Size: 4})
	dead, newcomer, check := trio[0], lab.Nodes[3], watchForEmpty(t, lab)
	now := lab.Nodes[1:]
	const peers = "--peers n2,n3,n4"

	dead.PowerOff()
	out, err := now[0].Try("ovndb-ocf", "raft", "remove", "n3", "--yes")
	require.Error(t, err)
	assert.Contains(t, out, "no quorum")

	newcomer.RunMembers(peers + " --bootstrap")
	lab.AwaitClusterOf(4, now...)
	out, err = newcomer.Try("ovndb-ocf", "raft", "status")
	require.Error(t, err)
	assert.Regexp(t, `down: member \w+ at 192.0.2.1 does not answer.*\n.*\n +ovndb-ocf raft remove --db nb`, out)
	typeSection(t, newcomer, "raft.md", "Replace a controller")

	assert.Equal(t, ids, lab.AwaitCluster(now...))
	ports := raftSize
	assertSurvivesEachLoss(lab, &ports, peers, now...)
	check()

	t.Log("one is removed on purpose, and the other two restart with the old list")
	newcomer.PowerOff()
	lab.AwaitClusterOf(3, now[:2]...)
	now[0].Run("ovndb-ocf", "raft", "remove", "N4", "--yes")
	for _, node := range now[:2] {
		node.StopMembers()
	}
	for _, node := range now[:2] {
		node.RunMembers(peers)
	}
	lab.AwaitCluster(now[:2]...)
	lab.AwaitLog("has 2 members, and the list of peers has 3")
	awaitRaftStatus(lab, now[0], `(?s)warning: 192.0.2.4 is among the peers.*\nhealthy`)
}

func TestLostQuorumNeedsRecoverAndFormsNoEmptyCluster(t *testing.T) {
	lab, trio, ids := raftCloud(t, pcs.Options{})
	survivor, check := trio[2], watchForEmpty(t, lab)
	before, err := survivor.Ports()
	require.NoError(t, err)
	out, err := survivor.Try("ovndb-ocf", "raft", "recover", "--yes")
	require.Error(t, err)
	assert.Contains(t, out, "has quorum")

	t.Log("two of three are wiped")
	trio[0].PowerOff()
	trio[1].Replace()
	trio[0].Replace()
	for _, node := range trio[:2] {
		node.RunMembers("--bootstrap")
	}
	awaitRaftStatus(lab, survivor, `(?s)no-quorum.*no-quorum`)
	runAdvice(t, lab, survivor, "no-quorum", "raft", "status")
	typeSection(t, survivor, "raft.md", "Quorum is lost for good")
	recreated := lab.AwaitCluster(trio...)
	assert.NotEqual(t, ids[0], recreated[0])
	after, err := trio[0].Ports()
	require.NoError(t, err)
	assert.Equal(t, before, after)
	grow(lab, new(raftSize))

	t.Log("all three lose their files, and one keeps its snapshots")
	for _, node := range trio {
		node.StopMembers()
	}
	trio[0].Wipe()
	trio[2].Wipe()
	trio[1].Remove(pcs.NBFile, pcs.SBFile)
	for _, node := range trio {
		node.RunMembers("--bootstrap")
	}
	lab.AwaitLog("SB waits: no member answers, and 192.0.2.2 has the snapshot")
	trio[1].Run("ovndb-ocf", "raft", "recover", "--snapshot", "latest", "--yes")
	lab.AwaitCluster(trio...)
	lab.AwaitPorts(raftSize + 10)
	check()
}

func TestSplitOfStockOvnCtlIsDiagnosedAndRepaired(t *testing.T) {
	lab := bareNodes(t, pcs.Options{})
	trio, first := lab.Nodes, lab.Nodes[0]
	for _, node := range trio {
		node.RunStockMembers(first)
	}
	ids := populateRaft(lab, trio)
	awaitRaftStatus(lab, first, `\nhealthy`)

	t.Log("the bootstrap node is replaced, and keeps its files under unusual names")
	first.Replace()
	first.RunStockMembersWith(first, "--db-X-file="+pcs.DBDir+"/X.db")
	require.NotEqual(t, ids, lab.AwaitCluster(first))
	first.Run("ovn-nbctl", "ls-add", "written-to-the-stray")

	out, err := trio[1].Try("ovndb-ocf", "raft", "status", "--json")
	require.Error(t, err)
	const problem = `"code": "split",\s+"message": "the stray cluster \w+ on 192.0.2.1 .*",\s+` +
		`"command": "ovndb-ocf raft repair --db nb",\s+"where": "192.0.2.1"`
	assert.Regexp(t, problem, out)
	out, err = trio[1].Try("ovndb-ocf", "raft", "repair", "--yes")
	require.Error(t, err)
	assert.Contains(t, out, "nothing to repair on this node")

	out, err = first.TryWith(strings.NewReader("no\n"), "ovndb-ocf", "raft", "repair", "--peers", "n1, n2, n3")
	require.Error(t, err)
	assert.Contains(t, out, "- Logical_Switch written-to-the-stray")
	typeSection(t, first, "raft.md", "A cluster is split")

	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	lab.AwaitPorts(raftSize)
	rows, err := first.Read(pcs.NB, "Logical_Switch_Port")
	require.NoError(t, err)
	assert.Equal(t, raftSize, rows)
	assert.Contains(t, first.Run("sh", "-c", "cat "+pcs.DBDir+"/nb.db.aside-*"), "written-to-the-stray")

	t.Log("a member rejoins by hand, and its dead member is never kicked")
	trio[2].Replace()
	trio[2].RunStockMembers(first)
	lab.AwaitClusterOf(4, trio...)
	runAdvice(t, lab, first, "ghost", "raft", "status")
	runAdvice(t, lab, first, "ghost", "raft", "status")
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
}

func TestKickedDamagedAndInterruptedMembersJoinAgain(t *testing.T) {
	lab, trio, ids := raftCloud(t, pcs.Options{})
	node, check := trio[0], watchForEmpty(t, lab)

	t.Log("it leaves while it runs, and stays out until it is started anew")
	node.Run("ovs-appctl", "-t", "/run/ovn/ovnnb_db.ctl", "cluster/leave", pcs.NB)
	lab.AwaitLog("NB: it has left its cluster, and stays out")
	awaitRaftStatus(lab, trio[1], `192.0.2.1 +left`)
	node.StopMembers()
	node.RunMembers("")
	assert.Equal(t, ids, lab.AwaitCluster(trio...))

	t.Log("its file is damaged")
	node.StopMembers()
	node.Damage(pcs.SBFile)
	node.RunMembers("--bootstrap")
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	assert.Contains(t, node.Run("ls", pcs.DBDir), "ovnsb_db.db.aside-")

	t.Log("it was removed while it was down")
	node.StopMembers()
	lab.AwaitClusterOf(3, trio[1:]...)
	trio[1].Run("ovndb-ocf", "raft", "remove", "--db", "nb", "n1", "--yes")
	node.RunMembers("")
	lab.AwaitLog("NB joins afresh: its server was removed")
	assert.Equal(t, ids, lab.AwaitCluster(trio...))

	t.Log("its join cannot complete, and it restarts with no peer in reach")
	node.Replace()
	node.Run("nft", "add table inet raft; add chain inet raft in { type filter hook input priority 0; }; "+
		"add rule inet raft in tcp sport { 6643, 6644 } drop; add rule inet raft in tcp dport { 6643, 6644 } drop")
	node.RunMembers("--bootstrap")
	lab.AwaitLog("NB is not ready")
	lab.AwaitLog("SB is not ready")
	node.PowerOff()
	node.PowerOn()
	node.Isolate()
	node.RunMembers("--bootstrap")
	lab.Await("not-ready", func() error {
		return expect(`(?s)not-ready: 192.0.2.1 is joining.*not-ready: 192.0.2.1 is joining`)(node.Try("ovndb-ocf", "raft", "status"))
	})
	node.Reconnect()
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	lab.AwaitPorts(raftSize)
	check()
}
