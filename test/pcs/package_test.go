package pcs_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func TestDebAndMakeInstallEachRunAGuardedFailover(t *testing.T) {
	options := prepare(t, pcs.Options{Agent: pcs.ShellAgent, Size: 2})
	testenv.Need(t, "rpm", "dpkg", "git", "make")
	project, err := pcs.ProjectDir()
	require.NoError(t, err)
	clone := filepath.Join(testenv.Dir(t), "clone")
	testenv.Run(t, "git", "clone", "-q", "file://"+project, clone)
	testenv.Run(t, "make", "-C", clone, "dist", "VERSION=v0.0.1", "ARCHS="+runtime.GOARCH, "TOOLS="+filepath.Join(project, ".tools"))
	owned := testenv.Run(t, "dpkg-query", "-L", "ovn-central")

	rpms, _ := filepath.Glob(clone + "/dist/ovndb-ocf-0.0.1-1.*.rpm")
	require.Len(t, rpms, 1)
	contents := testenv.Run(t, "rpm", "--dbpath", t.TempDir(), "-qlvp", rpms[0])
	for _, file := range []string{
		`-rwxr-xr-x .* root .* /usr/bin/ovndb-ocf`, `/usr/share/man/man8/ovndb-ocf.8.gz`, `/usr/share/man/man7/ocf_ovn_ovndb-servers.7.gz`,
		`/usr/lib/systemd/system/ovndb-raft@.service`, `/usr/share/bash-completion/completions/ovndb-ocf`, `/usr/share/ovndb-ocf/alerts.yml`,
	} {
		assert.Regexp(t, file+"\n", contents)
	}
	assert.NotContains(t, contents, "/usr/lib/ocf")

	lab := pcs.New(t, options)
	master, ports := lab.Populate(300), 300
	guardedFailover := func() {
		lab.Await("the agent to take over", func() error { return expect("healthy")(master.Try("ovndb-ocf", "status")) })
		lab.Disable()
		master.Wipe()
		lab.Enable()
		master = lab.AwaitMaster(lab.Others(master)...)
		grow(lab, &ports)
	}

	for _, node := range lab.Nodes {
		// The node's dpkg knows of ovn-central alone, and would refuse a file of that.
		node.WriteFile("/var/lib/dpkg/status", []byte(testenv.Run(t, "dpkg-query", "-s", "ovn-central")), 0o644)
		node.WriteFile("/var/lib/dpkg/info/ovn-central.list", []byte(owned), 0o644)
		node.Run("sh", "-ec", "rm /usr/local/bin/ovndb-ocf; mkdir /var/lib/dpkg/updates; dpkg -i "+clone+"/dist/*.deb; ovndb-ocf install")
		// An upgrade of ovn-central puts the shell agent back, and fires the trigger.
		node.Install(pcs.ShellAgent)
		node.Run("sh", "-ec", "dpkg-trigger --no-await /usr/lib/ocf/resource.d/ovn; dpkg --triggers-only -a; cmp /usr/bin/ovndb-ocf "+pcs.AgentPath)
	}
	guardedFailover()

	tools := "PATH=" + os.Getenv("PATH") + " " + strings.Join(strings.Fields(testenv.Run(t, "sh", "-c", `go env | grep -E '^(GOCACHE|GOMODCACHE)='`)), " ")
	for _, node := range lab.Nodes {
		node.Run("sh", "-ec", "ovndb-ocf uninstall --yes; cmp "+string(pcs.ShellAgent)+" "+pcs.AgentPath+"; dpkg -r ovndb-ocf")
		node.Run("sh", "-c", tools+" make -C "+clone+" install VERSION=v0.0.1")
	}
	require.NoError(t, os.RemoveAll(clone))
	guardedFailover()
	assert.Contains(t, master.Run("ovndb-ocf", "--version"), "v0.0.1")
}
