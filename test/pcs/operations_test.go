package pcs_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// These scenarios hold the guard to its other promise: it never cries wolf.

func selectAll(table string) ovsdb.Operation { return ovsdb.Select(table, "_uuid") }

func TestDailyOperationsAreNotRefused(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})
	writer := lab.StartWriter()
	writer.SetPause(200 * time.Millisecond)

	t.Log("move")
	target := lab.Others(master)[0]
	lab.Pcs("resource move-with-constraint %s %s --promoted", lab.Parent(), target)
	master = lab.AwaitMaster(target)
	lab.Pcs("resource clear %s", lab.Parent())
	writer.AwaitWrites()

	t.Log("ban")
	lab.Pcs("resource ban %s %s", lab.Parent(), master)
	master = lab.AwaitMaster(lab.Others(master)...)
	lab.Pcs("resource clear %s", lab.Parent())
	writer.AwaitWrites()

	t.Log("standby")
	lab.Standby(master)
	lab.AwaitMaster(lab.Others(master)...)
	lab.Unstandby(master)
	writer.AwaitWrites()

	t.Log("disable and enable")
	lab.Disable()
	lab.Enable()
	master = lab.AwaitMaster()
	writer.AwaitWrites()

	t.Log("maintenance mode, and a refresh that probes again")
	servers := master.Pids("ovsdb-server")
	lab.Pcs("property set maintenance-mode=true")
	writer.AwaitWrites()
	lab.Pcs("property set maintenance-mode=false")
	lab.Pcs("resource refresh %s", lab.Parent())
	lab.AwaitMaster(master)
	writer.AwaitWrites()
	assert.Equal(t, servers, master.Pids("ovsdb-server"))

	assert.Empty(t, writer.Lost())
	assertUneventful(t, lab)
}

func TestRollingRebootIsNotRefused(t *testing.T) {
	lab, _ := cloud(t, pcs.Options{})
	ports := cloudSize

	for _, node := range lab.Nodes {
		node.Shutdown()
		lab.AwaitMaster(lab.Others(node)...)
		grow(lab, &ports, lab.Others(node)...)
		lab.Boot(node)
		lab.AwaitPorts(ports)
	}
	assertUneventful(t, lab)
}

func TestClusterOfOneNode(t *testing.T) {
	lab, only := cloud(t, pcs.Options{Size: 1})
	ports := cloudSize

	lab.Disable()
	lab.Enable()
	lab.AwaitMaster(only)
	grow(lab, &ports)

	only.PowerOff()
	lab.Boot(only)
	lab.AwaitMaster(only)
	grow(lab, &ports)
	assertUneventful(t, lab)
}

func TestClusterOfTwoNodes(t *testing.T) {
	lab, a := cloud(t, pcs.Options{Size: 2})
	b, ports := lab.Others(a)[0], cloudSize

	a.PowerOff()
	lab.AwaitMaster(b)
	grow(lab, &ports, b)
	lab.Boot(a)
	lab.AwaitPorts(ports)

	t.Log("stop A, write on B, stop B, start only A")
	lab.Standby(a)
	grow(lab, &ports, b)
	lab.Standby(b)
	lab.Unstandby(a)
	lab.AwaitHeldBack("(behind)", a)

	lab.Unstandby(b)
	lab.AwaitMaster(b)
	lab.AwaitPorts(ports)
	assert.Empty(t, lab.Status().Failures)
}

func TestCloudWithNoNetworksIsNotRefused(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{}))
	restart := func() {
		lab.Disable()
		lab.Enable()
		lab.Move(lab.Others(lab.AwaitMaster())[0])
	}

	t.Log("a first deployment, with no networks yet")
	lab.Deploy()
	lab.AwaitMaster()
	restart()

	t.Log("none any more")
	lab.AddPorts(cloudSize)
	lab.AwaitPorts(cloudSize)
	lab.Move(lab.Others(lab.AwaitMaster())[0])
	lab.Transact(pcs.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	lab.AwaitPorts(0)
	master := lab.AwaitMaster()
	master.PowerOff()
	lab.AwaitMaster(lab.Others(master)...)
	lab.Boot(master)
	restart()
	lab.AwaitPorts(0)
	assert.Empty(t, lab.Status().Failures)
}

func TestFollowerThatTrailsACrashedMasterIsPromoted(t *testing.T) {
	t.Parallel()
	for name, noFencing := range map[string]bool{"with fencing": false, "without": true} {
		t.Run(name, func(t *testing.T) {
			lab, master := cloud(t, pcs.Options{NoFencing: noFencing, Parameters: []string{"peer_wait=1h"}})
			followers := lab.Others(master)
			// With monitors paused, the master cannot notice in the moment that it has left.
			lab.Pcs("property set maintenance-mode=true")
			lab.AwaitMaster(master)
			for _, follower := range followers {
				follower.CutReplication()
			}
			lab.AddPorts(1)

			master.PowerOff()
			for _, follower := range followers {
				follower.MendReplication()
			}
			lab.Pcs("property set maintenance-mode=false")

			lab.AwaitMaster(followers...)
			lab.AwaitPorts(cloudSize, followers...)
			assert.Contains(t, lab.AgentLog(), "possible loss")

			t.Log("the old master saves the write that only it has before it follows")
			lab.Boot(master)
			lab.AwaitPorts(cloudSize)
			assert.Regexp(t, fmt.Sprintf(`%s: INFO: saved the copy \(stamp 1\.\d+, %d ports\)`, master, cloudSize+1), lab.AgentLog())
			assert.Empty(t, lab.Status().Failures)
		})
	}
}

func TestWhatOperatorsAndClientsDoBehindTheAgentsBackIsNotRefused(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})
	ports := cloudSize
	const socket = "unix:/run/ovn/ovnnb_db.sock"
	oldCIB := lab.Run("cibadmin", "-Q", "-o", "crm_config")
	crash := func() {
		master.PowerOff()
		survivor := lab.AwaitMaster(lab.Others(master)...)
		lab.Boot(master)
		master = survivor
		grow(lab, &ports)
	}
	restart := func() {
		lab.Disable()
		lab.Enable()
		master = lab.AwaitMaster()
		grow(lab, &ports)
	}

	t.Log("a client overwrites the stamp, and the master dies before it can notice")
	restart()
	master.Run("ovn-nbctl", "clear", "NB_Global", ".", "external_ids")
	crash()

	t.Log("the CIB is restored from a backup while the resource is stopped")
	lab.Disable()
	_, err := master.TryWith(strings.NewReader(oldCIB), "cibadmin", "--replace", "-o", "crm_config", "--xml-pipe")
	require.NoError(t, err)
	restart()

	t.Log("ovsdb-client restore, then a clean restart")
	restore := func() {
		master.Run("sh", "-c", `ovsdb-client backup $0 >/run/nb.backup && ovsdb-client restore $0 </run/nb.backup`, socket)
		lab.AwaitPorts(ports)
	}
	restore()
	restart()

	t.Log("ovsdb-client restore, then a crash")
	restore()
	crash()
	assert.Empty(t, lab.Status().Failures)
}

func TestHealthyMonitorsAreSilentAndAnIdleClusterWritesNothing(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})
	follower := lab.Others(master)[0]
	monitor := func(node *pcs.Node, role string) string {
		out, _ := node.Try("sh", "-c", `env "$@" `+pcs.AgentPath+` monitor 2>&1; echo $?`, "-",
			"OCF_ROOT=/usr/lib/ocf", "OCF_RESOURCE_INSTANCE="+pcs.Resource, "OCF_RESKEY_master_ip="+lab.MasterIP().String(),
			"OCF_RESKEY_manage_northd=yes", "OCF_RESKEY_CRM_meta_interval=10000", "OCF_RESKEY_CRM_meta_role="+role)
		return out
	}
	epoch := func() string { return strings.SplitN(lab.Run("cibadmin", "-Q", "--no-children"), "num_updates", 2)[0] }
	lab.AwaitIdle("the followers to settle", func(status pcs.Status) error {
		for _, node := range lab.Nodes {
			if shown := status.Attributes[node.Name]["ovndb-status"]; shown != "" {
				return fmt.Errorf("%s shows %q", node, shown)
			}
		}
		return nil
	})
	monitor(master, "Promoted")
	nb, cib := master.ReadFile(pcs.NBFile), epoch()

	for range 5 {
		assert.Equal(t, "8\n", monitor(master, "Promoted"))
		assert.Equal(t, "0\n", monitor(follower, "Unpromoted"))
	}

	gained, isKept := strings.CutPrefix(string(master.ReadFile(pcs.NBFile)), string(nb))
	require.True(t, isKept, "NB's file begins as it did")
	assert.Empty(t, gained, "what NB's file has gained")
	assert.Equal(t, cib, epoch())
	assert.NotContains(t, follower.Run("ss", "-Hltn"), ":664", "only the master listens")
}
