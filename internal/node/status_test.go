package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

func TestStatusHasWhatTheFilesTheStoreAndSBSay(t *testing.T) {
	h := servingHost(t)
	h.serve(ovn.SB)
	h.publish(openRecord("0000000a", time.Now()))
	h.hold("0000000a")
	taken, err := h.Copy().TakeSnapshot(t.Context())
	require.NoError(t, err)

	now, err := h.Observer().Status(t.Context(), ByCounts)

	require.NoError(t, err)
	require.NotNil(t, now.Snapshot)
	assert.Equal(t, taken.ID, now.Snapshot.ID)
	require.Len(t, now.Losses, 1)
	assert.EqualValues(t, "0000000a", now.Losses[0].ID)
	assert.True(t, now.Brake.IsHeld())
}
