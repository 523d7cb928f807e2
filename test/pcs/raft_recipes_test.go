package pcs_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// runLineUnder returns the line that starts NB in one of the manual's recipes.
func runLineUnder(t *testing.T, heading string) string {
	runLine := regexp.MustCompile(`(?m)^    +(?:ExecStart=/usr/bin/)?` +
		`(.*ovndb-ocf raft run .*run_nb_ovsdb.*|ovndb-ocf raft run run_nb_ovsdb.*)$`)
	match := runLine.FindStringSubmatch(sectionOf(t, "raft.md", heading))
	require.NotNil(t, match)
	return match[1]
}

// awaitCommands types the commands of a section of the manual, each until it succeeds, and returns their output.
func awaitCommands(t *testing.T, lab *pcs.Lab, node *pcs.Node, heading string) (all string) {
	for _, command := range commandsUnder(t, "raft.md", heading) {
		lab.Await(command, func() error {
			out, err := node.Try("sh", "-c", command)
			if err == nil {
				all += out
			}
			return err
		})
	}
	return all
}

func osp17(t *testing.T) *pcs.Lab {
	lab := bareNodes(t, pcs.Options{Bundle: &pcs.Bundle{}})
	for _, node := range lab.Nodes {
		node.ConfigureOSP17(runLineUnder(t, "Run it on OSP17"))
	}
	return lab
}

// bootstrapOSP17 does what TripleO does with the first node: set-connection follows the socket at once, with no retry.
func bootstrapOSP17(t *testing.T, lab *pcs.Lab) {
	first := lab.Nodes[0]
	first.StartOSP17(pcs.Image1)
	for db, container := range map[string]string{"nb": pcs.NBContainer, "sb": pcs.SBContainer} {
		lab.Await("the socket", func() error {
			_, err := first.Try("test", "-S", pcs.OSP17Dir+"/ovn"+db+"_db.sock")
			return err
		})
		port := map[string]int{"nb": pcs.NBPort, "sb": pcs.SBPort}[db]
		first.Run("podman", "exec", container, "ovn-"+db+"ctl", "--timeout=60", "set-connection", fmt.Sprintf("ptcp:%d:0.0.0.0", port))
	}
	assertProvisional(t, lab, first)
}

func assertProvisional(t *testing.T, lab *pcs.Lab, node *pcs.Node) {
	lab.AwaitCluster(node)
	lab.Await("the word provisional", func() error {
		return expect(`(?s)\nprovisional: .*\nprovisional: `)(node.Try("ovndb-ocf", "raft", "status"))
	})
	for _, database := range []string{pcs.NB, pcs.SB} {
		_, err := node.Read(database, "Connection")
		assert.Error(t, err, "a network client reads %s", database)
	}
}

func TestOSP17DeploysReplacesItsBootstrapNodeAndUpdates(t *testing.T) {
	lab := osp17(t)
	trio, first := lab.Nodes, lab.Nodes[0]
	bootstrapOSP17(t, lab)
	for _, node := range trio[1:] {
		node.StartOSP17(pcs.Image1)
	}
	ids := lab.AwaitCluster(trio...)
	writer := lab.StartWriter()
	lab.AwaitLog("SB: cluster")
	assert.Regexp(t, `(?s)election timer 3000 ms.*healthy.*-periodic`, awaitCommands(t, lab, trio[1], "Run it on OSP17"))
	assert.Contains(t, first.Run("ovndb-ocf", "metrics"), `ovndb_raft_quorum{db="sb"} 1`)
	lab.Await("a datapath", func() error { return expect("[1-9]")(fmt.Sprint(first.Read(pcs.SB, "Datapath_Binding")), nil) })
	writer.AwaitOn(trio...)

	t.Log("the bootstrap node is replaced while its peers run")
	first.Replace()
	first.StartOSP17(pcs.Image1)
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	writer.AwaitOn(trio...)

	t.Log("and while they are down")
	check := watchForEmpty(t, lab)
	for _, node := range trio[1:] {
		node.PowerOff()
	}
	first.Replace()
	bootstrapOSP17(t, lab)
	for _, node := range trio[1:] {
		node.PowerOn()
		node.StartOSP17(pcs.Image1)
	}
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	writer.AwaitOn(trio...)
	check()

	t.Log("a repair in NB's container leaves SB's file alone")
	first.Run("podman", "exec", pcs.NBContainer, "ovndb-ocf", "raft", "repair", "--yes")
	assert.Equal(t, ids, lab.AwaitCluster(trio...))

	t.Log("an image with a newer schema, node by node")
	for _, node := range trio {
		node.StopOSP17()
		node.StartOSP17(pcs.NewerImage)
		lab.AwaitCluster(trio...)
		writer.AwaitOn(trio...)
	}
	assert.Regexp(t, `(?s)(99\.0\.0.*){6}healthy`, awaitCommands(t, lab, first, "Check a cluster"))
	assert.Equal(t, 1, strings.Count(lab.AgentLog(), "NB is upgraded"))
	assert.Empty(t, writer.Lost())
}

func TestOSP17UpgradesFromActiveBackupWithTheBootstrapNodeAlone(t *testing.T) {
	lab := osp17(t)
	for _, node := range lab.Nodes {
		testenv.Cloud(t, node.Path(pcs.OSP17Dir), 1, 30)
	}
	bootstrapOSP17(t, lab)
	assert.Contains(t, lab.Nodes[0].Run("podman", "exec", pcs.NBContainer, "ovn-nbctl", "ls-list"), "(s30)")
	ids := lab.AwaitCluster(lab.Nodes[0])
	for _, node := range lab.Nodes[1:] {
		node.StartOSP17(pcs.Image1)
	}
	writer := lab.StartWriter()
	assert.Equal(t, ids, lab.AwaitCluster(lab.Nodes...))
	writer.AwaitOn(lab.Nodes...)
	assert.Empty(t, writer.Lost())
	assert.True(t, lab.AwaitEqualCopies()["p30"])
	assert.Contains(t, awaitCommands(t, lab, lab.Nodes[2], "Check a cluster"), "healthy")
}

func TestUbuntusOptionsRunAMemberThatOvnCtlStarted(t *testing.T) {
	lab := bareNodes(t, pcs.Options{})
	trio, line := lab.Nodes, runLineUnder(t, "Run it with Ubuntu's packages")
	start := func(node *pcs.Node, line string) {
		for _, db := range []string{"nb", "sb"} {
			unit := "#!/bin/sh\n. /etc/default/ovn-central\nexec " + strings.ReplaceAll(line, "run_nb", "run_"+db) + "\n"
			node.WriteFile("/usr/local/bin/unit-"+db, []byte(unit), 0o755)
			node.Spawn("unit-" + db)
		}
	}
	for _, node := range trio {
		options := fmt.Sprintf(" \\\n  --db-X-create-insecure-remote=yes --db-X-cluster-local-addr=%v \\\n"+
			"  --ovn-northd-X-db=REMOTES", node.IP())
		if node != trio[0] {
			options += fmt.Sprint(" \\\n  --db-X-cluster-remote-addr=", trio[0].IP())
		}
		file := strings.NewReplacer("X", "nb", "REMOTES", lab.Remotes(pcs.NBPort, trio...)).Replace(options) +
			strings.NewReplacer("X", "sb", "REMOTES", lab.Remotes(pcs.SBPort, trio...)).Replace(options)
		node.WriteFile("/etc/default/ovn-central", []byte("# This is a POSIX shell fragment\nOVN_CTL_OPTS=\""+file+"\"\n"), 0o644)
		start(node, pcs.Ctl+" run_nb_ovsdb $OVN_CTL_OPTS")
	}
	ids := populateRaft(lab, trio)
	for _, node := range trio {
		pids := node.Pids("ovsdb-server")
		node.Signal("TERM", pids...)
		node.AwaitExit(pids...)
		start(node, line)
		assert.Contains(t, awaitCommands(t, lab, node, "Run it with Ubuntu's packages"), "healthy")
	}
	trio[0].Replace()
	start(trio[0], line)
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	grow(lab, new(raftSize))
}

func TestKollasOptionsKeepFilesAndSnapshotsInItsVolumes(t *testing.T) {
	lab := bareNodes(t, pcs.Options{})
	trio, line := lab.Nodes, runLineUnder(t, "Run it with kolla-ansible's options")
	start := func(node *pcs.Node) {
		own := strings.ReplaceAll(line, "addr=192.0.2.1", fmt.Sprint("addr=", node.IP()))
		if node != trio[0] {
			own += " --db-nb-cluster-remote-addr=192.0.2.1"
		}
		node.Spawn(own)
		node.Spawn(strings.ReplaceAll(own, "nb", "sb"))
	}
	for _, node := range trio {
		start(node)
	}
	ids := populateRaft(lab, trio)
	trio[0].Replace()
	start(trio[0])
	assert.Regexp(t, `(?s)NB is ready.*healthy`, awaitCommands(t, lab, trio[0], "Run it with kolla-ansible's options"))
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	lab.Transact(pcs.NB, ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{}))
	assert.Contains(t, trio[0].Run("ovndb-ocf", "snapshot", "take"), "/var/lib/openvswitch/ovn-nb/ovndb-snapshots/")
	assert.Contains(t, trio[0].Run("ovndb-ocf", "snapshot", "list"), "-manual")
}
