package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// shipped is a master whose journal is in a directory, encrypted.
type shipped struct {
	*loner
	place, config, key string
}

func shippedMaster(t *testing.T) shipped {
	s := shipped{loner: watchedMaster(t, 20)}
	s.configure(testenv.Dir(t))
	s.ship()
	return s
}

func (s shipped) ship() {
	s.t.Helper()
	got := s.call("backup", "run", "--once", "--config", s.config)
	require.Zero(s.t, got.code, got.stderr)
}

func (s shipped) read(args ...string) result {
	return s.call(append(args, "--from", s.place, "--identity", s.key)...)
}

func (s shipped) addSwitch(name string) {
	s.write(ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{"name": name}))
}

// segments lists NB's, the oldest first.
func (s shipped) segments() []string {
	paths, err := filepath.Glob(s.place + "/v1/segments/*/nb/*/*")
	require.NoError(s.t, err)
	slices.SortFunc(paths, func(a, b string) int {
		return segmentAt(a).Time.Compare(segmentAt(b).Time)
	})
	return paths
}

func segmentAt(path string) journal.Segment {
	span, _, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), ".zst"), "_")
	segment, _ := journal.ParseSegment(span + ".zst")
	return segment
}

func TestBackupOffersTheMomentBeforeALoss(t *testing.T) {
	t.Parallel()
	s := shippedMaster(t)
	before := s.rows("nb", "Logical_Switch_Port", "_uuid", "name")
	s.write(ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	s.await(`loss `, "events")
	s.ship()

	listed := s.call("backup", "list", "--config", s.config).stdout
	assert.Regexp(t, `(?s)^Cluster \w+ \(nb\) can be restored .*20 of 20 Logical_Switch.* the moment before is --at`, listed)
	assert.Regexp(t, `(?s)20 ports.*the moment before\nok: .*ovsdb-server serves`, s.read("backup", "verify").stdout)
	assert.Contains(t, s.read("history").stdout, "deleted: 20 of 20 Logical_Switch")
	assert.Regexp(t, `Logical_Switch +20 +0 +0`, s.read("undo", "--dry-run").stdout)
	refused := s.read("backup", "restore", "--yes")
	require.Equal(t, 1, refused.code)
	at := regexp.MustCompile(`For the moment before, add: --at (\S+)`).FindStringSubmatch(refused.stderr)
	require.NotNil(t, at, refused.stderr)
	assert.Regexp(t, `Logical_Switch_Port`, s.read("diff", at[1], "now").stdout)
	assert.Empty(t, s.rows("nb", "Logical_Switch_Port", "_uuid"))

	got := s.read("backup", "restore", "--at", at[1], "--yes")
	require.Zero(t, got.code, got.stderr)
	assert.Regexp(t, `NB +Logical_Switch_Port +20 +0 +0`, got.stdout)
	assert.Equal(t, before, s.rows("nb", "Logical_Switch_Port", "_uuid", "name"))
	s.ship()
	assert.Regexp(t, `ovndb_backup_verified_timestamp_seconds\{place=".*"\} [1-9]`, s.call("metrics").stdout)
}

func TestBackupIsRestoredOntoANewClusterWithANewerSchema(t *testing.T) {
	t.Parallel()
	s, fresh := shippedMaster(t), newLoner(t)
	before := s.rows("nb", "Logical_Switch_Port", "_uuid", "name")
	fresh.installSchema(testenv.SchemaFile(t, testenv.NBSchema, "99.0.0", testenv.AddColumn))
	fresh.must("start", "promote")
	require.Zero(t, fresh.call("backup", "run", "--once", "--config", s.config).code)
	require.Zero(t, fresh.call("backup", "prune", "--keep", "1h", "--yes", "--config", s.config).code)

	got := fresh.call("backup", "restore", "--yes", "--config", s.config, "--identity", s.key)
	require.Zero(t, got.code, got.stderr)
	assert.Equal(t, before, fresh.rows("nb", "Logical_Switch_Port", "_uuid", "name"))
	assert.Contains(t, fresh.call("inspect", fresh.path("ovnnb_db.db")).stdout, "99.0.0")
}

func TestSpoiledObjectIsFoundAndTheLastGoodSecondNamed(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(path, other string) error{
		"missing":   func(path, _ string) error { return os.Remove(path) },
		"truncated": func(path, _ string) error { return os.Truncate(path, 220) },
		"altered": func(path, _ string) error {
			object, err := os.ReadFile(path)
			object[len(object)-20]++
			return errors.Join(err, os.WriteFile(path, object, 0o600))
		},
		"swapped": func(path, other string) error { return errors.Join(os.Remove(path), os.Link(other, path)) },
		"huge":    func(path, _ string) error { return os.Truncate(path, 1<<40) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := shippedMaster(t)
			for _, name := range []string{"kept", "spoiled", "after"} {
				time.Sleep(5 * time.Millisecond)
				s.addSwitch(name)
				s.ship()
			}
			segments := s.segments()
			require.NoError(t, spoil(segments[len(segments)-2], segments[len(segments)-3]))

			assert.Equal(t, 1, s.read("backup", "verify").code)
			refused := s.read("backup", "restore", "--output", s.path("out"))
			at := regexp.MustCompile(`For the last good moment, add: --at (\S+)`).FindStringSubmatch(refused.stderr)
			require.NotNil(t, at, refused.stdout+refused.stderr)
			assert.Contains(t, s.read("backup", "restore", "--output", s.path("out"), "--at", at[1]).stdout, " 21 switches")
			assert.Contains(t, s.read("backup", "restore", "--output", s.path("out")).stderr, "never overwritten")
		})
	}
}

func TestSpoiledObjectFallsBackOnAnotherNode(t *testing.T) {
	t.Parallel()
	s := shippedMaster(t)
	s.addSwitch("last")
	s.ship()
	spoiled := s.segments()
	s.env["OCF_RESKEY_CRM_meta_on_node"], s.env["HOSTNAME"] = "other", "other"
	got := s.call("backup", "run", "--once", "--config", s.config, "--dir", testenv.Dir(t))
	require.Zero(t, got.code, got.stderr)
	require.NoError(t, os.Truncate(spoiled[len(spoiled)-1], 100))

	restored := s.read("backup", "restore", "--output", s.path("out")).stdout
	assert.Regexp(t, `(?s) 21 switches.*fault: .*altered or cut short.*Wrote`, restored)
	assert.Equal(t, 1, s.read("backup", "verify").code)
}

func TestMissingGenerationIsFound(t *testing.T) {
	t.Parallel()
	s := shippedMaster(t)
	s.control("nb", "ovsdb-server/compact")
	s.addSwitch("lost")
	s.ship()
	headers, err := filepath.Glob(s.place + "/v1/generations/*/nb/*")
	require.NoError(t, err)
	last, _, _ := strings.Cut(slices.Max(headers), "_")
	testenv.Run(t, "sh", "-c", `rm "$0"_*`, last)

	assert.Contains(t, s.read("backup", "verify").stderr, "the generation after it is missing")
}

func TestNodeThatWasCutOffDoesNotWinByCompacting(t *testing.T) {
	t.Parallel()
	s, cutOff := shippedMaster(t), newLoner(t)
	testenv.Run(t, "cp", s.path("ovnnb_db.db"), s.path("ovnsb_db.db"), cutOff.dir)
	_, control := testenv.Serve(t, cutOff.path("ovnnb_db.db"))
	cutOff.background("watch")
	cutOff.await(`ovndb_journal_recording 1`, "metrics")
	s.addSwitch("newer")
	s.control("nb", "ovsdb-server/compact")
	s.ship()
	testenv.Run(t, "ovs-appctl", "-t", control, "ovsdb-server/compact")
	require.Zero(t, cutOff.call("backup", "run", "--once", "--config", s.config).code)

	assert.Contains(t, s.read("backup", "restore", "--output", s.path("out")).stdout, " 21 switches")
}

func TestBackupKeepsSecretsAndRowsToItself(t *testing.T) {
	t.Parallel()
	s := shippedMaster(t)
	for _, path := range s.segments() {
		assert.True(t, strings.HasPrefix(testenv.ReadFile(t, path), "age-encryption.org/"), path)
	}
	secret := strings.TrimSpace(testenv.ReadFile(t, s.key))
	for want, args := range map[string][]string{
		"give its key with --identity": {"verify", "--from", s.place},
		"that is the secret one":       {"run", "--to", s.place, "--recipient", secret},
		"path of the key's file":       {"verify", "--from", s.place, "--identity", secret},
		"no password":                  {"list", "--from", "s3://id:" + secret + "@bucket"},
		"line 1: want NAME = VALUE":    {"list", "--config", s.key},
		"recipient is empty":           {"run", "--config", testenv.WriteFile(t, s.path("unset.conf"), "recipient =")},
		"such as 30d":                  {"prune", "--from", s.place, "--keep", "30"},
		"ovndb-ocf-remote":             {"list", "--from", "sftp://nobody@127.0.0.1:1/x"},
	} {
		got := s.call(append([]string{"backup"}, args...)...)
		assert.NotZero(t, got.code, want)
		assert.Contains(t, got.stderr, want)
		assert.NotContains(t, got.stdout+got.stderr, secret)
	}
}

func TestSegmentsWithoutEncryptionRestoreAndAreCounted(t *testing.T) {
	t.Parallel()
	s := shippedMaster(t)
	assert.NotContains(t, s.read("backup", "verify").stdout, "not encrypted")
	s.addSwitch("plain")
	require.Zero(t, s.call("backup", "run", "--once", "--to", s.place).code)

	const warning = `warning: 2 of the segments from \S+ are not encrypted`
	assert.Regexp(t, warning+`.*\nok: `, s.read("backup", "verify").stdout)
	assert.Regexp(t, `"unencrypted": \{\s+"\S+": 2\s+\}`, s.read("backup", "verify", "--all", "--json").stdout)
	assert.Regexp(t, `(?s) 21 switches.*`+warning+`.*Wrote`, s.read("backup", "restore", "--output", s.path("out")).stdout)

	plain := testenv.Dir(t)
	require.Zero(t, s.call("backup", "run", "--once", "--to", plain).code)
	assert.NotContains(t, s.call("backup", "verify", "--from", plain).stdout, "not encrypted", "nobody has named a key")
}

func TestInterconnectIsBackedUpBesideTheCloud(t *testing.T) {
	t.Parallel()
	s := shippedMaster(t)
	for db, rows := range map[ovn.DB][]ovsdb.Operation{
		ovn.ICNB: {
			ovsdb.Insert("Transit_Switch", "a", ovsdb.Columns{"name": "a"}),
			ovsdb.Insert("Transit_Switch", "b", ovsdb.Columns{"name": "b"}),
		},
		ovn.ICSB: {ovsdb.Insert("Datapath_Binding", "a", ovsdb.Columns{"transit_switch": "a", "tunnel_key": 1})},
	} {
		schema := filepath.Join(filepath.Dir(testenv.NBSchema), "ovn-"+db.Short()+".ovsschema")
		testenv.Run(t, "ovsdb-tool", "create-cluster", s.path(db.FileName()), schema, "unix:"+s.path(db.Short()+".raft"))
		socket, _ := testenv.Serve(t, s.path(db.FileName()))
		testenv.Run(t, "ovsdb-client", "wait", "unix:"+socket, db.Name(), "connected")
		global := ovsdb.Insert(db.Global(), "global", ovsdb.Columns{})
		_, err := daemon.Server{DB: db, Socket: socket}.Transact(t.Context(), append(rows, global)...)
		require.NoError(t, err)
	}
	s.ship()

	assert.Regexp(t, `Cluster \w+ \(ic-nb\) can be restored`, s.call("backup", "list", "--config", s.config).stdout)
	assert.Regexp(t, `(?s) 20 switches.*\nok: `, s.read("backup", "verify").stdout)
	verified := s.read("backup", "verify", "--db", "ic-nb")
	assert.Regexp(t, `(?s) 2 switches.* 1 datapaths.*\nok: .*serves`, verified.stdout, verified.stderr)
	got := s.read("backup", "restore", "--db", "ic-nb", "--output", s.path("out"))
	require.Zero(t, got.code, got.stderr)
	for _, db := range []ovn.DB{ovn.ICNB, ovn.ICSB} {
		assert.Zero(t, s.call("diff", s.path(db.FileName()), s.path("out/"+db.FileName())).code, db)
	}
}
