package watch

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
)

func TestServerSignalsADeletedSwitch(t *testing.T) {
	s := journaltest.Start(t, false)
	s.StopRecording()
	signals := make(chan struct{}, 1<<16)
	inBackground(t, func(ctx context.Context) { databaseOf(s).signalDeletions(ctx, func() { signals <- struct{}{} }) })
	deleteAll := ovsdb.Delete("Logical_Switch", ovsdb.Where{})
	require.Eventually(t, func() bool {
		s.Transact(addSwitch("brief"))
		s.Transact(deleteAll)
		return len(signals) > 0
	}, time.Minute, 10*time.Millisecond)
}
