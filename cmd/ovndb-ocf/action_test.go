package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func (l *loner) witness() guard.Witness {
	witness, err := guard.ParseWitness(l.properties["ovndb-witness"])
	require.NoError(l.t, err)
	return witness
}

func TestEveryActionIsIdempotentAndMonitorKnowsEachState(t *testing.T) {
	l := newLoner(t)
	for _, step := range []struct {
		action string
		state  int
	}{
		{"stop", 7}, {"validate-all", 7}, {"start", 0}, {"notify", 0}, {"demote", 0},
		{"promote", 8}, {"notify", 8}, {"demote", 0}, {"stop", 7},
	} {
		l.must(step.action, step.action)

		assert.Equal(t, result{code: step.state}, l.call("monitor"), "after %s", step.action)
		assert.Equal(t, step.state, l.call("status").code, "after %s", step.action)
	}
	assert.Equal(t, 7, l.call("promote").code)
	assert.Equal(t, 3, l.call("migrate_to").code)
}

func TestBadConfigurationIsNamedAndNeverFailsStop(t *testing.T) {
	for parameter, want := range map[string]struct {
		code   int
		reason string
	}{
		"manage_northd=perhaps":  {6, `manage_northd="perhaps"`},
		"master_ip=":             {6, "master_ip is required"},
		"CRM_meta_clone_max=3":   {6, "notify=true"},
		"ovn_ctl=/nonexistent":   {5, "/nonexistent"},
		"nb_master_protocol=ssl": {5, "ovn_nb_db_privkey"},
	} {
		t.Run(parameter, func(t *testing.T) {
			l := newLoner(t, "ovn_nb_db_privkey=/nonexistent")
			l.must("start")
			server := l.server("nb")
			l.set(parameter)

			for _, action := range []string{"validate-all", "start"} {
				got := l.call(action)
				assert.Equal(t, want.code, got.code, action)
				assert.Regexp(t, "^ocf-exit-reason:.*"+want.reason, got.stderr, action)
			}
			assert.Equal(t, 0, l.monitor("Slave").code, "a running replica is not failed for it")
			l.must("stop")
			assert.False(t, server.IsAlive())
			assert.Equal(t, 7, l.call("monitor").code, "a probe")
		})
	}
}

func TestPidFileNeverDecidesAndAStrangerIsNeverSignalled(t *testing.T) {
	l := newLoner(t, "manage_northd=yes")
	stranger := exec.CommandContext(t.Context(), "sleep", "600")
	require.NoError(t, stranger.Start())
	go stranger.Wait() //nolint:errcheck // it is killed when the test ends
	forge := func(contents string) {
		for _, name := range []string{"ovnnb_db.pid", "ovnsb_db.pid", "ovn-northd.pid"} {
			os.Remove(l.path(name))
			testenv.WriteFile(t, l.path(name), contents)
		}
	}

	for _, contents := range []string{"", strconv.Itoa(stranger.Process.Pid) + "\n"} {
		forge(contents)
		assert.Equal(t, 7, l.call("monitor").code)
		l.must("stop")

		forge(contents)
		l.must("start")
		server := l.server("nb")
		forge(contents)
		assert.Equal(t, 0, l.call("monitor").code)
		l.must("stop")
		assert.False(t, server.IsAlive())
	}
	assert.True(t, process.Identify(stranger.Process.Pid).IsAlive())
}

func TestPromoteOnActiveServersStillRunsTheGuard(t *testing.T) {
	activate := func(l *loner) {
		l.must("start")
		l.control("nb", "ovsdb-server/disconnect-active-ovsdb-server")
		l.control("sb", "ovsdb-server/disconnect-active-ovsdb-server")
	}
	l := newLoner(t)
	testenv.Cloud(t, l.dir, 1, 10)
	activate(l)

	l.must("promote")
	assert.Equal(t, 10, l.witness().Counts.Ports)
	assert.EqualValues(t, l.witness().Master, l.properties["OVN_REPL_INFO"])

	l.must("stop")
	testenv.Cloud(t, l.dir, 2, 10)
	activate(l)
	got := l.call("promote")
	assert.Equal(t, 1, got.code)
	assert.Contains(t, got.stderr, "(foreign)")
	assert.Equal(t, "-INFINITY", l.attributes["master-db"])
	assert.Contains(t, l.control("nb", "ovsdb-server/sync-status"), "backup")

	t.Log("the demote that follows a refusal seals nothing and raises no score")
	before := l.witness()
	l.must("demote")
	assert.Equal(t, before, l.witness())
	assert.Equal(t, "-INFINITY", l.attributes["master-db"])
}

func TestClientCanWriteTheMomentPromoteReturnsAndNotAfterDemote(t *testing.T) {
	l := newLoner(t)
	l.must("start")
	_, err := l.transact("nb")
	require.ErrorIs(t, err, syscall.ECONNREFUSED, "only a promoted node listens")

	for i := range 5 {
		write := func(db string) error {
			_, err := l.transact(db, ovsdb.Insert("Address_Set", "a", ovsdb.Columns{"name": time.Now().String()}))
			return err
		}
		l.must("promote")
		require.NoError(t, write("nb"), i)
		require.NoError(t, write("sb"), i)
		assert.NoFileExists(t, l.path("ovn/ovnnb-active.conf"))
		l.must("demote")
		require.Error(t, write("nb"), i)
		require.Error(t, write("sb"), i)
		assert.FileExists(t, l.path("ovn/ovnnb-active.conf"))
	}
}

func TestStopOfAMasterReturnsOnlyOnceTheDaemonsHaveExited(t *testing.T) {
	l := newLoner(t)
	l.must("start", "promote")
	nb, sb := l.server("nb"), l.server("sb")
	sb.Signal(syscall.SIGSTOP)

	l.must("stop")

	assert.False(t, nb.IsAlive())
	assert.False(t, sb.IsAlive())
}

func TestHalfDeadIsAFailureAndNotStopped(t *testing.T) {
	l := newLoner(t)
	l.must("start", "promote")
	require.NoError(t, l.server("sb").End(t.Context(), 0))

	got := l.monitor("Master")

	assert.Equal(t, 9, got.code)
	assert.Contains(t, got.stderr, "SB is not running")
	l.must("demote")
	assert.Equal(t, 1, l.monitor("Slave").code)
	l.must("start")
	assert.Equal(t, 0, l.monitor("Slave").code)
}

func TestServerThatTurnedActiveByItselfIsParked(t *testing.T) {
	l := newLoner(t)
	l.must("start")
	l.control("nb", "ovsdb-server/disconnect-active-ovsdb-server")

	assert.Equal(t, 0, l.monitor("Slave").code)

	assert.Contains(t, l.control("nb", "ovsdb-server/sync-status"), "backup")
}

func TestIPv6MasterIPWithAndWithoutBrackets(t *testing.T) {
	for _, address := range []string{"::1", "[::1]"} {
		l := newLoner(t, "master_ip="+address)
		l.must("start", "promote")

		for _, db := range []string{"nb", "sb"} {
			assert.Equal(t, []string{"ptcp:" + l.env["OCF_RESKEY_"+db+"_master_port"] + ":[::1]"}, l.rows(db, "Connection", "target"))
		}
	}
}

func TestConnectionRowFollowsMasterIPAndKeepsWhatOthersSet(t *testing.T) {
	l := newLoner(t, "inactive_probe_interval=180000")
	port, extra := l.env["OCF_RESKEY_sb_master_port"], "punix:"+l.path("extra.sock")
	l.must("start", "promote")
	assert.Equal(t, []string{"180000"}, l.rows("sb", "Connection", "inactivity_probe"))
	_, err := l.transact("sb",
		ovsdb.Update("Connection", ovsdb.Where{}, ovsdb.Columns{"role": "ovn-controller", "inactivity_probe": 60000}),
		ovsdb.Insert("Connection", "c", ovsdb.Columns{"target": extra}),
		ovsdb.AddRef("SB_Global", ovsdb.Where{}, "connections", ovsdb.Named("c")))
	require.NoError(t, err)
	assert.Equal(t, 8, l.call("monitor").code)

	l.must("demote", "stop")
	l.set("master_ip=127.0.0.2", "replication_address=127.0.0.1/32")
	l.must("start", "promote")

	assert.Equal(t, []string{
		"ptcp:" + port + ":127.0.0.1 180000 ovn-controller", // for followers, with the clients' role
		"ptcp:" + port + ":127.0.0.2 60000 ovn-controller",
		extra,
	}, l.rows("sb", "Connection", "target", "inactivity_probe", "role"))
}

func TestMasterAdoptsALostWitnessAndALostStamp(t *testing.T) {
	l := newLoner(t)
	l.must("start", "promote")

	_, err := l.transact("nb", ovsdb.Update("NB_Global", ovsdb.Where{}, ovsdb.Columns{"external_ids": ovsdb.Map("mine", "now")}))
	require.NoError(t, err)
	assert.Equal(t, 8, l.monitor("Master").code)
	assert.EqualValues(t, 2, l.witness().Term)

	delete(l.properties, "ovndb-witness")
	assert.Equal(t, 8, l.call("monitor").code)
	assert.EqualValues(t, 3, l.witness().Term)
	assert.Contains(t, call("inspect", l.path("ovnnb_db.db")).stdout, "3.1")
}

func TestWitnessOfANewerReleaseIsNeverOverwritten(t *testing.T) {
	l := newLoner(t)
	l.must("start", "promote")
	l.properties["ovndb-witness"] = `{"v":2}`

	assert.Equal(t, 8, l.call("monitor").code)
	l.must("demote")
	assert.Contains(t, l.call("promote").stderr, "newer ovndb-ocf")

	assert.JSONEq(t, `{"v":2}`, l.properties["ovndb-witness"])
}

func TestPromoteFailsWhenTheClusterCannotBeAsked(t *testing.T) {
	l := newLoner(t)

	assert.Equal(t, 0, callWith(l.env, noCluster, "start").code)
	assert.Equal(t, 1, callWith(l.env, noCluster, "promote").code)
	assert.Equal(t, 0, callWith(l.env, noCluster, "stop").code)
}

func TestPromoteJudgesWhatTheServersHoldAndNotOnlyTheFiles(t *testing.T) {
	l := newLoner(t)
	l.must("start")
	nb, sb := testenv.Cloud(t, t.TempDir(), 1, 10)
	testenv.WriteFile(t, l.path("ovnnb_db.db"), testenv.ReadFile(t, nb))
	testenv.WriteFile(t, l.path("ovnsb_db.db"), testenv.ReadFile(t, sb))

	l.must("promote")

	assert.Len(t, l.rows("nb", "Logical_Switch_Port", "name"), 10)
}

func TestDamagedFileIsUntouchedUntilItIsAcceptedAndSaved(t *testing.T) {
	l := newLoner(t)
	nb, _ := testenv.Cloud(t, l.dir, 1, 10)
	damaged := testenv.ReadFile(t, nb) + "garbage\n" + testenv.Record(`{}`)
	testenv.WriteFile(t, nb, damaged)

	l.must("start")
	assert.Contains(t, l.call("promote").stderr, "(damaged)")
	assert.Contains(t, l.attributes["ovndb-status"], "NB is damaged")
	assert.Equal(t, damaged, testenv.ReadFile(t, nb))

	host, _ := os.Hostname()
	assert.Contains(t, l.call("accept", host, "--dry-run").stdout, "Only what precedes the damage")
	assert.Equal(t, 1, l.call("accept", host).code, "no answer is no")
	assert.Equal(t, 2, l.call("accept", "nobody", "--yes").code)
	assert.Equal(t, 1, l.call("promote").code)
	require.Equal(t, 0, l.call("accept", host, "--yes").code)
	l.must("promote")

	assert.Len(t, l.rows("nb", "Logical_Switch_Port", "name"), 10)
	assert.NotContains(t, l.properties, "ovndb-accept")
	assert.Equal(t, damaged, testenv.Run(t, "sh", "-c", `zcat "$0"/ovndb-snapshots/*/ovnnb_db.db.gz`, l.dir))
}

func TestRaftMembersFilesServeActiveBackupOnlyOnceAccepted(t *testing.T) {
	l := newLoner(t)
	nb, sb := testenv.Cloud(t, l.path("standalone"), 1, 10)
	for _, file := range []string{nb, sb} {
		testenv.Run(t, "ovsdb-tool", "create-cluster", l.path(filepath.Base(file)), file, "unix:"+file+".raft")
	}
	l.must("start")
	assert.Contains(t, l.call("promote").stderr, "is a Raft member's file")

	host, _ := os.Hostname()
	require.Zero(t, l.call("accept", host, "--yes").code)
	l.must("promote")

	assert.Len(t, l.rows("nb", "Logical_Switch_Port", "name"), 10)
	assert.Regexp(t, `format +standalone`, l.call("inspect", l.path("ovnsb_db.db")).stdout)
}
