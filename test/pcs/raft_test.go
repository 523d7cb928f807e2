package pcs_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

const (
	raftSize = 300
	// steady keeps a busy machine from calling elections.
	steady = " --election-timer 2000"
)

func bareNodes(t *testing.T, options pcs.Options) *pcs.Lab {
	t.Helper()
	options.Raft, options.Bare = true, true
	return pcs.New(t, prepare(t, options))
}

// raftCloud returns three members with raftSize ports, the first of which has bootstrapped alone.
func raftCloud(t *testing.T, options pcs.Options) (lab *pcs.Lab, trio []*pcs.Node, ids [2]string) {
	t.Helper()
	lab = bareNodes(t, options)
	trio = lab.Nodes[:3]
	trio[0].RunMembers("--bootstrap --bootstrap-wait 0s" + steady)
	lab.AwaitCluster(trio[0])
	for _, node := range trio[1:] {
		node.RunMembers("")
	}
	return lab, trio, populateRaft(lab, trio)
}

func populateRaft(lab *pcs.Lab, trio []*pcs.Node) [2]string {
	ids := lab.AwaitCluster(trio...)
	for _, node := range trio {
		node.RunNorthd()
	}
	lab.AddPorts(raftSize)
	lab.AwaitPorts(raftSize, trio...)
	return ids
}

func watchForEmpty(t *testing.T, lab *pcs.Lab) (check func()) {
	stop := lab.WatchForEmpty()
	return func() {
		t.Helper()
		answers, empty := stop()
		assert.Positive(t, answers)
		assert.Zero(t, empty, "reads of an empty database")
	}
}

// assertSurvivesEachLoss cuts the power of one node after another, and writes meanwhile.
func assertSurvivesEachLoss(lab *pcs.Lab, ports *int, flags string, nodes ...*pcs.Node) {
	for i, victim := range nodes {
		others := append(append([]*pcs.Node(nil), nodes[:i]...), nodes[i+1:]...)
		victim.PowerOff()
		lab.AwaitClusterOf(len(nodes), others...)
		grow(lab, ports, others...)
		victim.PowerOn()
		victim.RunMembers(flags)
		victim.RunNorthd()
		lab.AwaitCluster(nodes...)
	}
}

func TestReplacedControllerRejoinsAndNeverFoundsAnother(t *testing.T) {
	lab, trio, ids := raftCloud(t, pcs.Options{})
	check, ports := watchForEmpty(t, lab), raftSize

	for _, node := range trio {
		t.Logf("%s is replaced, and starts with --bootstrap", node)
		node.Replace()
		node.RunMembers("--bootstrap --bootstrap-wait 0s")
		node.RunNorthd()

		assert.Equal(t, ids, lab.AwaitCluster(trio...))
		lab.AwaitPorts(ports)
	}
	assertSurvivesEachLoss(lab, &ports, "--bootstrap", trio...)

	check()
	assert.Contains(t, trio[0].Run("ovndb-ocf", "raft", "status"), "healthy")
	assert.Contains(t, trio[0].Run("ovndb-ocf", "events"), "removing the ghost")
}

func TestRaftOverTLSAndIPv6(t *testing.T) {
	lab, trio, ids := raftCloud(t, pcs.Options{TLS: true, IPv6: true})

	trio[0].Replace()
	trio[0].RunMembers("--bootstrap --bootstrap-wait 0s")

	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	grow(lab, new(raftSize))
	assert.Regexp(t, `fd00::1 +follower`, trio[1].Run("ovndb-ocf", "raft", "status"))
}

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
	newcomer.Run("ovndb-ocf", "raft", "remove", dead.IP().String(), "--yes")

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
	assert.Contains(t, now[0].Run("ovndb-ocf", "raft", "status"), "warning: 192.0.2.4 is among the peers")
}

func TestWipedNodeWaitsForItsPeers(t *testing.T) {
	lab, trio, ids := raftCloud(t, pcs.Options{})
	wiped, check := trio[0], watchForEmpty(t, lab)

	t.Log("cut off, and with the zero-byte file that a killed create-cluster leaves")
	wiped.Replace()
	wiped.Isolate()
	wiped.WriteFile(pcs.NBFile, nil, 0o640)
	wiped.Spawn("ovndb-ocf raft run --db nb --peers n1,n2,n3 --bootstrap --bootstrap-wait 0s")
	wiped.Spawn("ovndb-ocf raft run --db sb --peers n1,n2,n3")
	lab.AwaitLog("NB waits: no answer from 192.0.2.2, 192.0.2.3")
	lab.AwaitLog("SB waits: no answer from 192.0.2.2, 192.0.2.3")
	assert.Empty(t, wiped.Pids("ovsdb-server"))
	wiped.Reconnect()
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	assert.Contains(t, wiped.Run("ls", pcs.DBDir), "ovnnb_db.db.aside-")

	t.Log("with its peers down, a snapshot keeps even --bootstrap from founding")
	wiped.StopMembers()
	wiped.Remove(pcs.NBFile, pcs.SBFile)
	for _, node := range trio[1:] {
		node.StopMembers()
	}
	wiped.RunMembers("--bootstrap --bootstrap-wait 0s")
	lab.AwaitLog("NB waits: no member answers, and 192.0.2.1 has the snapshot")
	for _, node := range trio[1:] {
		node.RunMembers("")
	}
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	lab.AwaitPorts(raftSize)
	check()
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
		node.RunMembers("--bootstrap --bootstrap-wait 0s")
	}
	runAdvice(t, lab, survivor, "no-quorum", "raft", "status")
	runAdvice(t, lab, survivor, "no-quorum", "raft", "status")
	refounded := lab.AwaitCluster(trio...)
	assert.NotEqual(t, ids[0], refounded[0])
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

func TestBlankNodesFormExactlyOneCluster(t *testing.T) {
	lab := bareNodes(t, pcs.Options{})
	for round := range 50 {
		random := rand.New(rand.NewPCG(uint64(round), 0))
		// Nobody bootstraps, one node does, or all do, and none gives silent peers a moment.
		for i, number := range random.Perm(3) {
			flags := "--bootstrap-wait 0s --election-timer 5000"
			if round%3 == 2 || round%3 == 1 && number == round%2 {
				flags += " --bootstrap"
			}
			if i > 0 && round%2 == 0 {
				time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
			}
			lab.Nodes[number].RunMembers(flags)
		}

		lab.AwaitCluster(lab.Nodes...)
		require.Equal(t, 2*(round+1), strings.Count(lab.AgentLog(), "founding a cluster"), "round %d", round)
		for _, node := range lab.Nodes {
			node.PowerOff()
		}
		for _, node := range lab.Nodes {
			node.Replace()
		}
	}
}

func TestSplitOfStockOvnCtlIsDiagnosedAndRepaired(t *testing.T) {
	lab := bareNodes(t, pcs.Options{})
	trio, founder := lab.Nodes, lab.Nodes[0]
	for _, node := range trio {
		node.RunStockMembers(founder)
	}
	ids := populateRaft(lab, trio)
	assert.Contains(t, founder.Run("ovndb-ocf", "raft", "status"), "healthy")

	founder.Replace()
	founder.RunStockMembers(founder)
	require.NotEqual(t, ids, lab.AwaitCluster(founder))
	founder.Run("ovn-nbctl", "ls-add", "written-to-the-stray")

	out, err := trio[1].Try("ovndb-ocf", "raft", "status", "--json")
	require.Error(t, err)
	assert.Regexp(t, `"code": "split",\s+"message": "the stray cluster \w+ on 192.0.2.1 .*",\s+"command": "ovndb-ocf raft repair --db nb",\s+"where": "192.0.2.1"`, out)
	out, err = trio[1].Try("ovndb-ocf", "raft", "repair", "--yes")
	require.Error(t, err)
	assert.Contains(t, out, "nothing to repair on this node")

	repair := []string{"ovndb-ocf", "raft", "repair", "--peers", "n1, n2, n3"}
	out, err = founder.TryWith(strings.NewReader("no\n"), repair...)
	require.Error(t, err)
	assert.Contains(t, out, "- Logical_Switch written-to-the-stray")
	_, err = founder.TryWith(strings.NewReader("yes\n"), repair...)
	require.NoError(t, err)

	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	lab.AwaitPorts(raftSize)
	rows, err := founder.Read(pcs.NB, "Logical_Switch_Port")
	require.NoError(t, err)
	assert.Equal(t, raftSize, rows)
	assert.Contains(t, founder.Run("sh", "-c", "cat "+pcs.NBFile+".aside-*"), "written-to-the-stray")

	t.Log("a member rejoins by hand, and its ghost is never kicked")
	trio[2].Replace()
	trio[2].RunStockMembers(founder)
	lab.AwaitClusterOf(4, trio...)
	runAdvice(t, lab, founder, "ghost", "raft", "status")
	runAdvice(t, lab, founder, "ghost", "raft", "status")
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
}

func TestKickedDamagedAndInterruptedMembersJoinAgain(t *testing.T) {
	lab, trio, ids := raftCloud(t, pcs.Options{})
	node, check := trio[0], watchForEmpty(t, lab)

	t.Log("it leaves while it runs")
	node.Run("ovs-appctl", "-t", "/run/ovn/ovnnb_db.ctl", "cluster/leave", pcs.NB)
	lab.AwaitLog("NB: this server is no longer a member")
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
	runAdvice(t, lab, node, "cut-off", "raft", "status")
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
	node.RunMembers("--bootstrap --bootstrap-wait 0s")
	lab.Await("not-ready", func() error {
		return expect(`(?s)not-ready: 192.0.2.1 is joining.*not-ready: 192.0.2.1 is joining`)(node.Try("ovndb-ocf", "raft", "status"))
	})
	node.Reconnect()
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	lab.AwaitPorts(raftSize)
	check()
}

func TestNewerSchemaOnFollowersUpgradesOnce(t *testing.T) {
	lab, trio, _ := raftCloud(t, pcs.Options{})
	install := func(node *pcs.Node, version string, change func(testenv.Schema)) {
		text, err := testenv.DeriveSchema(testenv.NBSchema, version, change)
		require.NoError(t, err)
		node.WriteFile(testenv.NBSchema, []byte(text), 0o644)
	}
	for _, node := range trio[1:] {
		node.StopMembers()
		install(node, "98.0.0", testenv.AddColumn)
	}
	for _, node := range trio[1:] {
		node.RunMembers("")
	}

	lab.AwaitLog("NB is upgraded from schema")
	lab.AwaitCluster(trio...)
	lab.Transact(pcs.NB, ovsdb.Select("Connection", "novelty"))
	grow(lab, new(raftSize))

	t.Log("a schema that would drop the ports' addresses is refused")
	trio[0].StopMembers()
	install(trio[0], "99.0.0", func(s testenv.Schema) { delete(s.Columns("Logical_Switch_Port"), "addresses") })
	trio[0].RunMembers("")
	lab.AwaitLog("NB is not upgraded to schema 99.0.0: Logical_Switch_Port.addresses")
	assert.Equal(t, 1, strings.Count(lab.AgentLog(), "NB is upgraded"))
	assert.Regexp(t, `(?s)schema +98.0.0\nformat +clustered.* 310 Logical_Switch_Port`, trio[0].Run("ovndb-ocf", "inspect", pcs.NBFile))
	assert.Contains(t, trio[0].Run("ovndb-ocf", "check", "--nb", pcs.NBFile, "--sb", pcs.SBFile), "promote: 4 switches")
}

func TestMoveFromActiveBackupFoundsFromTheBestCopy(t *testing.T) {
	lab := bareNodes(t, pcs.Options{})
	// The first node has more rows, and the last one the later stamp.
	for i, node := range lab.Nodes {
		nb, _ := testenv.Cloud(t, node.Path(pcs.DBDir), 1, 12-i)
		testenv.Run(t, "ovsdb-tool", "transact", nb, fmt.Sprintf(
			`["OVN_Northbound",{"op":"update","table":"NB_Global","where":[],"row":{"external_ids":["map",[["ovndb-ocf:stamp","%d.1"]]]}}]`, i+1))
	}

	lab.Nodes[0].RunMembers("--bootstrap --bootstrap-wait 0s")
	lab.AwaitLog("NB waits: 192.0.2.2, 192.0.2.3 may hold a better standalone copy")
	for _, node := range lab.Nodes[1:] {
		node.RunMembers(steady)
	}

	lab.AwaitCluster(lab.Nodes...)
	lab.AwaitPorts(10)
	assert.Contains(t, lab.Nodes[0].Run("sh", "-c", "ovndb-ocf inspect "+pcs.NBFile+".aside-*"), "12 Logical_Switch\n")
}

func TestOSP17NeedsOneChangedLine(t *testing.T) {
	lab := bareNodes(t, pcs.Options{})
	trio, founder := lab.Nodes, lab.Nodes[0]
	start := func(node *pcs.Node) {
		file := "# Ansible managed\n"
		for _, db := range []string{"nb", "sb"} {
			options := fmt.Sprintf("--db-X-create-insecure-remote=no --db-X-cluster-local-proto=tcp --db-X-cluster-local-addr=%v --db-X-addr=%[1]v", node.IP())
			if node == founder {
				options += " --db-X-election-timer=3000"
			} else {
				options += fmt.Sprint(" --db-X-cluster-remote-proto=tcp --db-X-cluster-remote-addr=", founder.IP())
			}
			file += fmt.Sprintf("OVN_%s_DB_OPTS=\"%s\"\n", strings.ToUpper(db), strings.ReplaceAll(options, "X", db))
		}
		file += fmt.Sprintf("OVN_NORTHD_OPTS=\"--ovnnb-db=%s --ovnsb-db=%s\"\n", lab.Remotes(pcs.NBPort, trio...), lab.Remotes(pcs.SBPort, trio...))
		node.WriteFile("/etc/sysconfig/ovn_cluster", []byte(file), 0o644)
		node.WriteFile("/usr/local/bin/start-db-server", []byte("#!/bin/sh\n. /etc/sysconfig/ovn_cluster\n"+
			"case $1 in nb) options=$OVN_NB_DB_OPTS ;; sb) options=$OVN_SB_DB_OPTS ;; esac\n"+
			"exec ovndb-ocf raft run --no-monitor $options run_$1_ovsdb\n"), 0o755)
		node.Spawn("start-db-server nb")
		node.Spawn("start-db-server sb")
	}

	t.Log("the founder starts before its peers, and then gets its Connection rows")
	start(founder)
	lab.AwaitCluster(founder)
	founder.Run("ovn-nbctl", "set-connection", "ptcp:6641:0.0.0.0")
	founder.Run("ovn-sbctl", "set-connection", "read-only", "ptcp:6642:0.0.0.0")
	for _, node := range trio[1:] {
		start(node)
	}
	ids := lab.AwaitCluster(trio...)
	assert.Contains(t, founder.Run("ovs-appctl", "-t", "/run/ovn/ovnsb_db.ctl", "cluster/status", pcs.SB), "Election timer: 3000")
	lab.AddPorts(10)

	t.Log("a row that covers no member's address still leaves them able to answer their peers")
	founder.Run("ovn-nbctl", "--no-leader-only", "set-connection", "ptcp:6641:127.0.0.1")
	lab.AwaitLog("NB: no Connection row listens on tcp:192.0.2.2:6641")
	founder.Replace()
	start(founder)

	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	for _, node := range trio {
		lab.Await("the Connection row to govern the only listener", func() error {
			return expect("read only mode")(node.Try("ovsdb-client", "transact", lab.Remotes(pcs.SBPort, node), `["OVN_Southbound",{"op":"insert","table":"DNS","row":{}}]`))
		})
		assert.NotContains(t, node.Run("ovs-appctl", "-t", "/run/ovn/ovnsb_db.ctl", "ovsdb-server/list-remotes"), "ptcp")
	}
}

func TestModeRaftSurvivesANodeReplacement(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})

	t.Log("from active/backup to Raft, with an empty first node")
	lab.Disable()
	lab.Pcs("resource delete vip")
	lab.Pcs("resource delete %s", pcs.Resource)
	lab.Others(master)[0].Wipe()
	// So a loaded Pacemaker behaves, and so it starts a bundle's replicas.
	lab.Pcs("property set batch-limit=1")
	lab.Raft = true
	lab.Deploy()
	ids := lab.AwaitCluster(lab.Nodes...)
	ports := cloudSize
	grow(lab, &ports)
	lab.Await("the witness", func() error { return expect(ids[0])(master.Try("crm_attribute", "-n", "ovndb-witness", "-G")) })

	check, replaced := watchForEmpty(t, lab), lab.Nodes[0]
	replaced.PowerOff()
	replaced.Wipe()
	lab.Await("fencing", func() error { return expect(replaced.Name)(fmt.Sprint(lab.Fenced()), nil) })
	lab.Boot(replaced)
	assert.Equal(t, ids, lab.AwaitCluster(lab.Nodes...))
	grow(lab, &ports)
	check()
	assert.Contains(t, replaced.Run("ovndb-ocf", "status"), "healthy")

	t.Log("a member of another cluster never serves, and is not healthy")
	lab.Standby(replaced)
	replaced.Remove(pcs.NBFile)
	replaced.Run("ovsdb-tool", "create-cluster", pcs.NBFile, testenv.NBSchema, fmt.Sprintf("tcp:%v:6643", replaced.IP()))
	lab.Unstandby(replaced)
	lab.Await("a failed monitor", func() error {
		return expect("NB is waiting: its file is of cluster")(fmt.Sprint(lab.Status().Failures), nil)
	})
	replaced.Run("ovndb-ocf", "raft", "repair", "--yes")
	assert.Equal(t, ids, lab.AwaitCluster(lab.Nodes...))
	lab.AwaitPorts(ports)
}
