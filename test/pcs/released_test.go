package pcs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

const (
	releasedCommit = "b5f1e5f"
	commandPath    = "/usr/local/bin/ovndb-ocf"
)

// buildReleased builds from an archive, because a shallow clone and a source tarball lack the commit.
func buildReleased(t *testing.T) pcs.Agent {
	t.Helper()
	dir := t.TempDir()
	testenv.Run(t, "tar", "-xzf", "testdata/released-"+releasedCommit+".tar.gz", "-C", dir)
	build := exec.CommandContext(t.Context(), "scripts/build", releasedCommit, "ovndb-ocf")
	build.Dir = dir
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return pcs.Agent(filepath.Join(dir, "ovndb-ocf"))
}

// installPackage does what the package of a release does.
func installPackage(t *testing.T, node *pcs.Node, release pcs.Agent) {
	t.Helper()
	node.WriteFile(commandPath, []byte(testenv.ReadFile(t, string(release))), 0o755)
	node.Run("ovndb-ocf", "install", "--refresh")
}

// awaitVersion waits until a monitor of that version has run on each node, and has started its sentry.
func awaitVersion(lab *pcs.Lab, version string, nodes ...*pcs.Node) {
	for _, node := range nodes {
		lab.Await("version "+version+" on "+node.Name, func() error {
			pids := strings.Join(node.Pids("ovndb-ocf", "sentry"), ",")
			return expect(`version ` + version + `\n`)(node.Try("/proc/"+pids+"/exe", "--version"))
		})
	}
}

func TestReleasedClusterIsUpgradedNodeByNodeAndHealsFromItsOldSnapshot(t *testing.T) {
	const ports, current = 200, "lab"
	options := prepare(t, pcs.Options{})
	options.Agent = buildReleased(t)
	lab := pcs.New(t, options)
	for _, node := range lab.Nodes {
		installPackage(t, node, options.Agent)
	}
	last := lab.Populate(ports)
	first, second := lab.Others(last)[0], lab.Others(last)[1]

	t.Log("the released agent takes a snapshot as it stops")
	lab.Standby(second)
	taken, _ := filepath.Glob(second.Path(snapshotDir + "/*-stop"))
	require.Len(t, taken, 1)
	kept := t.TempDir()
	require.NoError(t, os.CopyFS(kept, os.DirFS(taken[0])))
	oldPorts, err := last.Ports()
	require.NoError(t, err)
	lab.Unstandby(second)
	writer := lab.StartWriter()
	writer.AwaitOn(lab.Nodes...)
	servers := func() (pids [][]string) {
		for _, node := range lab.Nodes {
			pids = append(pids, node.Pids("ovsdb-server"))
		}
		return pids
	}
	before := servers()

	t.Log("a switchover from the released agent to the current one")
	installPackage(t, first, lab.Ours)
	lab.Move(first)
	writer.AwaitOn(lab.Nodes...)
	awaitVersion(lab, current, first)
	awaitVersion(lab, releasedCommit, second, last)
	for _, node := range []*pcs.Node{first, last} {
		lab.Await("the status on "+node.Name, func() error { return expect(`healthy`)(node.Try("ovndb-ocf", "status")) })
	}

	t.Log("and back")
	installPackage(t, second, lab.Ours)
	lab.Move(last)
	writer.AwaitOn(lab.Nodes...)
	awaitVersion(lab, releasedCommit, last)

	t.Log("the master is upgraded while it serves")
	installPackage(t, last, lab.Ours)
	awaitVersion(lab, current, lab.Nodes...)
	writer.AwaitOn(lab.Nodes...)
	lab.AwaitMaster(last)
	assert.Empty(t, writer.Lost(), "of %d acknowledged writes", len(writer.Acks()))
	assert.Equal(t, before, servers(), "no server has restarted")
	t.Logf("%d writes were acknowledged", len(writer.Acks()))

	t.Log("all is lost but the old snapshot, which lacks writes, so an operator must accept it")
	lab.Disable()
	for _, node := range lab.Nodes {
		node.Wipe()
	}
	require.NoError(t, os.CopyFS(taken[0], os.DirFS(kept)))
	lab.Enable()
	lab.AwaitHeldBack("refused", lab.Nodes...)
	lab.AwaitPorts(ports, second)
	assert.Contains(t, second.Run("ovndb-ocf", "events"), filepath.Base(taken[0]))
	second.Run("ovndb-ocf", "accept", second.Name, "--yes")
	lab.AwaitMaster(second)
	lab.AwaitPorts(ports)
	healed, err := last.Ports()
	require.NoError(t, err)
	assert.Equal(t, oldPorts, healed)
	assertUneventful(t, lab)
}
