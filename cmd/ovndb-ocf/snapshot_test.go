package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func (l *loner) takeSnapshot() (taken snapshot.Snapshot) {
	got := l.call("snapshot", "take", "--json")
	require.NoError(l.t, json.Unmarshal([]byte(got.stdout), &taken), got.stderr)
	return taken
}

func TestSnapshotIsPrivateAndUsableWithStockTools(t *testing.T) {
	l := newLoner(t)
	testenv.Cloud(t, l.dir, 1, 10)
	l.must("start", "promote")

	taken := l.takeSnapshot()

	assert.Equal(t, 10, taken.Copy.Counts.Ports)
	files, _ := filepath.Glob(taken.Dir + "/*")
	require.Len(t, files, 3)
	for _, file := range files {
		info, err := os.Stat(file)
		require.NoError(t, err)
		assert.EqualValues(t, 0o600, info.Mode(), file)
	}
	const script = `zcat "$0/ovnnb_db.db.gz" >"$1" && ovsdb-tool query "$1" "$2"`
	assert.Contains(t, testenv.Run(t, "sh", "-c", script, taken.Dir, l.path("plain.db"),
		`["OVN_Northbound",{"op":"select","table":"Logical_Switch_Port","where":[]}]`), `"p10"`)
	assert.Regexp(t, taken.ID+` +00000001 +1\.1 +10 +10 `, l.call("snapshot", "list").stdout)
}

func TestRestoreOnAStoppedNodeAsksAndSavesWhatItReplaces(t *testing.T) {
	l := newLoner(t)
	nb, _ := testenv.Cloud(t, l.dir, 1, 10)
	old := testenv.ReadFile(t, nb)
	taken := l.takeSnapshot()
	testenv.Cloud(t, l.dir, 1, 30)
	present := testenv.ReadFile(t, nb)

	assert.Equal(t, 1, l.call("snapshot", "restore", "latest").code)
	assert.Equal(t, 0, l.call("snapshot", "restore", "latest", "--dry-run").code)
	assert.Equal(t, 2, l.call("snapshot", "restore", "1999", "--yes").code)
	assert.Equal(t, present, testenv.ReadFile(t, nb))

	got := l.call("snapshot", "restore", taken.Dir+"/", "--yes")
	require.Equal(t, 0, got.code, got.stderr)
	assert.Equal(t, old, testenv.ReadFile(t, nb))
	assert.Regexp(t, `-restore .* 30 +30 `, l.call("snapshot", "list").stdout)
	l.must("start", "promote")
	assert.Contains(t, l.log(), "an operator accepted this copy")
}

func TestSpoiledSnapshotIsReportedAndNeverRestored(t *testing.T) {
	l := newLoner(t)
	nb, _ := testenv.Cloud(t, l.dir, 1, 10)
	taken, before := l.takeSnapshot(), testenv.ReadFile(t, nb)
	assert.Equal(t, 0, l.call("snapshot", "verify").code)
	testenv.Run(t, "sh", "-c", `echo other | gzip >"$0/ovnsb_db.db.gz"`, taken.Dir)

	got := l.call("snapshot", "verify", "--json")
	assert.Equal(t, 1, got.code)
	assert.Contains(t, got.stdout, "do not match the manifest")
	assert.Equal(t, 1, l.call("snapshot", "restore", taken.ID, "--yes").code)
	assert.Equal(t, before, testenv.ReadFile(t, nb))
}

func TestSnapshotOfANewerReleaseIsLeftAlone(t *testing.T) {
	l := newLoner(t, "snapshot_max_count=1")
	testenv.Cloud(t, l.dir, 1, 10)
	manifest := testenv.WriteFile(t, filepath.Join(l.takeSnapshot().Dir, "manifest.json"), `{"v":2}`)

	l.takeSnapshot()
	l.takeSnapshot()

	assert.FileExists(t, manifest)
	assert.Contains(t, l.call("snapshot", "list").stderr, "newer ovndb-ocf")
}
