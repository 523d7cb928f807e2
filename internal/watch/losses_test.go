package watch

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func wipeAndAwaitTheEvent(t *testing.T, s *journaltest.Server) {
	s.Transact(ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	inBackground(t, func(ctx context.Context) { Watch(ctx, databaseOf(s)) })
	isLogged := func() bool { return strings.Contains(s.Log.String(), "lost 1 of 1 Logical_Switch") }
	require.Eventually(t, isLogged, 20*time.Second, 10*time.Millisecond)
}

func TestLossIsLoggedBesideADamagedSegment(t *testing.T) {
	s := journaltest.Start(t, false)
	s.Transact(addSwitch("a"))
	s.Compact()
	old := s.Journal.Generations()[0]
	path := testenv.WriteFile(t, old.PathOf(old.Segments()[0]), "spoiled")

	wipeAndAwaitTheEvent(t, s)

	assert.Contains(t, s.Log.String(), "has a gap from the damaged "+path)
}

func TestLossIsLoggedAfterOneThatWasDatedAhead(t *testing.T) {
	s := journaltest.Start(t, false)
	ahead := time.Now().Add(time.Hour)
	require.NoError(t, s.Journal.AddNote(journal.Note{Time: ahead, Lineage: "a", Loss: &history.Loss{Time: ahead, End: ahead}}))
	s.Transact(addSwitch("a"))

	wipeAndAwaitTheEvent(t, s)
}
