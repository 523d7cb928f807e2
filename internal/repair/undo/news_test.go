package undo

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
)

func newsOf(t *testing.T, s *journaltest.Server) *news {
	n, err := followNews(t.Context(), s.Journal)
	require.NoError(t, err)
	t.Cleanup(n.close)
	return n
}

func TestNorthdGetsItsProbesTimeFromARaftElectionOn(t *testing.T) {
	beforeElection := time.Now().Truncate(time.Second)
	s := journaltest.Start(t, true)
	afterElection := journaltest.Moment()
	s.Transact(ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{}))

	n := newsOf(t, s)

	assert.WithinRange(t, n.northdHasLeader().Add(-13*time.Second), beforeElection, afterElection)
	s.Transact(ovsdb.SetKey("NB_Global", ovsdb.Where{}, "options", "northd_probe_interval", "30000"))
	require.NoError(t, n.read(t.Context()))
	assert.WithinRange(t, n.northdHasLeader().Add(-63*time.Second), beforeElection, afterElection)
	assert.True(t, newsOf(t, journaltest.Start(t, false)).northdHasLeader().Before(beforeElection), "with no Raft")
}

func TestOnlyLaterHarmIsNews(t *testing.T) {
	s := journaltest.Start(t, false)
	addTwo := func() {
		s.Transact(ovsdb.Insert("Logical_Switch", "a", ovsdb.Columns{}), ovsdb.Insert("Logical_Switch", "b", ovsdb.Columns{}))
	}
	wipe := ovsdb.Delete("Logical_Switch", ovsdb.Where{})
	addTwo()
	s.Transact(wipe)
	n := newsOf(t, s)

	addTwo()
	require.NoError(t, n.read(t.Context()))
	assert.False(t, n.hasHarm)

	s.Transact(wipe)
	require.NoError(t, n.read(t.Context()))
	assert.True(t, n.hasHarm)
}
