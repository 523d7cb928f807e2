package pcs_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func TestMoveFromActiveBackupCreatesFromTheBestCopy(t *testing.T) {
	lab := bareNodes(t, pcs.Options{})
	// The first node has more rows, and the last one the later stamp.
	for i, node := range lab.Nodes {
		nb, _ := testenv.Cloud(t, node.Path(pcs.DBDir), 1, 12-i)
		testenv.Run(t, "ovsdb-tool", "transact", nb, fmt.Sprintf(
			`["OVN_Northbound",{"op":"update","table":"NB_Global","where":[],`+
				`"row":{"external_ids":["map",[["ovndb-ocf:stamp","%d.1"]]]}}]`, i+1))
	}

	lab.Nodes[0].RunMembers("--bootstrap")
	assertProvisional(t, lab, lab.Nodes[0])
	for _, node := range lab.Nodes[1:] {
		node.RunMembers(steady)
	}

	lab.AwaitCluster(lab.Nodes...)
	lab.AwaitPorts(10)
	inspected := lab.Nodes[0].Run("sh", "-c", "for file in "+pcs.NBFile+".aside-*; do ovndb-ocf inspect $file; done")
	assert.Contains(t, inspected, "12 Logical_Switch\n")
}

func TestConnectionRowsGovernAMembersListeners(t *testing.T) {
	lab := bareNodes(t, pcs.Options{})
	trio, first := lab.Nodes, lab.Nodes[0]
	start := func(node *pcs.Node) {
		file := "# Ansible managed\n"
		for _, db := range []string{"nb", "sb"} {
			options := fmt.Sprintf("--db-X-create-insecure-remote=no --db-X-cluster-local-proto=tcp "+
				"--db-X-cluster-local-addr=%v --db-X-addr=%[1]v", node.IP())
			if node == first {
				options += " --db-X-election-timer=3000"
			} else {
				options += fmt.Sprint(" --db-X-cluster-remote-proto=tcp --db-X-cluster-remote-addr=", first.IP())
			}
			file += fmt.Sprintf("OVN_%s_DB_OPTS=\"%s\"\n", strings.ToUpper(db), strings.ReplaceAll(options, "X", db))
		}
		nb := lab.Remotes(pcs.NBPort, trio...)
		sb := lab.Remotes(pcs.SBPort, trio...)
		file += fmt.Sprintf("OVN_NORTHD_OPTS=\"--ovnnb-db=%s --ovnsb-db=%s\"\n", nb, sb)
		node.WriteFile("/etc/sysconfig/ovn_cluster", []byte(file), 0o644)
		node.WriteFile("/usr/local/bin/start-db-server", []byte("#!/bin/sh\n. /etc/sysconfig/ovn_cluster\n"+
			"case $1 in nb) options=$OVN_NB_DB_OPTS ;; sb) options=$OVN_SB_DB_OPTS ;; esac\n"+
			"exec ovndb-ocf raft run --no-monitor $options run_$1_ovsdb\n"), 0o755)
		node.Spawn("start-db-server nb")
		node.Spawn("start-db-server sb")
	}

	t.Log("the bootstrap node starts before its peers, and then gets its Connection rows")
	start(first)
	lab.AwaitCluster(first)
	first.Run("ovn-nbctl", "set-connection", "ptcp:6641:0.0.0.0")
	first.Run("ovn-sbctl", "set-connection", "read-only", "ptcp:6642:0.0.0.0")
	for _, node := range trio[1:] {
		start(node)
	}
	ids := lab.AwaitCluster(trio...)
	assert.Contains(t, first.Run("ovs-appctl", "-t", "/run/ovn/ovnsb_db.ctl", "cluster/status", pcs.SB), "Election timer: 3000")
	// With a switch and no northd that reaches NB, a new member would rightly keep its empty SB closed.
	lab.Transact(pcs.NB, ovsdb.Insert("Address_Set", "s", ovsdb.Columns{"name": "written"}))

	t.Log("a row that covers no member's address still leaves them able to answer their peers")
	first.Run("ovn-nbctl", "--no-leader-only", "set-connection", "ptcp:6641:127.0.0.1")
	lab.AwaitLog("NB: no Connection row listens on tcp:192.0.2.2:6641")
	first.Replace()
	start(first)

	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	for _, node := range trio {
		lab.Await("the Connection row to govern the only listener", func() error {
			const insert = `["OVN_Southbound",{"op":"insert","table":"DNS","row":{}}]`
			return expect("read only mode")(node.Try("ovsdb-client", "transact", lab.Remotes(pcs.SBPort, node), insert))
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
	lab.Await("health", func() error { return expect(`\nhealthy`)(replaced.Try("ovndb-ocf", "status")) })

	t.Log("a northd that is frozen or dead is restarted")
	for i, signal := range []string{"STOP", "KILL", "STOP"} {
		node := lab.Nodes[i]
		lab.Await("northd", func() error { return expect(`\d`)(fmt.Sprint(node.Pids("ovn-northd")), nil) })
		node.Signal(signal, node.Pids("ovn-northd")...)
	}
	for _, node := range lab.Nodes {
		lab.Await("a new northd", func() error {
			return expect(`active|standby`)(node.Try("ovn-appctl", "-T", "2", "-t", "ovn-northd", "status"))
		})
	}
	grow(lab, &ports)

	t.Log("a CIB that does not answer fails no start")
	last := lab.Nodes[2]
	lab.Standby(last)
	last.Run("mv", "/usr/sbin/cibadmin", "/usr/sbin/cibadmin.away")
	lab.Unstandby(last)
	lab.Await("a start that waits", func() error { return expect(`n3.*NB waits: .*cibadmin`)(lab.AgentLog(), nil) })
	last.Run("mv", "/usr/sbin/cibadmin.away", "/usr/sbin/cibadmin")
	assert.Equal(t, ids, lab.AwaitCluster(lab.Nodes...))
	assert.NotContains(t, fmt.Sprint(lab.Status().Failures), "_start_")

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

	t.Log("--keep corrects a witness that names a cluster of the past")
	lab.Pcs("property set maintenance-mode=true")
	witness := func() string {
		return strings.TrimSpace(master.Run("crm_attribute", "-n", "ovndb-witness", "-G", "-q"))
	}
	master.Run("crm_attribute", "-n", "ovndb-witness", "-v", strings.Replace(witness(), ids[0], ovsdb.UUID{1}.String(), 1))
	master.Run("ovndb-ocf", "raft", "repair", "--keep", ids[0][:4], "--yes")
	assert.Contains(t, witness(), ids[0])
}

func TestMonitorLetsANodeInWhosePeersHaveJustAnswered(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Raft: true}))
	lab.Deploy()
	ids := lab.AwaitCluster(lab.Nodes...)
	lab.Pcs("property set maintenance-mode=true")
	node := lab.Nodes[2]
	node.Run(node.AsPacemaker(pcs.PlainWrapper, "stop")...)
	node.Wipe()
	node.CutReplication()
	node.Run(node.AsPacemaker(pcs.PlainWrapper, "start")...)
	_, err := node.ClusterStatus(pcs.NB)
	assert.Error(t, err, "it is no member yet")

	monitor, ended := node.AsPacemaker(pcs.PlainWrapper, "monitor", "interval=10000"), make(chan error, 1)
	go func() {
		_, err := node.Try(monitor...)
		ended <- err
	}()
	time.Sleep(2 * time.Second)
	node.MendReplication()

	assert.NoError(t, <-ended)
	assert.Equal(t, ids, lab.AwaitCluster(lab.Nodes...))
}

func TestModeRaftInABundle(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Raft: true, Bundle: &pcs.Bundle{Image: pcs.Image1, OnHost: true}}))
	lab.Deploy()
	ids := lab.AwaitCluster(lab.Nodes...)
	writer := lab.StartWriter()
	lab.Retag(pcs.Image2)
	assert.Equal(t, ids, lab.AwaitCluster(lab.Nodes...))
	writer.AwaitOn(lab.Nodes...)

	node := lab.Nodes[0]
	lab.Standby(node)
	node.Wipe()
	lab.Unstandby(node)
	assert.Equal(t, ids, lab.AwaitCluster(lab.Nodes...))
	lab.Await("health on the host", func() error { return expect(`\nhealthy`)(node.Try("ovndb-ocf", "status")) })
	assert.Empty(t, writer.Lost())
}
