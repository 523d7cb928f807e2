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

func awaitRaftStatus(lab *pcs.Lab, node *pcs.Node, pattern string) {
	lab.Await("raft status", func() error { return expect(pattern)(node.Try("ovndb-ocf", "raft", "status")) })
}

// rewriteLog changes a text in each record of a file, and gives the record its new checksum.
func rewriteLog(log, from, to string) string {
	return regexp.MustCompile(`OVSDB CLUSTER \d+ \w+\n.*\n`).ReplaceAllStringFunc(log, func(record string) string {
		body := strings.ReplaceAll(strings.Split(record, "\n")[1], from, to)
		return strings.Replace(testenv.Record(body), "JSON", "CLUSTER", 1)
	})
}

func TestMemberWithADamagedFileOrOtherRowsIsNamedAndMended(t *testing.T) {
	lab, trio, ids := raftCloud(t, pcs.Options{})
	node := trio[2]

	t.Log("the file is damaged under the running server")
	node.Run("sh", "-c", "printf X | dd of="+pcs.NBFile+" bs=1 seek=2000 conv=notrunc status=none")
	if out, err := node.Try("ovndb-ocf", "raft", "status"); err == nil {
		assert.Contains(t, lab.AgentLog(), "the file of NB was damaged", out)
	} else {
		assert.Contains(t, out, "\ndamaged: on 192.0.2.3")
	}
	lab.AwaitLog("the file of NB was damaged")
	node.Run("ovndb-ocf", "inspect", pcs.NBFile)
	assert.Contains(t, node.Run("ls", pcs.DBDir), "ovnnb_db.db.damaged-")

	t.Log("its rows differ from its peers' at the same index")
	lab.Transact(pcs.NB, ovsdb.Insert("Address_Set", "s", ovsdb.Columns{"name": "the_truth"}))
	grow(lab, new(raftSize))
	node.StopMembers()
	node.WriteFile(pcs.NBFile, []byte(rewriteLog(string(node.ReadFile(pcs.NBFile)), "the_truth", "an_error")), 0o640)
	node.RunMembers("")
	awaitRaftStatus(lab, trio[0], `\ndiverged: on 192.0.2.3`)
	lab.AwaitLog("NB joins afresh: the rows differ")
	assert.Equal(t, ids, lab.AwaitCluster(trio...))
	awaitRaftStatus(lab, trio[0], `\nhealthy`)
	assert.Equal(t, "the_truth\n", node.Run("ovn-nbctl", "--no-leader-only", "--bare", "--columns=name", "list", "Address_Set"))
}

func TestJoinThatCannotSucceedStartsAfreshOrSaysWhy(t *testing.T) {
	lab := bareNodes(t, pcs.Options{TLS: true})
	lab.TLS = false
	trio, node := lab.Nodes, lab.Nodes[2]
	for _, node := range trio {
		node.RunMembers(steady)
	}
	ids := populateRaft(lab, trio)

	t.Log("NB's join names a cluster that is gone, and SB's an address that is")
	node.Replace()
	node.Run("ovsdb-tool", "--cid="+ovsdb.UUID{1}.String(), "join-cluster", pcs.NBFile, pcs.NB, "tcp:192.0.2.3:6643", "tcp:192.0.2.1:6643")
	node.Run("ovsdb-tool", "--cid="+ids[1], "join-cluster", pcs.SBFile, pcs.SB, "tcp:192.0.2.3:6644", "tcp:192.0.2.77:6644")
	node.RunMembers("")
	assert.Equal(t, ids, lab.AwaitCluster(trio...))

	for flags, why := range map[string]string{
		pcs.TLSFlags:       "has no TLS and this node has",
		"--raft-port 7000": "the Raft port 7000 of 192.0.2.[12] does not answer",
	} {
		node.Replace()
		node.Spawn("ovndb-ocf raft run --db nb --peers n1,n2,n3 " + flags)
		lab.Await("the cause", func() error { return expect(why)(lab.AgentLog(), nil) })
		awaitRaftStatus(lab, node, why)
	}
}

func TestInterruptedConversionIsReportedAndRetried(t *testing.T) {
	lab, trio, _ := raftCloud(t, pcs.Options{})
	node := trio[1]
	newer, err := testenv.DeriveSchema(testenv.NBSchema, "98.0.0", testenv.AddColumn)
	require.NoError(t, err)
	node.StopMembers()
	node.WriteFile(testenv.NBSchema, []byte(newer), 0o644)
	node.WriteFile("/usr/local/bin/ovsdb-client", []byte("#!/bin/sh\nkill -KILL $$\n"), 0o755)
	node.RunMembers("")
	awaitRaftStatus(lab, trio[0], `\nschema: on 192.0.2.2, schema 98.0.0 is installed, and [\d.]+ is served`)
	node.Run("rm", "/usr/local/bin/ovsdb-client")
	lab.AwaitLog("NB is upgraded")
	awaitRaftStatus(lab, node, `(?s)98.0.0.*\nhealthy`)
}

func TestRecoveryAfterAFullDiskKeepsWhatTheServerHolds(t *testing.T) {
	lab := bareNodes(t, pcs.Options{})
	trio, survivor := lab.Nodes, lab.Nodes[2]
	survivor.Run("mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", pcs.DBDir)
	for _, node := range trio {
		node.RunMembers("--election-timer 3000")
	}
	lab.AwaitCluster(trio...)
	lab.AddPorts(100)
	_, _ = survivor.Try("dd", "if=/dev/zero", "of="+pcs.DBDir+"/filler", "bs=4k") // it ends when the disk is full
	lab.AddPorts(1000)
	awaitRaftStatus(lab, survivor, `\ndisk-full: on 192.0.2.3`)
	lab.Await("the ports in its memory", func() error {
		ports, err := survivor.Ports()
		return expect("^1100$")(fmt.Sprint(len(ports)), err)
	})
	trio[0].PowerOff()
	trio[1].PowerOff()
	survivor.Run("sh", "-c", "rm "+pcs.DBDir+"/filler && ovndb-ocf raft recover --force --yes")
	lab.AwaitCluster(survivor)
	ports, err := survivor.Ports()
	require.NoError(t, err)
	assert.Len(t, ports, 1100)
	assert.Contains(t, survivor.Run("ovs-appctl", "-t", "/run/ovn/ovnnb_db.ctl", "cluster/status", pcs.NB), "Election timer: 3000")
}
