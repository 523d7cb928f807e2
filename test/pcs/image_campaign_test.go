//go:build campaign

package pcs_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// local is the name that TripleO moves from image to image on each node.
const local = pcs.Image("localhost/ovn:pcmklatest")

func tagLocally(lab *pcs.Lab) {
	for _, node := range lab.Nodes {
		node.Tag(pcs.Image1, local)
	}
}

func TestRetagWithTheDatabasesOnTheHostLosesNothing(t *testing.T) {
	lab, master := bundledCloud(t, pcs.Bundle{Image: pcs.ShellImage, OnHost: true})
	writer := slowWriter(lab)

	t.Log("preflight works under the shell agent, and says what it cannot see")
	follower := lab.Others(master)[0]
	out := follower.Run("ovndb-ocf", "preflight", "--image", string(pcs.Image1))
	assert.Regexp(t, `ok +storage +/var/lib/ovn is mapped to the host and holds the data`, out)
	assert.Regexp(t, `ok +followers +`+follower.Name, out)
	assert.Regexp(t, `unchecked +followers +n\d runs the shell agent`, out)

	t.Log("from the shell agent to ours, to an image that moved the directory, and back")
	for _, image := range []pcs.Image{pcs.Image1, pcs.MovedImage, pcs.Image2} {
		lab.Retag(image)
		master = lab.AwaitMaster()
		writer.AwaitWrites()
	}
	assertNothingLost(t, lab, writer)
	assert.Contains(t, lab.AgentLog(), "using those in /var/lib/ovn")
	assert.Empty(t, lab.Status().Attributes[master.Name]["ovndb-warning"])

	t.Log("a snapshot that is restored from the host brings back every row UUID")
	before, err := master.Ports()
	require.NoError(t, err)
	master.Run("ovndb-ocf", "snapshot", "take")
	lab.Transact(pcs.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	lab.AwaitPorts(0)
	master.Run("ovndb-ocf", "snapshot", "restore", manualSnapshot(t, master), "--yes")
	lab.AwaitPorts(len(before))
	after, err := master.Ports()
	require.NoError(t, err)
	assert.Equal(t, before, after)
	assertUneventful(t, lab)
}

func TestImageWhoseSchemaTheDataViolatesNeverServes(t *testing.T) {
	lab, master := bundledCloud(t, pcs.Bundle{Image: local, OnHost: true}, tagLocally)
	writer := slowWriter(lab)

	t.Log("preflight refuses it, and so does update-image")
	out, err := master.Try("ovndb-ocf", "update-image", string(pcs.ViolatedImage), "--yes")
	require.Error(t, err)
	assert.Regexp(t, `FAILED +schema +NB cannot go from schema .* have the same type\n +-> change or delete`, out)

	t.Log("forced on the master alone, another node serves")
	master.Tag(pcs.ViolatedImage, local)
	lab.Disable()
	lab.Enable()
	lab.AwaitImage(pcs.ViolatedImage, master)
	lab.AwaitMaster(lab.Others(master)...)
	writer.AwaitWrites()

	t.Log("forced on all, nobody is promoted and the files keep their schema")
	lab.Retag(pcs.ViolatedImage)
	lab.AwaitHeldBack("(schema)", lab.Nodes...)
	for _, node := range lab.Nodes {
		assert.Regexp(t, `schema +7\.`, node.Run("ovndb-ocf", "inspect", pcs.NBFile))
	}
	lab.Retag(pcs.Image1)
	master = lab.AwaitMaster()
	writer.AwaitWrites()

	t.Log("forced through update-image, the old image comes back by itself")
	out, err = master.Try("ovndb-ocf", "update-image", string(pcs.ViolatedImage), "--yes", "--force")
	require.Error(t, err)
	assert.Contains(t, out, "the cluster is back on "+string(pcs.Image1))
	assertNothingLost(t, lab, writer)
}

func TestNodeByNodeUpgradeAndItsRollbackNeverStopReplication(t *testing.T) {
	lab, _ := bundledCloud(t, pcs.Bundle{Image: local, OnHost: true}, tagLocally)
	writer := slowWriter(lab)
	update := func(node *pcs.Node, image pcs.Image) {
		t.Logf("%s takes %s", node, image)
		lab.Pcs("resource ban %s %s", lab.Parent(), node)
		lab.AwaitStopped(node)
		node.Tag(image, local)
		lab.Pcs("resource clear %s", lab.Parent())
		lab.AwaitImage(image, node)
		writer.AwaitOn(lab.Nodes...)
	}
	a, b, c := lab.Nodes[0], lab.Nodes[1], lab.Nodes[2]

	update(a, pcs.NewerImage)
	lab.Move(a)
	lab.Transact(pcs.NB, ovsdb.Update("Connection", ovsdb.Where{{"inactivity_probe", "==", 180000}}, ovsdb.Columns{"novelty": "kept"}))
	writer.AwaitOn(lab.Nodes...)
	update(b, pcs.NewerImage)
	update(c, pcs.NewerImage)
	for _, node := range lab.Nodes {
		update(node, pcs.Image1)
	}

	assertNothingLost(t, lab, writer)
	for _, node := range lab.Nodes {
		values, err := node.Rows(pcs.NB, "Connection", "novelty")
		require.NoError(t, err)
		assert.Contains(t, fmt.Sprint(values), "kept", "a value in the new column, on %s", node)
	}
	assert.Contains(t, lab.Status().Attributes[lab.AwaitMaster().Name]["ovndb-warning"], "newer than the installed")
	assert.NotContains(t, lab.AgentLog(), "a server is active although")
	assertUneventful(t, lab)
}

func TestUpdateImageCarriesTheShellAgentsDataOffTheContainersLayer(t *testing.T) {
	lab, master := bundledCloud(t, pcs.Bundle{Image: pcs.ShellImage})
	writer := slowWriter(lab)

	out, err := master.Try("ovndb-ocf", "preflight", "--image", string(pcs.ShellImage2), "--json")
	require.Error(t, err)
	assert.Regexp(t, `"name": "agent",\s+"status": "failed"`, out)
	assert.Regexp(t, `"name": "storage",\s+"status": "failed",\s+"message": "/var/lib/ovn is on the container's own layer`, out)

	out = master.Run("ovndb-ocf", "update-image", string(pcs.Image1), "--yes")

	t.Log(out)
	assert.Contains(t, out, "NB has every row and value that it had")

	t.Log("the manual's storage map ends the warning")
	lab.Retag(pcs.MovedImage)
	lab.AwaitMaster()
	steps := commandsUnder(t, "image-updates.md", "Databases on the container's layer")
	typeOn(t, steps[0], lab.Nodes...)
	typeOn(t, steps[1], master)
	awaitHealthy(lab, master, "ovndb-ocf status")
	assertNothingLost(t, lab, writer)
}
