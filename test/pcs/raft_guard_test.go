package pcs_test

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// plainTrio returns three members with one switch, and no northd.
func plainTrio(t *testing.T, options pcs.Options) (lab *pcs.Lab, trio []*pcs.Node, ids [2]string) {
	lab = bareNodes(t, options)
	trio = lab.Nodes[:3]
	for _, node := range trio {
		node.RunMembers(steady)
	}
	ids = lab.AwaitCluster(trio...)
	awaitRaftStatus(lab, trio[0], `\nhealthy`)
	addSwitches(lab, trio[0], "first")
	awaitSwitches(lab, 1, trio...)
	return lab, trio, ids
}

// addSwitches makes one transaction of each, through a node's socket.
func addSwitches(lab *pcs.Lab, node *pcs.Node, names ...string) {
	for _, name := range names {
		addThrough(lab, node, "ls-add", name)
	}
}

// addThrough repeats an ovn-nbctl command that adds a row until the cluster takes it.
func addThrough(lab *pcs.Lab, node *pcs.Node, command, name string) {
	lab.Await(command+" "+name, func() error {
		_, err := node.Try("ovn-nbctl", "--timeout=10", "--no-leader-only", "--may-exist", command, name)
		return err
	})
}

// awaitSwitches waits until network clients find as many on each of some nodes.
func awaitSwitches(lab *pcs.Lab, count int, nodes ...*pcs.Node) {
	for _, node := range nodes {
		lab.Await(fmt.Sprintf("%d switches on %s", count, node), func() error {
			rows, err := node.Read(pcs.NB, "Logical_Switch")
			return expect(fmt.Sprintf("^%d <nil>$", count))(fmt.Sprint(rows, err), nil)
		})
	}
}

// awaitLoss waits until a node names a loss of some rows that a keeper has, and returns the list of them.
func awaitLoss(lab *pcs.Lab, node, keeper *pcs.Node, rows string) string {
	pattern := `\nlost-writes: acknowledged writes to ` + rows + ` were lost; ` + keeper.String() + ` keeps them in (\S+),`
	awaitRaftStatus(lab, node, pattern)
	out, _ := node.Try("ovndb-ocf", "raft", "status") // it fails because of the loss
	return string(keeper.ReadFile(regexp.MustCompile(pattern).FindStringSubmatch(out)[1] + "/lost-rows.json"))
}

// awaitCompared waits until no node holds a copy that it has yet to compare with the cluster, but for its present file.
func awaitCompared(lab *pcs.Lab, nodes ...*pcs.Node) {
	for _, node := range nodes {
		lab.Await("no unchecked copy on "+node.String(), func() error {
			_, err := node.Try("sh", "-c", `test "$(ls "$0".unchecked-*)" = "$(find "$0".unchecked-*-whole-* -samefile "$0")"`, pcs.NBFile)
			return err
		})
	}
}

func TestMemberReportsWhatItsRolledBackPeersLost(t *testing.T) {
	for name, leads := range map[string]bool{"the member with the old file leads": true, "it follows": false} {
		t.Run(name, func(t *testing.T) { rollBackOneFile(t, leads) })
	}
}

func rollBackOneFile(t *testing.T, rolledBackLeads bool) {
	lab, trio, ids := plainTrio(t, pcs.Options{})
	keeper, rolledBack, absent := trio[0], trio[1], trio[2]

	t.Log("a member that was only away has lost nothing, although its last rows are gone")
	addSwitches(lab, keeper, "short-lived")
	awaitSwitches(lab, 2, trio...)
	absent.PowerOff()
	addSwitches(lab, keeper, "doomed")
	keeper.Run("ovn-nbctl", "--no-leader-only", "ls-del", "short-lived")
	keeper.Run("ovndb-ocf", "raft", "compact", "--db", "nb")
	absent.PowerOn()
	absent.RunMembers("")
	awaitSwitches(lab, 2, trio...)
	awaitCompared(lab, trio...)
	awaitRaftStatus(lab, absent, `\nhealthy`)

	t.Log("two members go on from before the last writes, and compact")
	image := rolledBack.ReadFile(pcs.NBFile)
	// Of those two, only one that has this router can be elected.
	if rolledBackLeads {
		absent.PowerOff()
		addThrough(lab, keeper, "lr-add", "last")
		image = rolledBack.ReadFile(pcs.NBFile)
	} else {
		addThrough(lab, keeper, "lr-add", "last")
		absent.Run("ovn-nbctl", "--timeout=30", "--no-leader-only", "wait-until", "Logical_Router", "last")
		absent.PowerOff()
	}
	addSwitches(lab, keeper, "lost-1", "lost-2")
	keeper.Run("ovn-nbctl", "--no-leader-only", "ls-del", "doomed")
	keeper.PowerOff()
	rolledBack.PowerOff()
	rolledBack.PowerOn()
	rolledBack.WriteFile(pcs.NBFile, image, 0o640)
	absent.PowerOn()
	for _, node := range trio[1:] {
		node.RunMembers("")
	}
	addSwitches(lab, absent, "later-1", "later-2", "later-3")
	awaitSwitches(lab, 5, trio[1:]...)
	awaitCompared(lab, trio[1:]...)
	absent.Run("ovndb-ocf", "raft", "compact", "--db", "nb")
	keeper.PowerOn()
	keeper.RunMembers("")

	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	awaitSwitches(lab, 5, trio...)
	assert.Regexp(t, `(?s)doomed`, awaitLoss(lab, keeper, keeper, "3 rows"))
	assert.Contains(t, awaitLoss(lab, absent, keeper, "3 rows"), "lost-2")
	out, err := absent.Try("ovndb-ocf", "status")
	require.Error(t, err)
	assert.Contains(t, out, "acknowledged writes to 3 rows were lost")

	t.Log("any node dismisses it; the member that was rolled back may have kept the same writes")
	lab.Await("the last loss to be dismissed", func() error {
		out, err := absent.Try("ovndb-ocf", "raft", "status")
		for _, match := range regexp.MustCompile(`--loss (\w+)`).FindAllStringSubmatch(out, -1) {
			absent.Run("ovndb-ocf", "accept", "--yes", "--loss", match[1])
		}
		return err
	})
	awaitRaftStatus(lab, keeper, `\nhealthy`)
}

func TestOldMembersJoinTheClusterThatReplacedTheirs(t *testing.T) {
	lab, trio, ids := plainTrio(t, pcs.Options{})
	survivor, old := trio[0], trio[1:]
	for _, node := range old {
		node.PowerOff()
	}
	awaitRaftStatus(lab, survivor, `(?s)no-quorum.*no-quorum`)
	survivor.Run("ovndb-ocf", "raft", "recover", "--yes")
	addSwitches(lab, survivor, "new-1", "new-2")

	t.Log("they boot while they cannot see it, and take a write")
	survivor.Isolate()
	for _, node := range old {
		node.PowerOn()
		node.RunMembers("")
	}
	awaitSwitches(lab, 1, old...)
	addSwitches(lab, old[0], "through-the-old")
	awaitSwitches(lab, 2, old...)
	old[1].PowerOff()

	t.Log("one sees it while it runs, and the other at its start")
	survivor.Reconnect()
	awaitSwitches(lab, 3, old[0])
	old[1].PowerOn()
	old[1].RunMembers("")
	assert.NotEqual(t, ids, lab.AwaitCluster(trio...))
	awaitSwitches(lab, 3, trio...)
	for _, node := range old {
		assert.Contains(t, awaitLoss(lab, survivor, node, "1 row"), "through-the-old")
	}
	awaitCompared(lab, trio...)
	assert.NotContains(t, survivor.Run("ovndb-ocf", "events"), "were lost")
}

func TestRecoverAtNewAddressesRefusesAStaleCopy(t *testing.T) {
	lab, trio, _ := plainTrio(t, pcs.Options{Size: 6})
	moved := lab.Nodes[3:]
	trio[2].PowerOff()
	addSwitches(lab, trio[0], "late-1", "late-2")
	awaitSwitches(lab, 3, trio[:2]...)
	trio[2].PowerOn()
	for i, node := range trio {
		moved[i].Run("mkdir", "-p", pcs.DBDir)
		for _, path := range []string{pcs.NBFile, pcs.SBFile} {
			moved[i].WriteFile(path, node.ReadFile(path), 0o640)
		}
	}
	for i, node := range trio {
		node.PowerOff()
		moved[i].RunMembers("--peers n4,n5,n6")
	}
	awaitRaftStatus(lab, moved[2], `(?s)^NB.*(192.0.2.[456] +waiting.*){3}\nSB.*(192.0.2.[456] +waiting.*){3}`)

	out, err := moved[2].Try("ovndb-ocf", "raft", "recover", "--db", "nb", "--yes")
	require.Error(t, err)
	newest := regexp.MustCompile(`192.0.2.[45] has a newer copy`).FindString(out)
	require.NotEmpty(t, newest, out)
	recovered := slices.ContainsFunc(moved[:2], func(node *pcs.Node) bool {
		_, err := node.Try("ovndb-ocf", "raft", "recover", "--db", "nb", "--yes")
		return err == nil
	})

	require.True(t, recovered)
	awaitSwitches(lab, 3, moved...)
	awaitCompared(lab, moved...)
	assert.NotContains(t, lab.AgentLog(), "were lost")
}

func TestWipedBootstrapNodeKeepsItsOwnClusterFromClients(t *testing.T) {
	lab, trio, ids := plainTrio(t, pcs.Options{})
	first := trio[0]

	t.Log("a write through the socket of its provisional cluster")
	for _, node := range trio[1:] {
		node.PowerOff()
	}
	first.Replace()
	first.RunMembers("--bootstrap --bootstrap-wait 0s")
	lab.AwaitCluster(first)
	first.Run("ovn-nbctl", "set-connection", "ptcp:6641")
	addSwitches(lab, first, "local")
	provisional := first.ReadFile(pcs.NBFile)
	for _, node := range trio[1:] {
		node.PowerOn()
		node.RunMembers("")
	}
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	assert.Contains(t, awaitLoss(lab, trio[1], first, "1 row"), `"local"`)

	t.Log("an operator puts that cluster's file back, while the node is cut off")
	first.StopMembers()
	first.WriteFile(pcs.NBFile, provisional, 0o640)
	first.Isolate()
	first.RunMembers("")
	awaitRaftStatus(lab, first, `192.0.2.1 has the snapshot \S+ of cluster`)
	_, err := first.Read(pcs.NB, "Logical_Switch")
	require.Error(t, err)
	first.Reconnect()
	assert.Equal(t, ids, lab.AwaitCluster(trio...))

	t.Log("a file that ovn-ctl would have made")
	first.Replace()
	first.Run("mkdir", "-p", pcs.DBDir)
	first.Run("ovsdb-tool", "create-cluster", pcs.NBFile, "/usr/share/ovn/ovn-nb.ovsschema", "tcp:192.0.2.1:6643")
	first.RunMembers("")
	awaitRaftStatus(lab, trio[1], `\nclosed: 192.0.2.1 takes no clients: cluster \w+ on 192.0.2.2, 192.0.2.3 .* is the cloud's`)
	_, err = first.Read(pcs.NB, "Logical_Switch")
	require.Error(t, err)
	first.Run("ovndb-ocf", "raft", "repair", "--db", "nb", "--yes")
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	awaitSwitches(lab, 1, first)
}

func TestNewSBBesideAFullNBIsFilledBeforeItOpens(t *testing.T) {
	lab := bareNodes(t, pcs.Options{TLS: true})
	run := func(db string) {
		for _, node := range lab.Nodes {
			node.Spawn(fmt.Sprintf("ovndb-ocf raft run --db %s --peers n1,n2,n3 %s %s", db, pcs.TLSFlags, steady))
		}
	}
	run("nb")
	addSwitches(lab, lab.Nodes[0], "a", "b")
	awaitSwitches(lab, 2, lab.Nodes...)
	check := watchForEmpty(t, lab)

	run("sb")

	for _, node := range lab.Nodes {
		lab.Await("the datapaths on "+node.String(), func() error {
			return expect("^2 <nil>$")(fmt.Sprint(node.Read(pcs.SB, "Datapath_Binding")), nil)
		})
		lab.Await("the end of its northd", func() error { return expect(`^\[\]$`)(fmt.Sprint(node.Pids("ovn-northd")), nil) })
	}
	check()
	lab.Transact(pcs.NB, ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{}))
	awaitRaftStatus(lab, lab.Nodes[0], `\nhealthy`)
}

func TestMemberOutlivesStopNorthdAndTakesOptionsOfANewerOvnCtl(t *testing.T) {
	lab := bareNodes(t, pcs.Options{Size: 1})
	node := lab.Nodes[0]
	for _, db := range []string{"nb", "sb"} {
		node.Spawn(fmt.Sprintf("ovndb-ocf raft run --peers n1 run_%s_ovsdb --ovn-%[1]s-db-ssl-server-name=db.example.org "+
			"--ovn-%[1]s-db-ssl-ciphersuites=TLS_AES_256_GCM_SHA384 --ovnbr-db-ssl-key=/none", db))
	}
	ids := lab.AwaitCluster(node)
	addSwitches(lab, node, "before")
	node.RunNorthd()
	lab.Await("a datapath", func() error { return expect("^1 <nil>$")(fmt.Sprint(node.Read(pcs.SB, "Datapath_Binding")), nil) })
	servers := node.Pids("ovsdb-server")

	t.Log("Debian's ExecStop for northd")
	node.Run(pcs.Ctl, "stop_northd", "--no-monitor")

	node.AwaitExit(servers...)
	assert.Equal(t, ids, lab.AwaitCluster(node))
	awaitSwitches(lab, 1, node)

	t.Log("what ovn-ctl does to a server that is back before it looks again")
	servers = node.Pids("ovsdb-server")
	node.Signal("TERM", servers...)

	node.AwaitExit(servers...)
	assert.Equal(t, ids, lab.AwaitCluster(node))
	awaitSwitches(lab, 1, node)
}

func TestStandaloneCopyThatJoinsLateReportsNoLoss(t *testing.T) {
	lab := bareNodes(t, pcs.Options{})
	trio, late := lab.Nodes, lab.Nodes[2]
	for _, node := range trio {
		node.Run("mkdir", "-p", pcs.DBDir)
		testenv.Cloud(t, node.Path(pcs.DBDir), 1, 5)
		node.Run("ovsdb-tool", "compact", pcs.NBFile)
	}
	standalone := late.ReadFile(pcs.NBFile)
	for _, node := range trio {
		node.RunMembers(steady)
	}
	lab.AwaitCluster(trio...)
	late.StopMembers()
	lab.Await("a write after any election", func() error {
		_, err := trio[0].Try("ovn-nbctl", "--timeout=10", "--no-leader-only", "--if-exists", "ls-del", "s5")
		return err
	})
	awaitSwitches(lab, 4, trio[:2]...)

	late.Remove(pcs.NBFile)
	late.WriteFile(pcs.NBFile, standalone, 0o640)
	late.RunMembers("")

	awaitSwitches(lab, 4, late)
	awaitCompared(lab, trio...)
	assert.NotContains(t, lab.AgentLog(), "were lost")
}
