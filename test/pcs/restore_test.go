package pcs_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func TestOneMomentIsRestoredFromEachSource(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]pcs.Options{
		"active and backup": {Size: 2},
		"a bundle":          {Size: 2, Bundle: &pcs.Bundle{Image: pcs.Image1, OnHost: true}},
		"Raft":              {Raft: true},
	} {
		t.Run(name, func(t *testing.T) { restoreFromEachSource(t, options) })
	}
}

func restoreFromEachSource(t *testing.T, options pcs.Options) {
	const ports, place = 20, "/var/lib/place"
	lab := pcs.New(t, prepare(t, options))
	lab.Deploy()
	node := lab.Nodes[0]
	if lab.Raft {
		lab.AwaitCluster(lab.Nodes...)
	} else {
		node = lab.AwaitMaster()
	}
	lab.AddPorts(ports)
	lab.AwaitPorts(ports)
	lab.Await("the journal", func() error { return expect(`ovndb_journal_recording 1`)(node.Try("ovndb-ocf", "metrics")) })
	want, err := node.Ports()
	require.NoError(t, err)
	node.Run("ovndb-ocf", "snapshot", "take")
	const copyFiles = `mkdir /var/lib/copy; cp "$0" "$1" /var/lib/copy; tar czf /var/lib/copy.tar.gz /var/lib/copy`
	node.Run("sh", "-ec", copyFiles, pcs.NBFile, pcs.SBFile)
	at := time.Now().Format(time.RFC3339Nano)

	for _, source := range []struct {
		kind string
		args []string
	}{
		{"the journal", []string{"--at", at}},
		{"a snapshot", []string{manualSnapshot(t, node)}},
		{"files", []string{"/var/lib/copy/ovnnb_db.db", "/var/lib/copy/ovnsb_db.db"}},
		{"an archive", []string{"/var/lib/copy.tar.gz"}},
		{"a backup", []string{"--from", place, "--at", at}},
	} {
		lab.AddPorts(5)
		lab.AwaitPorts(ports + 5)
		node.Run("ovndb-ocf", "backup", "run", "--once", "--to", place)

		out, err := node.TryWith(strings.NewReader("yes\n"), append([]string{"ovndb-ocf", "restore"}, source.args...)...)

		require.NoError(t, err, source.kind)
		assert.Regexp(t, `(?s)NB +Logical_Switch_Port +0 +0 +5.*Restored\.`, out, source.kind)
		assert.Equal(t, 1, strings.Count(out, "[y/N]"), source.kind)
		lab.AwaitPorts(ports)
		for _, each := range lab.Nodes {
			got, err := each.Ports()
			require.NoError(t, err)
			assert.Equal(t, want, got, "%s, on %s", source.kind, each)
		}
	}
	assertUneventful(t, lab)
}
