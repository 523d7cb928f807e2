package raftguard

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

func TestBusyMemberKeepsItsClientsBesideAStray(t *testing.T) {
	review := Review{
		Own:     Answer{Standing: Member, Cluster: "true", Connected: true},
		Peers:   []Answer{{Standing: Member, Cluster: "stray", Connected: true, Leader: true, Counts: guard.Counts{Switches: 1}}},
		Members: 3,
	}
	assert.Equal(t, KeepWaiting, review.Decide().Step, "it is known to be empty")

	review.Uncounted = true
	assert.Equal(t, Serve, review.Decide().Step)

	review.Own.Closed = true
	assert.Equal(t, KeepWaiting, review.Decide().Step, "it has no clients to keep")
}

func TestRestoreDiscardsOnlyAClusterThatCannotTakeWritesUnseen(t *testing.T) {
	old := []guard.ClusterID{"old"}
	connected := Answer{Standing: Member, Cluster: "old", Connected: true}
	cutOff := Answer{Standing: Member, Cluster: "old"}
	silent := Answer{Standing: Silent}

	assert.Equal(t, old, InReach(old, []Answer{connected, connected, silent}))
	assert.Equal(t, old, InReach(old, []Answer{cutOff, {Standing: Waiting}, {Standing: Waiting}}))
	assert.Empty(t, InReach(old, []Answer{cutOff, silent, silent}))
}
