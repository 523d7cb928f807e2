package raftguard

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// statesOf describes cluster "a", which lists a member for each answer.
func statesOf(answers ...Answer) PeerStates {
	states := PeerStates{DB: "nb", Answers: answers, MembersOf: "a"}
	for _, answer := range answers {
		n := answer.Address.As4()[3]
		states.Members = append(states.Members, ListedMember{ID: memberAt(n, "a", 0, true).Server, Address: answer.Address})
	}
	return states
}

func up(n byte, changes ...func(*Answer)) Answer {
	answer := memberAt(n, "a", 100, true)
	for _, change := range changes {
		change(&answer)
	}
	return answer
}

func down(n byte) Answer { return Answer{Address: host(n), Standing: Silent} }

func cutOff(a *Answer) { a.Connected = false }

func diverged(a *Answer) { a.Fault = &guard.Reason{Code: Diverged, Message: "its rows differ"} }

func TestNewClusterOpensOnlyWithMostOfTheNodes(t *testing.T) {
	for nodes, needed := range map[int]int{1: 1, 2: 2, 3: 2, 4: 3, 5: 3} {
		assert.True(t, MayOpen(needed, nodes), "%d of %d", needed, nodes)
		assert.False(t, MayOpen(needed-1, nodes), "%d of %d", needed-1, nodes)
	}
}

func TestNoMemberLeavesAtTheCostOfQuorum(t *testing.T) {
	whole, oneDown := statesOf(up(1), up(2), up(3)), statesOf(up(1), up(2), down(3))

	assert.NoError(t, whole.MayLeave(whole.Members[0]))
	assert.ErrorContains(t, oneDown.MayLeave(oneDown.Members[0]), "1 of the other 2")
	assert.ErrorContains(t, oneDown.MayLeave(oneDown.Members[1]), "1 of the other 2")
	assert.ErrorContains(t, statesOf(up(1), up(2), up(3, cutOff)).MayLeave(whole.Members[0]), "no quorum")
	assert.ErrorContains(t, statesOf(up(1)).MayLeave(whole.Members[0]), "0 of the other 0")
	assert.NoError(t, oneDown.MayRemove(oneDown.Members[2]))
	assert.ErrorContains(t, whole.MayRemove(whole.Members[2]), "still runs")
}

func TestMemberGivesUpItsFileOnlyIfTheOthersCanAdmitItAgain(t *testing.T) {
	whole, oneDown, pair := statesOf(up(1, diverged), up(2), up(3)), statesOf(up(1, diverged), up(2), down(3)), statesOf(up(1), up(2))

	assert.NoError(t, whole.MayRejoin(whole.Members[0]))
	assert.ErrorContains(t, oneDown.MayRejoin(oneDown.Members[0]), "only 1 of the 3")
	assert.ErrorContains(t, pair.MayRejoin(pair.Members[0]), "only 1 of the 2")

	plan, err := whole.PlanRepair(host(1), true, nil, nil)
	require.NoError(t, err)
	assert.True(t, plan.Rejoins)
	_, err = oneDown.PlanRepair(host(1), true, nil, nil)
	assert.ErrorContains(t, err, "too few to admit it again")
}

func TestServerCountsAsRemovedOnlyOnALaterListOfItsOwnCluster(t *testing.T) {
	lists := func(cluster guard.ClusterID, index int64, ids ...string) func(*Answer) {
		return func(a *Answer) { a.Listing = Listing{cluster, index, ids} }
	}
	own, without := Answer{Cluster: "a", Server: "1000-and-the-rest"}, lists("a", 10, "2000", "3000")

	assert.True(t, WasRemoved(own, 10, []Answer{down(3), up(2, without)}))
	assert.False(t, WasRemoved(up(1), 10, []Answer{up(2, without)}), "it has a leader")
	for name, peer := range map[string]Answer{
		"it is listed":                    up(2, lists("a", 10, "1000", "2000")),
		"the list is from before it came": up(2, lists("a", 9, "2000")),
		"the list came with a copy":       up(2, lists("old", 10, "2000")),
		"there is no list":                up(2),
		"the peer has no leader":          up(2, without, cutOff),
		"the peer is of another cluster":  up(2, without, func(a *Answer) { a.Cluster = "b" }),
	} {
		assert.False(t, WasRemoved(own, 10, []Answer{peer}), name)
	}
}

func TestOnlyARowThatStaysDifferentMakesAMemberOdd(t *testing.T) {
	type all = []Rows[string]
	good, changed, extra, none := Rows[string]{"r": 1}, Rows[string]{"r": 2}, Rows[string]{"r": 1, "s": 1}, Rows[string]{}
	for name, c := range map[string]struct {
		first, second all
		odd           []int
	}{
		"all agree":          {all{good, good, good}, all{good, good, good}, nil},
		"a row differs":      {all{good, changed, good}, all{good, changed, good}, []int{1}},
		"a row is missing":   {all{none, good, good}, all{none, good, good}, []int{0}},
		"a row is extra":     {all{good, good, extra}, all{good, good, extra}, []int{2}},
		"two members differ": {all{good, changed}, all{good, changed}, []int{0, 1}},
		"a write on its way": {all{good, good, good}, all{changed, changed, good}, nil},
		"a write has landed": {all{changed, good, good}, all{changed, changed, changed}, nil},
	} {
		assert.Equal(t, c.odd, OddMembers(c.first, c.second), name)
	}
}

func TestCountsDifferOnlyAtOneIndex(t *testing.T) {
	fewer := func(a *Answer) { a.Counts.Ports-- }

	assert.True(t, Cluster{up(1), up(2, fewer)}.CountsDiffer())
	assert.False(t, Cluster{up(1), up(2, fewer, func(a *Answer) { a.Index-- })}.CountsDiffer())
}

func TestElectionTimerAtMostDoubles(t *testing.T) {
	assert.EqualValues(t, 2000, NextElectionTimer(1000, 5000))
	assert.EqualValues(t, 5000, NextElectionTimer(4000, 5000))
	assert.EqualValues(t, 500, NextElectionTimer(4000, 500))
}

func TestRestartedProvisionalClusterIsChosenOnlyOnceEveryPeerHasAnswered(t *testing.T) {
	unopened := func(a *Answer) { a.Provisional = true }
	fellow, rival := up(2, unopened), memberAt(3, "real", 100, false)
	damaged := Answer{Standing: Waiting, PastCluster: "a file of cluster real"}

	assert.True(t, IsChosen("a", false, []Answer{fellow, blankAt(3)}))
	assert.True(t, IsChosen("a", true, []Answer{fellow, down(3)}), "chosen since the start")
	assert.True(t, IsChosen("a", false, []Answer{up(2), down(3)}), "open on a peer")
	assert.False(t, IsChosen("a", false, []Answer{fellow, down(3)}))
	assert.False(t, IsChosen("a", false, []Answer{fellow, damaged}))
	assert.False(t, IsChosen("a", true, []Answer{fellow, rival}))
}

func TestRecoveryDoesNotPassOverAJoiningServerWithALongerLog(t *testing.T) {
	survivor := up(2, cutOff)
	beside := func(index int) PeerStates {
		return statesOf(down(1), survivor, Answer{Address: host(3), Standing: Joining, Cluster: "a", Index: index})
	}

	assert.ErrorContains(t, beside(survivor.Index+1).MayRecreate(survivor), "192.0.2.3 is still joining")
	assert.NoError(t, beside(survivor.Index).MayRecreate(survivor))
}
