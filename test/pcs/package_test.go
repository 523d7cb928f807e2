package pcs_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func TestDebRPMAndMakeInstallEachRunAGuardedFailover(t *testing.T) {
	options := prepare(t, pcs.Options{Agent: pcs.ShellAgent, Size: 2})
	testenv.Need(t, "rpm", "dpkg", "git", "make", "systemd-analyze", "systemctl")
	project, err := pcs.ProjectDir()
	require.NoError(t, err)
	clone := filepath.Join(testenv.Dir(t), "clone")
	testenv.Run(t, "git", "clone", "-q", "file://"+project, clone)
	testenv.Run(t, "make", "-C", clone, "dist", "VERSION=v0.0.1", "ARCHS="+runtime.GOARCH, "TOOLS="+filepath.Join(project, ".tools"))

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

	debNode, rpmNode := lab.Nodes[0], lab.Nodes[1]
	// The node's dpkg knows of ovn-central alone, and would refuse a file of that.
	debNode.WriteFile("/var/lib/dpkg/status", []byte(testenv.Run(t, "dpkg-query", "-s", "ovn-central")), 0o644)
	debNode.WriteFile("/var/lib/dpkg/info/ovn-central.list", []byte(testenv.Run(t, "dpkg-query", "-L", "ovn-central")), 0o644)
	debNode.Run("mkdir", "/var/lib/dpkg/updates")
	// Debian's rpm would keep its database in the host's /root.
	const rpm = "rpm --dbpath /var/lib/rpm "
	deb, rpmFile := clone+"/dist/ovndb-ocf_0.0.1-1_*.deb", clone+"/dist/ovndb-ocf-0.0.1-1.*.rpm"
	packages := map[*pcs.Node]struct{ install, list, refresh, remove string }{
		// An upgrade of ovn-central fires the deb's trigger. The RPM has none, and switches again at its own upgrade.
		debNode: {
			"dpkg -i " + deb,
			"dpkg -L ovndb-ocf",
			"dpkg-trigger --no-await /usr/lib/ocf/resource.d/ovn; dpkg --triggers-only -a",
			"dpkg -r ovndb-ocf",
		},
		rpmNode: {
			rpm + "-i " + rpmFile,
			rpm + "-ql ovndb-ocf",
			rpm + "--reinstall " + rpmFile + "; " + rpm + "-V ovndb-ocf",
			rpm + "-e ovndb-ocf",
		},
	}
	for node, commands := range packages {
		node.Run("sh", "-ec", "rm /usr/local/bin/ovndb-ocf; "+commands.install)
		node.Run("cmp", string(pcs.ShellAgent), pcs.AgentPath)
		files := node.Run("sh", "-c", commands.list)
		for _, file := range []string{
			"man/man8/ovndb-ocf.8.gz", "man/man7/ocf_ovn_ovndb-servers.7.gz", "bash-completion/completions/ovndb-ocf",
			"ovndb-ocf/alerts.yml", "ovndb-ocf/dashboard.json", "ovndb-ocf/Containerfile",
		} {
			assert.Contains(t, files, "/usr/share/"+file+"\n")
		}
		assert.NotContains(t, files, "/usr/lib/ocf")

		node.Run("ovndb-ocf", "install")
		node.Install(pcs.ShellAgent)
		node.Run("sh", "-ec", commands.refresh+"; cmp /usr/bin/ovndb-ocf "+pcs.AgentPath)
	}
	guardedFailover()

	caches := testenv.Run(t, "sh", "-c", `go env | grep -E '^(GOCACHE|GOMODCACHE)='`)
	tools := "PATH=" + os.Getenv("PATH") + " " + strings.Join(strings.Fields(caches), " ")
	// The master goes first. A follower that meets it under the shell agent stays on master_ip for the rest of the term.
	for _, node := range []*pcs.Node{master, lab.Others(master)[0]} {
		commands := packages[node]
		assertUnitsWork(t, node, "/usr")
		node.Run("sh", "-ec", "ovndb-ocf uninstall --yes; cmp "+string(pcs.ShellAgent)+" "+pcs.AgentPath+"; "+
			commands.remove+"; test ! -e /usr/bin/ovndb-ocf")
		node.Run("sh", "-c", tools+" make -C "+clone+" install VERSION=v0.0.1")
		lab.Await("a monitor by this agent", func() error { return expect("ovndb-ocf sentry")(node.Try("pgrep", "-af", "sentry")) })
	}
	require.NoError(t, os.RemoveAll(clone))
	guardedFailover()
	assert.Contains(t, master.Run("ovndb-ocf", "--version"), "v0.0.1")
	assertUnitsWork(t, master, "/usr/local")
}

// assertUnitsWork has systemd check and enable the installed units, and runs the command of the one for metrics.
func assertUnitsWork(t *testing.T, node *pcs.Node, prefix string) {
	t.Helper()
	enabled := strings.Fields("ovndb-raft@nb.service ovndb-raft@sb.service ovndb-metrics.timer ovndb-watch.service ovndb-exporter.service")
	node.Run(append([]string{"systemd-analyze", "verify", "--man=no", "--recursive-errors=no", "ovndb-metrics.service"}, enabled...)...)
	node.Run(append([]string{"systemctl", "--root=/", "enable"}, enabled...)...)
	states := node.Run(append([]string{"systemctl", "--root=/", "is-enabled"}, enabled...)...)
	assert.Equal(t, strings.Repeat("enabled\n", len(enabled)), states)
	generated := node.Run("sh", "-ec", `mkdir -p "$1"; "$0" "$1" "$1"; cd "$1"; readlink ovn-ovsdb-server-nb.service; cat ovn-northd*/*`,
		prefix+"/lib/systemd/system-generators/ovndb-raft-generator", "/run/generated"+prefix)
	assert.Regexp(t, `(?s)^/dev/null\n.*stop_northd --ovn-manage-ovsdb=no`, generated)
	node.Run(append([]string{"systemctl", "--root=/", "disable"}, enabled...)...)

	// node_exporter's package makes this directory.
	const textfiles = "/var/lib/prometheus/node-exporter"
	node.Run("mkdir", "-p", textfiles)
	node.Remove(textfiles + "/*")
	const runUnit = `sed -n 's/^\(Environment\|ExecStart\)=//p' "$0" | sed 's/ --watch//' | sh -e`
	node.Run("sh", "-ec", runUnit, prefix+"/lib/systemd/system/ovndb-metrics.service")
	assert.Regexp(t, `(?m)^ovndb_status_level`, string(node.ReadFile(textfiles+"/ovndb.prom")))
}
