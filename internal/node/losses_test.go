package node

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

func servingHost(t *testing.T) testHost {
	h := newTestHost(t)
	h.writeCloud(1)
	h.serve(ovn.NB)
	return h
}

func openRecord(id guard.LossID, at time.Time) history.Recorded {
	return history.Recorded{ID: id, State: history.IsOpen, First: string(id), Loss: history.Loss{Time: at, End: at}}
}

func (h testHost) publish(record history.Recorded) {
	h.setKey(ovn.NB, record.Key(), versioned.Encode(record))
}

func (h testHost) states() map[guard.LossID]history.LossState {
	losses, err := h.Losses(ovn.NB).List(h.t.Context())
	require.NoError(h.t, err)
	states := map[guard.LossID]history.LossState{}
	for _, record := range losses.Taken {
		states[record.ID] = record.State
	}
	return states
}

func TestLossesOfEveryKindAreListedOverOneConnection(t *testing.T) {
	h := servingHost(t)
	h.publish(openRecord("0000000a", time.Now().Add(-time.Hour)))
	h.setKey(ovn.NB, dbfile.LossKey("0000000c"), guard.LostWrites{ID: "0000000c"}.Encode())
	records, connections := h.Losses(ovn.NB), 0
	require.NoError(t, os.MkdirAll(filepath.Dir(records.Journal.File("pending")), 0o700))
	require.NoError(t, records.Journal.SetPending([]history.Recorded{openRecord("0000000b", time.Now())}))
	records.Reports = func(context.Context) map[guard.Node]guard.Report {
		return map[guard.Node]guard.Report{"n2": {Lost: []guard.LostWrites{{ID: "0000000d"}}}}
	}
	records.Databases.SocketOf = func(db ovn.DB) string {
		connections++
		return h.Databases().SocketOf(db)
	}

	losses, err := records.List(t.Context())

	require.NoError(t, err)
	_, _, err = losses.Find("ffffffff")
	assert.ErrorContains(t, err, "there is: 0000000a, 0000000b, 0000000c, 0000000d")
	assert.Equal(t, 1, connections)
}

func TestLossThatWasMeantIsLoggedAndOneThatWasUndoneIsNot(t *testing.T) {
	h := servingHost(t)
	meant, undone := openRecord("0000000a", time.Now()), openRecord("0000000b", time.Now())
	h.publish(meant)
	h.publish(undone)

	require.NoError(t, h.Losses(ovn.NB).End(t.Context(), meant, history.WasMeant))
	require.NoError(t, h.Losses(ovn.NB).End(t.Context(), undone, history.IsUndone))

	assert.Equal(t, map[guard.LossID]history.LossState{meant.ID: history.WasMeant, undone.ID: history.IsUndone}, h.states())
	require.Len(t, h.messages(), 1)
	assert.Contains(t, h.messages()[0], "accepted the loss 0000000a")
}

func TestDismissedWritesAreDismissedInTheDatabase(t *testing.T) {
	h := servingHost(t)
	writes := guard.LostWrites{ID: "0000000c", Rows: 2}
	h.setKey(ovn.NB, dbfile.LossKey(writes.ID), writes.Encode())
	records, _, err := FindLoss(t.Context(), h.AllLosses(), writes.ID)
	require.NoError(t, err)

	require.NoError(t, records.Dismiss(t.Context(), writes))

	losses, err := records.List(t.Context())
	require.NoError(t, err)
	require.Len(t, losses.Writes, 1)
	assert.True(t, losses.Writes[0].Dismissed)
}
