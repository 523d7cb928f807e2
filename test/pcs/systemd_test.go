//go:build campaign

package pcs_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

const (
	raftUnits   = "ovndb-raft@nb ovndb-raft@sb"
	helperUnits = "ovndb-watch ovndb-backup ovndb-metrics ovndb-exporter"
	textfile    = "/var/lib/prometheus/node-exporter/ovndb.prom"
	rpmCommand  = "rpm --dbpath /var/lib/rpm "
)

var packaging sync.Mutex

// buildPackage packs the lab's two programs as "make dist" does, and returns the file.
func buildPackage(t *testing.T, lab *pcs.Lab, format string) string {
	_, err := remoteProgram()
	require.NoError(t, err)
	project, err := pcs.ProjectDir()
	require.NoError(t, err)
	dir := testenv.Dir(t)
	packaging.Lock()
	defer packaging.Unlock()
	const script = `cd "$0"; export STAGE=$1/stage ARCH=$3 VERSION=0.0.1
		nfpm=$(make -s --eval 'which: ; @echo $(NFPM)' which); make -s "$nfpm"
		scripts/stage "$2" "$2" "$STAGE" /usr
		"$nfpm" package --config packaging/nfpm.yaml --target "$1/ovndb-ocf.$4"`
	testenv.Run(t, "sh", "-ec", script, project, dir, string(lab.Ours), runtime.GOARCH, format)
	return filepath.Join(dir, "ovndb-ocf."+format)
}

// systemdLab boots nodes that have the package in place of the lab's own copy of the program.
// It returns the commands that install the package again and remove it.
func systemdLab(t *testing.T, options pcs.Options, format string) (lab *pcs.Lab, upgrade, remove string) {
	options.Systemd = true
	options = prepare(t, options)
	testenv.Need(t, "systemctl", "unshare", "dpkg", "rpm", "make")
	lab = pcs.New(t, options)
	file := buildPackage(t, lab, format)
	install, upgrade, remove := "dpkg -i "+file, "dpkg -i "+file, "dpkg -r ovndb-ocf"
	if format == "rpm" {
		install, upgrade, remove = rpmCommand+"-i "+file, rpmCommand+"--reinstall "+file, rpmCommand+"-e ovndb-ocf"
	}
	for _, node := range lab.Nodes {
		node.AwaitSystemd()
		node.Run("sh", "-ec", "mkdir -p /var/lib/dpkg/updates /var/lib/dpkg/info; touch /var/lib/dpkg/status; "+
			"rm /usr/local/bin/ovndb-ocf; "+install)
	}
	t.Cleanup(func() {
		for _, node := range lab.Nodes {
			if t.Failed() {
				journal, _ := node.Try("journalctl", "--no-pager", "-n", "60")
				t.Logf("the journal of %s:\n%s", node, journal)
			}
		}
	})
	return lab, upgrade, remove
}

func awaitOutput(lab *pcs.Lab, node *pcs.Node, command, pattern string) {
	lab.Await(command, func() error { return expect(pattern)(node.Try("sh", "-c", command)) })
}

func mainPid(node *pcs.Node, unit string) string {
	return node.Systemctl("show --value -p MainPID " + unit)
}

// crash kills each unit's main process, and waits for systemd to start another.
func crash(lab *pcs.Lab, node *pcs.Node, units string) {
	killed := map[string]string{}
	for unit := range strings.FieldsSeq(units) {
		awaitOutput(lab, node, "systemctl is-active "+unit, "^active")
		killed[unit] = mainPid(node, unit)
		node.Signal("KILL", killed[unit])
	}
	for unit, old := range killed {
		lab.Await(unit+" to start again", func() error {
			if pid := mainPid(node, unit); pid == old || pid == "0" {
				return fmt.Errorf("its process is %s", pid)
			}
			return nil
		})
	}
}

// serversOf returns the cgroup and the pid of each ovsdb-server on a node.
func serversOf(node *pcs.Node) (servers string) {
	for _, pid := range node.Pids("ovsdb-server") {
		servers += fmt.Sprintln(filepath.Base(strings.TrimSpace(node.Run("grep", "^0::", "/proc/"+pid+"/cgroup"))), pid)
	}
	return servers
}

// standInForRedHat writes units that call ovn-ctl as those of Red Hat's packages do, in place of Debian's.
func standInForRedHat(node *pcs.Node) {
	const unit = "[Service]\nType=oneshot\nRemainAfterExit=yes\nEnvironmentFile=-/etc/sysconfig/ovn-northd\n" +
		"ExecStart=" + pcs.Ctl + " \\\n    --ovn-user=nobody:nogroup start_%[1]s %[2]s\nExecStop=" + pcs.Ctl + " stop_%[1]s %[2]s\n" +
		"[Install]\nWantedBy=multi-user.target\n"
	node.Run("sh", "-c", "rm /usr/lib/systemd/system/ovn-*")
	node.WriteFile("/usr/lib/systemd/system/ovn-northd.service", fmt.Appendf(nil, unit, "northd", "$OVN_NORTHD_OPTS"), 0o644)
	node.WriteFile("/usr/lib/systemd/system/ovn-db@.service", fmt.Appendf(nil, unit, "%i_ovsdb", ""), 0o644)
	node.Systemctl("daemon-reload")
}

func TestSystemdRunsRaftMembersInPlaceOfOVNsUnits(t *testing.T) {
	t.Parallel()
	const user = " --ovn-user=nobody:nogroup"
	const debianUpgrade = "DPKG_MAINTSCRIPT_PACKAGE=ovn-central sh /etc/ovn-central.postinst configure 23.03.0"
	for name, c := range map[string]struct{ format, units, upgrade, options string }{
		"Debian":                 {"deb", "ovn-central", debianUpgrade, ""},
		"Red Hat with northd":    {"rpm", "ovn-northd", "systemctl try-restart ovn-northd", user},
		"Red Hat with each unit": {"rpm", "ovn-db@nb ovn-db@sb", "! systemctl restart ovn-db@nb && systemctl restart ovn-northd", user},
	} {
		t.Run(name, func(t *testing.T) {
			lab, upgrade, remove := systemdLab(t, pcs.Options{Raft: true, Bare: true, Size: 1}, c.format)
			node, ports := lab.Nodes[0], 0
			if c.format == "rpm" {
				standInForRedHat(node)
			} else {
				node.WriteFile("/etc/ovn-central.postinst", []byte(testenv.ReadFile(t, "/var/lib/dpkg/info/ovn-central.postinst")), 0o644)
			}
			awaitServers := func(pattern string) {
				lab.Await("the servers", func() error { return expect(pattern)(serversOf(node), nil) })
			}
			serves := func() {
				awaitServers(`^(ovndb-raft@[ns]b.service \d+\n){2}$`)
				lab.AwaitCluster(node)
				grow(lab, &ports)
			}

			t.Log("OVN's units work as ever, until ours are enabled")
			node.Systemctl("enable --now " + c.units)
			awaitServers(`^(ovn-\S+ \d+\n){2,4}$`)
			awaitOutput(lab, node, "ovn-nbctl --may-exist ls-add before && ovn-sbctl show && echo done", "done")
			theirs := serversOf(node)
			node.WriteFile("/etc/default/ovndb-raft", fmt.Appendf(nil, "OVNDB_RAFT_OPTS=\"--peers %v%s\"\n", node.IP(), c.options), 0o644)
			_, err := node.Try("systemctl", "start", "ovndb-raft@nb")
			require.ErrorContains(t, err, "Assertion failed")
			assert.Equal(t, theirs, serversOf(node))
			typeSection(t, node, "raft.md", "Run it with systemd")
			if c.format == "rpm" {
				node.Systemctl("enable --now ovn-northd")
			}
			serves()
			assert.Contains(t, node.Run("ovn-nbctl", "ls-list"), "(before)")

			t.Log("an upgrade of either package restarts no server")
			servers := serversOf(node)
			node.Run("sh", "-ec", c.upgrade)
			node.Run("sh", "-ec", upgrade)
			serves()
			assert.Equal(t, servers, serversOf(node))

			t.Log("crashes, a reboot and a power cut")
			northd := node.Pids("ovn-northd")
			crash(lab, node, raftUnits)
			serves()
			killed := node.Pids("ovsdb-server")
			node.Signal("KILL", killed...)
			node.AwaitExit(killed...)
			serves()
			assert.Equal(t, northd, node.Pids("ovn-northd"))
			node.Reboot()
			serves()
			node.PowerOff()
			lab.Boot(node)
			serves()
			awaitOutput(lab, node, "ovndb-ocf metrics", "ovndb_journal_recording 1")
			assert.Contains(t, node.Run("ovndb-ocf", "snapshot", "list"), "stop")

			t.Log("a removal stops the members, leaves their files, and frees OVN's units")
			node.Run("sh", "-ec", remove)
			assert.Empty(t, serversOf(node))
			assert.NotEmpty(t, node.ReadFile(pcs.NBFile))
			assertNoUnitIsLeft(t, node)
		})
	}
}

func assertNoUnitIsLeft(t *testing.T, node *pcs.Node) {
	t.Helper()
	assert.Empty(t, node.Systemctl("list-units --no-legend --type=service,timer --state=active,activating ovndb-*"))
	assert.Empty(t, node.Run("sh", "-c", `find /etc/systemd/system /run/systemd -path '*/generator*/ovn*' -o -lname '*/ovndb-*'`))
}

func TestSystemdRunsTheHelpersOnABundlesHost(t *testing.T) {
	options := pcs.Options{Size: 1, NoFencing: true, Bundle: &pcs.Bundle{Image: pcs.ShellImage, OnHost: true}}
	lab, upgrade, remove := systemdLab(t, options, "deb")
	node, ports := lab.Populate(boundPorts), boundPorts
	bindPorts(t, lab)
	node.WriteFile("/etc/ovndb-ocf/backup.conf", []byte("to = /var/lib/backup\n"), 0o600)
	node.Run("mkdir", "-p", "/var/lib/backup", filepath.Dir(textfile))

	t.Log("the exporter has no default address")
	node.Systemctl("start ovndb-exporter")
	awaitOutput(lab, node, "systemctl status ovndb-exporter", `(?s)Active: failed.*--listen "" is no address`)
	node.WriteFile("/etc/default/ovndb-exporter", []byte("OVNDB_EXPORTER_LISTEN=\"127.0.0.1:9641\"\r\n"), 0o644)
	node.Systemctl("enable --now ovndb-watch ovndb-backup ovndb-metrics.timer ovndb-exporter")
	const scrape = `bash -c 'exec 3<>/dev/tcp/127.0.0.1/9641; printf "GET /metrics HTTP/1.0\r\n\r\n" >&3; cat <&3'`
	work := func() {
		grow(lab, &ports)
		awaitOutput(lab, node, "ovndb-ocf backup verify", fmt.Sprintf(`(?s) %d ports.*\nok: `, ports))
		for _, command := range []string{scrape, "cat " + textfile} {
			awaitOutput(lab, node, command, `(?s)\novndb_journal_recording 1.*\novndb_master_present 1.*\novndb_unguarded 1`)
		}
		node.Run("rm", textfile)
	}
	work()

	t.Log("podman works in the sandbox of each unit that runs it")
	container := strings.TrimSpace(node.Run("podman", "ps", "-q"))
	for _, unit := range []string{"ovndb-watch", "ovndb-metrics", "ovndb-exporter"} {
		text := node.Run("sed", "/^Restart/d; s,^ExecStart=.*,Type=oneshot\\nExecStart=podman exec "+container+" true,",
			"/usr/lib/systemd/system/"+unit+".service")
		node.WriteFile("/run/systemd/system/sandbox.service", []byte(text), 0o644)
		node.Systemctl("daemon-reload")
		node.Systemctl("start sandbox")
	}

	t.Log("a hold outlasts a crash of each unit, and an upgrade")
	armBrake(t, lab)
	bindings, err := node.Rows(pcs.SB, "Port_Binding", "chassis")
	require.NoError(t, err)
	lab.Transact(pcs.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	awaitHold(lab, node)
	crash(lab, node, helperUnits)
	old := mainPid(node, "ovndb-watch")
	node.Run("sh", "-ec", upgrade)
	assert.NotEqual(t, old, mainPid(node, "ovndb-watch"))
	awaitBindings(lab, bindings, node)
	node.Run("ovndb-ocf", "undo", "--yes")
	work()

	t.Log("a reboot, and the removal of the package")
	lab.Disable()
	node.Reboot()
	lab.Enable()
	lab.AwaitMaster()
	work()
	node.Run("sh", "-ec", remove)
	assertNoUnitIsLeft(t, node)
	grow(lab, &ports)
}
