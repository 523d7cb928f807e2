package node

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

func TestSnapshotIsOfTheNodesOwnFiles(t *testing.T) {
	h := newTestHost(t)
	h.writeCloud(3)

	taken, err := h.Copy().TakeSnapshot(t.Context())

	require.NoError(t, err)
	assert.Equal(t, 3, taken.Copy.Counts.Switches)
	assert.Equal(t, h.StoreDir, filepath.Dir(taken.Dir))
}

func TestNodeHasNetworksByItsNBAlone(t *testing.T) {
	h := newTestHost(t)
	assert.False(t, h.Copy().hasNetworks(t.Context()), "no file")

	h.writeCloud(3)
	require.NoError(t, os.Remove(h.file(ovn.SB)))
	assert.True(t, h.Copy().hasNetworks(t.Context()))

	require.NoError(t, os.WriteFile(h.file(ovn.NB), []byte("no database"), 0o600))
	assert.False(t, h.Copy().hasNetworks(t.Context()), "no schema")
}

func TestSnapshotThatWouldNotRestoreIsKeptAndFails(t *testing.T) {
	h := newTestHost(t)
	_, nothing := h.Copy().TakeSnapshot(t.Context())
	h.writeCloud(3)
	require.NoError(t, os.Remove(h.file(ovn.SB)))

	_, half := h.Copy().TakeSnapshot(t.Context())

	assert.ErrorContains(t, nothing, "there is nothing to save")
	assert.ErrorContains(t, half, "would not restore")
	assert.Len(t, h.Stores().Openable(), 1)
}
