package compat_test

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// loadToRun is load for a test that starts servers.
func loadToRun(t *testing.T, state string) *cluster {
	t.Parallel()
	testenv.NeedOVN(t)
	return load(t, state)
}

func (c *cluster) assertPorts(count string) {
	c.t.Helper()
	assert.Regexp(c.t, `"Logical_Switch_Port": ?`+count+`\b`, c.run("n1", "inspect ovnnb_db.db --json").stdout)
}

func rewrite[T interface{ Encode() string }](parse func(string) (T, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		value, err := parse(text)
		return value.Encode(), err
	}
}

// A released node reads what a current one writes, so no member may change its name.
func TestValuesInTheCIBAreReadAndWrittenAgainWithoutLoss(t *testing.T) {
	for pattern, rewrite := range map[string]func(string) (string, error){
		"properties/ovndb-witness": rewrite(guard.ParseWitness),
		"properties/ovndb-accept":  rewrite(guard.ParseAcceptance),
		"nodes/*/ovndb-report":     rewrite(guard.ParseReport),
	} {
		paths := inReleases("states/*/cib/" + pattern)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			text := testenv.ReadFile(t, path)
			if decoded, err := base64.RawURLEncoding.DecodeString(text); err == nil {
				text = string(decoded)
			}

			again, err := rewrite(text)

			require.NoError(t, err, path)
			assertKeeps(t, text, again, "")
		}
	}
}

func TestOldSealLetsACopyBePromotedWithoutWaitingForAPeer(t *testing.T) {
	c := loadToRun(t, "sealed")
	c.set("peer_wait", "1h")
	c.remove("cib/nodes/*/*")
	c.record("n2", "stop")
	sealed := c.read("cib/properties/ovndb-witness")
	c.write("cib/properties/ovndb-witness", regexp.MustCompile(`"seal":"[\d.]+",`).ReplaceAllString(sealed, ""))
	c.must("n1", "start")
	require.Contains(t, c.act("n1", "promote").stderr, "(absent)", "with no seal it waits")

	c.write("cib/properties/ovndb-witness", sealed)
	c.must("n1", "promote")

	assert.Contains(t, c.run("n1", "inspect ovnnb_db.db --json").stdout, `"2.1"`, "the next term's stamp")
	c.assertPorts("12")
}

func TestOldSealStillRefusesACopyThatLacksItsRows(t *testing.T) {
	c := loadToRun(t, "sealed")
	c.write("n1/ovnnb_db.db", c.read("n1/ovnnb_db.db")+testenv.Record(
		`{"Logical_Switch":{"00000001-0000-4000-8001-000000000001":null},`+
			`"Logical_Switch_Port":{"00000001-0000-4000-8002-000000000001":null}}`))
	c.must("n1", "start")

	assert.Contains(t, c.act("n1", "promote").stderr, "(shrunk)")
}

func TestOldAcceptanceStillNamesItsCopy(t *testing.T) {
	c := loadToRun(t, "accepted")
	acceptance := c.read("cib/properties/ovndb-accept")
	c.remove("cib/properties/ovndb-accept")
	c.must("n1", "start")
	require.Contains(t, c.act("n1", "promote").stderr, "(foreign)")

	c.write("cib/properties/ovndb-accept", acceptance)
	c.must("n1", "promote")

	assert.NoFileExists(t, c.path("cib/properties/ovndb-accept"))
}

func TestOldMarksStillHoldARestoredCopyBack(t *testing.T) {
	c := loadToRun(t, "restored")
	c.must("n1", "start")

	assert.Contains(t, c.run("n1", "status --json").stdout, `"code": "restored"`)
	assert.Equal(t, 1, c.act("n1", "promote").code)
}

func TestOldReplacementThatWasCutOffIsFinished(t *testing.T) {
	c := loadToRun(t, "replacing")
	staged := c.read("n1/ovnsb_db.db.staged")
	require.NotEqual(t, staged, c.read("n1/ovnsb_db.db"))
	c.remove("n1/ovndb-ocf.marks")

	c.must("n1", "start")

	assert.Equal(t, staged, c.read("n1/ovnsb_db.db"))
	assert.NoFileExists(t, c.path("n1/ovndb-ocf.replacement"))
	assert.Contains(t, c.run("n1", "status --json").stdout, `"restored": true`, "the journal's marks")
}

func TestOldSnapshotHealsANodeThatLostItsFiles(t *testing.T) {
	c := loadToRun(t, "serving")
	c.remove("n1/*.db", "n1/ovndb-ocf.memory", "cib/nodes/n2")
	c.record("n1", "stop")

	c.must("n1", "start")

	c.assertPorts("10")
}

func TestOldSnapshotCanBeRestored(t *testing.T) {
	c := loadToRun(t, "serving")
	withoutPacemaker(c)

	got := c.run("n1", "snapshot restore latest --yes")

	require.Zero(t, got.code, got.stderr)
	c.assertPorts("10")
}

func TestOldClusteredSnapshotCreatesANewCluster(t *testing.T) {
	c := loadToRun(t, "raft")
	c.remove("n1/*.db", "n1/ovndb-ocf.raft-nb")
	c.runRaft("n1", oneMember, oneMember, "raft recover")
	c.await("the node to wait", func() bool { return strings.Contains(c.run("n1", "raft status --db nb").stdout, "waiting") })

	got := c.run("n1", "raft recover --db nb --snapshot latest --yes")

	require.Zero(t, got.code, got.stderr)
	c.assertPorts("3")
}

func TestOldMemoryTellsAProbeTheRoleWhileTheServersCannotBeAsked(t *testing.T) {
	c := loadToRun(t, "serving")
	for node, code := range map[string]int{"n1": 8, "n2": 0} {
		unlock, err := statefile.Lock(t.Context(), c.path(node+"/ovndb-ocf.lock"))
		require.NoError(t, err)
		t.Cleanup(func() { c.act(node, "stop") })
		defer unlock()

		assert.Equal(t, code, c.act(node, "monitor", "timeout=3000").code, node)
	}
}

func TestOldMemoryIsReadAndWrittenAgainWithoutLoss(t *testing.T) {
	for role, node := range map[string]string{"master": "n1", "follower": "n2"} {
		t.Run(role, func(t *testing.T) {
			c := loadToRun(t, "serving")
			path, servers := node+"/ovndb-ocf.memory", regexp.MustCompile(`"servers":\[.*?\]`)
			old := c.read(path)
			c.remove(path)
			c.record("n1", "stop")
			c.must(node, "start")
			// The sentry would act on the memory, and rightly change it.
			sentry := func() process.ID { return process.LockHolder(c.path(node + "/ovndb-ocf.sentry")) }
			c.await("the sentry", func() bool { return sentry().IsAlive() })
			require.NoError(t, sentry().End(t.Context(), time.Second))
			unlock, err := statefile.Lock(t.Context(), c.path(node+"/ovndb-ocf.lock"))
			require.NoError(t, err)
			// A memory holds only for the processes that it names. The space shows whether it has been written since.
			old = servers.ReplaceAllString(old, servers.FindString(c.read(path)))
			old = regexp.MustCompile(`"retry_until":"[^"]*"`).ReplaceAllString(old, `"retry_until":"2000-01-01T00:00:00Z"`)
			c.write(path, " "+old)
			unlock()

			got := c.act(node, "notify", "notify_type=pre", "notify_operation=start", "notify_start_uname=n3")

			require.Zero(t, got.code, got.stderr)
			require.NotEqual(t, " "+old, c.read(path))
			// Any notification makes a master forget when it last looked at the cluster.
			if role == "master" {
				old = regexp.MustCompile(`"audited":"[^"]*",`).ReplaceAllString(old, "")
			}
			assertKeeps(t, old, c.read(path), "")
		})
	}
}
