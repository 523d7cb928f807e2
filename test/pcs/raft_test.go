package pcs_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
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
	trio[0].RunMembers("--bootstrap" + steady)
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
	lab.AwaitNorthds(trio...)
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
		others := slices.Concat(nodes[:i], nodes[i+1:])
		victim.PowerOff()
		lab.AwaitClusterOf(len(nodes), others...)
		grow(lab, ports, others...)
		victim.PowerOn()
		victim.RunMembers(flags)
		victim.RunNorthd()
		lab.AwaitCluster(nodes...)
		lab.AwaitNorthds(victim)
	}
}

func TestReplacedControllerRejoinsAndNeverCreatesAnother(t *testing.T) {
	lab, trio, ids := raftCloud(t, pcs.Options{})
	check, ports := watchForEmpty(t, lab), raftSize

	for _, node := range trio {
		t.Logf("%s is replaced, and starts with --bootstrap", node)
		node.Replace()
		node.RunMembers("--bootstrap")
		node.RunNorthd()

		assert.Equal(t, ids, lab.AwaitCluster(trio...))
		lab.AwaitPorts(ports)
		lab.AwaitNorthds(node)
	}
	assertSurvivesEachLoss(lab, &ports, "--bootstrap", trio...)

	check()
	awaitRaftStatus(lab, trio[0], `\nhealthy`)
	assert.Contains(t, trio[0].Run("ovndb-ocf", "events"), "removing the dead member")
}

func TestRaftOverTLSAndIPv6(t *testing.T) {
	lab, trio, ids := raftCloud(t, pcs.Options{TLS: true, IPv6: true})

	trio[0].Replace()
	trio[0].RunMembers("--bootstrap")

	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	grow(lab, new(raftSize))
	awaitRaftStatus(lab, trio[1], `(?s)fd00::1 +follower.*\nhealthy`)
}

func TestWipedNodeWaitsForItsPeers(t *testing.T) {
	lab, trio, ids := raftCloud(t, pcs.Options{})
	wiped, check := trio[0], watchForEmpty(t, lab)

	t.Log("cut off, and with the zero-byte file that a killed create-cluster leaves")
	wiped.Replace()
	wiped.Isolate()
	wiped.WriteFile(pcs.NBFile, nil, 0o640)
	wiped.Spawn("ovndb-ocf raft run --db nb --peers n1,n2,n3 --bootstrap")
	wiped.Spawn("ovndb-ocf raft run --db sb --peers n1,n2,n3")
	lab.AwaitLog("NB waits: no answer from 192.0.2.2, 192.0.2.3")
	lab.AwaitLog("SB waits: no answer from 192.0.2.2, 192.0.2.3")
	assert.Empty(t, wiped.Pids("ovsdb-server"))
	wiped.Reconnect()
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	assert.Contains(t, wiped.Run("ls", pcs.DBDir), "ovnnb_db.db.aside-")

	t.Log("with its peers down, a snapshot keeps even --bootstrap from creating a cluster")
	wiped.StopMembers()
	wiped.Remove(pcs.NBFile, pcs.SBFile)
	for _, node := range trio[1:] {
		node.StopMembers()
	}
	wiped.RunMembers("--bootstrap")
	lab.AwaitLog("NB waits: no member answers, and 192.0.2.1 has the snapshot")
	for _, node := range trio[1:] {
		node.RunMembers("")
	}
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	lab.AwaitPorts(raftSize)
	check()
}

func TestBlankNodesFormExactlyOneCluster(t *testing.T) {
	lab := bareNodes(t, pcs.Options{})
	for round := range 50 {
		random := rand.New(rand.NewPCG(uint64(round), 0))
		// Nobody bootstraps, one node does, or all do.
		for i, number := range random.Perm(3) {
			flags := "--election-timer 5000"
			if round%3 == 2 || round%3 == 1 && number == round%2 {
				flags += " --bootstrap"
			}
			if i > 0 && round%2 == 0 {
				time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
			}
			lab.Nodes[number].RunMembers(flags)
		}

		lab.AwaitCluster(lab.Nodes...)
		require.Equal(t, 2*(round+1), strings.Count(lab.AgentLog(), "creating a cluster"), "round %d", round)
		for _, node := range lab.Nodes {
			node.PowerOff()
		}
		for _, node := range lab.Nodes {
			node.Replace()
		}
	}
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
