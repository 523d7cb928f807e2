package pcs_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func manualSnapshot(t *testing.T, node *pcs.Node) string {
	t.Helper()
	id := regexp.MustCompile(`\S+-manual`).FindString(node.Run("ovndb-ocf", "snapshot", "list"))
	require.NotEmpty(t, id)
	return id
}

func TestSnapshotsBringTheClusterBack(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})
	master.Run("ovndb-ocf", "snapshot", "take")
	snapshot := manualSnapshot(t, master)

	t.Log("every node loses its files after a clean stop, and needs no operator")
	lab.AddPorts(100)
	lab.Disable()
	for _, node := range lab.Nodes {
		node.Remove(pcs.NBFile, pcs.SBFile)
	}
	lab.Enable()
	lab.AwaitMaster()
	lab.AwaitPorts(cloudSize + 100)
	lab.Move(lab.Others(master)[0])

	t.Log("a follower is the wrong place for a restore, and the master is the right one")
	out, err := master.Try("ovndb-ocf", "snapshot", "restore", snapshot, "--yes")
	require.Error(t, err)
	assert.Contains(t, out, "run this on "+lab.Others(master)[0].Name)
	lab.Move(master)
	master.Run("ovndb-ocf", "snapshot", "restore", snapshot, "--yes")
	lab.AwaitPorts(cloudSize)
	assert.Regexp(t, `-restore .* 2100 `, master.Run("ovndb-ocf", "snapshot", "list"), "what it replaced")
	lab.AddPorts(10)
	lab.AwaitPorts(cloudSize + 10)
	assertUneventful(t, lab)

	t.Log("after a power cut that takes the files, a snapshot may lack writes, so an operator must accept it")
	for _, node := range lab.Nodes {
		node.PowerOff()
		node.Remove(pcs.NBFile, pcs.SBFile)
	}
	lab.Boot(lab.Nodes...)
	lab.AwaitHeldBack("refused", lab.Nodes...)
	master.Run("ovndb-ocf", "snapshot", "restore", snapshot, "--yes")
	lab.AwaitMaster(master)
	lab.AwaitPorts(cloudSize)
}
