package raftguard

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

func host(n byte) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, n}) }

func blankAt(n byte, changes ...func(*Answer)) Answer {
	answer := Answer{Address: host(n), Standing: Waiting}
	for _, change := range changes {
		change(&answer)
	}
	return answer
}

func memberAt(n byte, cluster guard.ClusterID, ports int, connected bool) Answer {
	return Answer{
		Address: host(n), Standing: Member, Cluster: cluster, Server: string([]byte{'0' + n, '0', '0', '0'}),
		Lineage: guard.Lineage(cluster), Index: 10, Connected: connected, Counts: guard.Counts{Ports: ports},
	}
}

// replacementAt returns a member of the small cluster "new", which an operator has created in the place of another.
func replacementAt(n byte, old guard.ClusterID) Answer {
	answer := memberAt(n, "new", 5, true)
	answer.History = History{Cluster: "new", Replaces: []guard.ClusterID{old}}
	return answer
}

func joiner(cluster guard.ClusterID) Answer {
	return Answer{Address: host(2), Standing: Joining, Cluster: cluster, PastCluster: "begun to join"}
}

func provisional(a *Answer) { a.Provisional, a.Cluster = true, "p" }

func TestNodeWithoutAFileFollowsTheRaftTable(t *testing.T) {
	standing := func(s Standing) func(*Answer) { return func(a *Answer) { a.Standing = s } }
	silent, bootstrap, claims := standing(Silent), func(a *Answer) { a.Bootstrap = true }, func(a *Answer) { a.Claims = true }
	holds := func(lineage guard.Lineage, term guard.Term) func(*Answer) {
		return func(a *Answer) {
			a.Counts = guard.Counts{Switches: 10, Ports: 100}
			a.Copy = &guard.Copy{
				Head:   guard.Head{Lineages: guard.Lineages{NB: lineage, SB: "sb"}, Stamp: term.First()},
				Counts: guard.Counts{Switches: 10, Routers: 0, Ports: 100, Datapaths: 10, Bindings: 100},
				Digest: guard.Digest(term.First().String()),
			}
		}
	}
	pastData := func(a *Answer) { a.PastData = "a snapshot" }
	journal := func(a *Answer) { a.Saved = &guard.Saved{Kind: guard.InJournal} }
	damaged := func(a *Answer) { a.Copy = &guard.Copy{Damage: "x"} }
	fewPorts := func(a *Answer) { a.Counts.Ports = 2 }
	for name, c := range map[string]struct {
		startup Startup
		step    Step
		why     string
	}{
		"one cluster answers": {
			Startup{Own: blankAt(1, bootstrap), Peers: []Answer{memberAt(2, "a", 9, true), blankAt(3, silent)}},
			Join, "cluster a"},
		"two clusters answer": {
			Startup{Own: blankAt(1), Peers: []Answer{memberAt(2, "a", 9, true), memberAt(3, "b", 0, true)}},
			KeepWaiting, "raft repair"},
		"the survivor has no quorum": {
			Startup{Own: blankAt(1, bootstrap), Peers: []Answer{blankAt(2), memberAt(3, "a", 9, false)}},
			KeepWaiting, "raft recover"},
		"the witness names another": {
			Startup{Own: blankAt(1), Peers: []Answer{memberAt(2, "b", 0, true)}, Witnessed: "a"},
			KeepWaiting, "witness names a"},
		"an empty cluster, and a copy": {
			Startup{Own: blankAt(1, holds("nb", 1)), Peers: []Answer{memberAt(2, "b", 0, true)}},
			KeepWaiting, "far less"},
		"an empty cluster, and a small copy": {
			Startup{Own: blankAt(1, fewPorts), Peers: []Answer{memberAt(2, "b", 0, true)}},
			KeepWaiting, "far less"},
		"a collapsed cluster, and a copy": {
			Startup{Own: blankAt(1, holds("nb", 1)), Peers: []Answer{memberAt(2, "b", 9, true)}},
			KeepWaiting, "far less"},
		"an empty cluster, and a snapshot": {
			Startup{Own: blankAt(1, pastData), Peers: []Answer{memberAt(2, "b", 0, true)}},
			KeepWaiting, "has a snapshot"},
		"all blank, but for a snapshot": {
			Startup{Own: blankAt(1), Peers: []Answer{blankAt(2, pastData)}},
			KeepWaiting, "192.0.2.2 has a snapshot"},
		"all blank, but the witness had ports": {
			Startup{Own: blankAt(1), Peers: []Answer{blankAt(2)}, Witness: &guard.Witness{Counts: guard.Counts{Ports: 9}}},
			KeepWaiting, "had a master"},
		"all blank, after the shell agent": {
			Startup{Own: blankAt(1), Peers: []Answer{blankAt(2)}, LastMaster: "n1"},
			KeepWaiting, "had a master"},
		"all blank, the lowest": {
			Startup{Own: blankAt(1), Peers: []Answer{blankAt(2), blankAt(3)}},
			Claim, "none has data"},
		"all blank, having claimed": {
			Startup{Own: blankAt(1, claims), Peers: []Answer{blankAt(2), blankAt(3)}},
			Create, "none has data"},
		"all blank, another": {
			Startup{Own: blankAt(2), Peers: []Answer{blankAt(1), blankAt(3)}},
			KeepWaiting, "192.0.2.1 is to create"},
		"another has claimed first": {
			Startup{Own: blankAt(1, bootstrap), Peers: []Answer{blankAt(2, claims)}},
			KeepWaiting, "is creating"},
		"two claim at once": {
			Startup{Own: blankAt(1, claims), Peers: []Answer{blankAt(2, claims)}},
			Claim, ""},
		"silence": {
			Startup{Own: blankAt(1), Peers: []Answer{blankAt(2), blankAt(3, silent)}},
			KeepWaiting, "no answer from 192.0.2.3"},
		"silence and --bootstrap": {
			Startup{Own: blankAt(3, bootstrap), Peers: []Answer{blankAt(1), blankAt(2, silent)}},
			Provision, "bootstrap node"},
		"silence, for a moment": {
			Startup{Own: blankAt(1, bootstrap), Peers: []Answer{blankAt(2, silent)}, Patient: true},
			KeepWaiting, "a moment"},
		"silence and a snapshot": {
			Startup{Own: blankAt(1, bootstrap, func(a *Answer) { a.PastData = "it" }), Peers: []Answer{blankAt(2, silent)}},
			KeepWaiting, "no answer"},
		"silence and a journal": {
			Startup{Own: blankAt(1, bootstrap, journal), Peers: []Answer{blankAt(2, silent)}},
			KeepWaiting, "no answer"},
		"silence and a damaged file": {
			Startup{Own: blankAt(1, bootstrap, damaged), Peers: []Answer{blankAt(2, silent)}},
			KeepWaiting, "no answer"},
		"silence and a copy": {
			Startup{Own: blankAt(1, bootstrap, holds("nb", 1)), Peers: []Answer{blankAt(2, silent)}},
			Provision, "bootstrap node"},
		"provisional, and silence": {
			Startup{Own: blankAt(1, bootstrap, provisional, claims), Peers: []Answer{blankAt(2), blankAt(3, silent)}},
			KeepWaiting, "raft recover"},
		"provisional, and all answer": {
			Startup{Own: blankAt(3, provisional, claims), Peers: []Answer{blankAt(1, bootstrap), blankAt(2)}},
			Create, "none has data"},
		"provisional, and a copy": {
			Startup{Own: blankAt(1, provisional), Peers: []Answer{blankAt(2, holds("nb", 1))}},
			KeepWaiting, "192.0.2.2 is to create"},
		"provisional, and a cluster": {
			Startup{Own: blankAt(1, provisional), Peers: []Answer{memberAt(2, "a", 9, true)}},
			Join, "cluster a"},
		"provisional, and its joiner": {
			Startup{Own: blankAt(1, provisional), Peers: []Answer{joiner("p")}},
			Claim, ""},
		"provisional, and another's": {
			Startup{Own: blankAt(1, provisional), Peers: []Answer{joiner("a")}},
			KeepWaiting, "begun to join"},
		"a peer cannot be asked": {
			Startup{Own: blankAt(1, bootstrap), Peers: []Answer{blankAt(2, standing(Unresponsive))}},
			KeepWaiting, "may hold"},
		"a peer is still standalone": {
			Startup{Own: blankAt(1, bootstrap), Peers: []Answer{blankAt(2, standing(Unclustered))}},
			KeepWaiting, "may hold"},
		"a peer's snapshot": {
			Startup{Own: blankAt(1, bootstrap), Peers: []Answer{blankAt(2, func(a *Answer) { a.PastCluster = "it" })}},
			KeepWaiting, "has it"},
		"a peer sees the survivor": {
			Startup{Own: blankAt(1, bootstrap), Peers: []Answer{blankAt(2, func(a *Answer) { a.Sees = "it" }), blankAt(3, silent)}},
			KeepWaiting, "can reach it"},
		"the witness alone": {
			Startup{Own: blankAt(1, bootstrap), Peers: []Answer{blankAt(2)}, Witnessed: "a"},
			KeepWaiting, "witness"},
		"the later stamp creates": {
			Startup{Own: blankAt(1, holds("nb", 1), bootstrap), Peers: []Answer{blankAt(2, holds("nb", 2))}},
			KeepWaiting, "192.0.2.2 is to create"},
		"copies of two clouds": {
			Startup{Own: blankAt(1, holds("nb", 1)), Peers: []Answer{blankAt(2, holds("other", 1))}},
			KeepWaiting, "(foreign)"},
	} {
		plan := c.startup.Decide()

		assert.Equal(t, c.step, plan.Step, name)
		assert.Contains(t, plan.Why, c.why, name)
	}
}

func TestTrueClusterIsChosenByDataAndNeverByMajority(t *testing.T) {
	recreated := memberAt(1, "new", 90, true)
	recreated.Lineage = "old"
	emptied, refilled := memberAt(1, "true", 0, true), memberAt(2, "stray", 0, true)
	emptied.Index, refilled.Counts.Datapaths = 9000, 50
	doubtful, _ := TrueCluster(ClustersIn([]Answer{emptied, refilled}), "")
	assert.Nil(t, doubtful, "an SB that northd has filled")
	for want, answers := range map[guard.ClusterID][]Answer{
		"a":   {memberAt(1, "b", 3, true), memberAt(2, "b", 3, true), memberAt(3, "a", 100, false)},
		"new": {recreated, memberAt(2, "old", 100, false)},
		"":    {memberAt(1, "a", 100, true), memberAt(2, "a", 100, true), memberAt(3, "b", 70, true)},
	} {
		cluster, _ := TrueCluster(ClustersIn(answers), "")

		assert.Equal(t, want, cluster.ID())
	}
}

func TestReplacementIsTheTrueClusterThoughItIsSmaller(t *testing.T) {
	cluster, _ := TrueCluster(ClustersIn([]Answer{up(1), replacementAt(2, "a")}), "")

	assert.Equal(t, guard.ClusterID("new"), cluster.ID())
}

func TestNeitherOfTwoLiveClustersWithOneLineageIsChosen(t *testing.T) {
	cluster, _ := TrueCluster(ClustersIn([]Answer{up(1), up(2, func(a *Answer) { a.Cluster = "b" })}), "")

	assert.Nil(t, cluster)
}

func TestRepairKeepsTheSBThatRunsBesideTheTrueNB(t *testing.T) {
	states := PeerStates{Answers: []Answer{memberAt(1, "stray", 900, true), up(2)}}

	plan, err := states.PlanRepair(host(1), true, nil, Cluster{memberAt(2, "nb", 9, true)})

	require.NoError(t, err)
	assert.Equal(t, guard.ClusterID("a"), plan.True.ID())
}

func TestRecoveryPassesOverNoIdleFileWithABetterLog(t *testing.T) {
	source := up(1, cutOff, func(a *Answer) { a.File.End = Position{"a", 2, 10} })
	for name, c := range map[string]struct {
		end       Position
		isRefused bool
	}{
		"longer":                     {Position{"a", 2, 11}, true},
		"shorter, of a later term":   {Position{"a", 3, 9}, true},
		"longer, of an earlier term": {Position{"a", 1, 11}, false},
	} {
		idle := blankAt(2, func(a *Answer) { a.File.End = c.end })

		err := statesOf(source, idle).MayRecreate(source)

		assert.Equal(t, c.isRefused, err != nil, name)
	}
}

func TestRecoveryIsRefusedFromALongerLogThatALaterLeaderHasOverruled(t *testing.T) {
	for name, c := range map[string]struct {
		acknowledged, applied, notedTerm int
		isRefused                        bool
	}{
		"a leader that was cut off":   {10, 11, 1, true},
		"a follower of such a leader": {20, 11, 2, true},
		"a leader that nobody passed": {10, 10, 1, false},
		"a follower that got more":    {20, 11, 1, false},
	} {
		source := up(1, cutOff, func(a *Answer) {
			a.Index, a.File = 20, IdleFile{End: Position{"a", 1, 20}, acknowledged: uint64(c.acknowledged)}
		})
		peer := up(2, cutOff, func(a *Answer) {
			a.Index, a.History = c.applied, History{Cluster: "a", Index: 9, Terms: []Term{NewTerm("a", uint64(c.notedTerm), 9, "x")}}
		})

		err := statesOf(peer).MayRecreate(source)

		assert.Equal(t, c.isRefused, err != nil, name)
	}
}

func TestNoEmptyClusterIsRecoveredBesideASnapshot(t *testing.T) {
	keeper := blankAt(2, func(a *Answer) { a.PastData = "a snapshot" })

	assert.ErrorContains(t, statesOf(keeper).MayRecreate(blankAt(1)), "192.0.2.2 has a snapshot")
}

func TestRecoveryIsRefusedWhereItWouldLoseOrSplit(t *testing.T) {
	own, ahead := memberAt(1, "a", 100, false), memberAt(2, "a", 100, false)
	ahead.Index++
	refusal := func(peer Answer) error { return PeerStates{Answers: []Answer{own, peer}}.MayRecreate(own) }

	assert.ErrorContains(t, refusal(ahead), "192.0.2.2 has a newer copy")
	assert.ErrorContains(t, refusal(memberAt(2, "a", 100, true)), "has quorum")
	assert.ErrorContains(t, refusal(Answer{Address: host(2), Standing: Unresponsive}), "may hold")
	snapshot := Answer{Address: ahead.Address, Lineage: "a", Cluster: "a", Index: 1}
	assert.ErrorContains(t, PeerStates{Answers: []Answer{ahead}}.MayRecreate(snapshot), "newer", "its own snapshot")
	larger := blankAt(2, func(a *Answer) { a.Counts.Ports = 50 })
	smaller := Answer{Counts: guard.Counts{Ports: 1}}
	assert.ErrorContains(t, PeerStates{Answers: []Answer{larger}}.MayRecreate(smaller), "larger standalone copy")
	assert.NoError(t, refusal(memberAt(2, "a", 100, false)))
	assert.NoError(t, refusal(memberAt(2, "stray", 0, true)))
}

func TestRecoveryPassesOverNoBetterStandaloneCopy(t *testing.T) {
	own, larger := blankAt(1, provisional), blankAt(2, func(a *Answer) { a.Counts.Ports = 50 })
	refusal := func(cluster guard.ClusterID, peer Answer) error {
		source := Answer{Address: own.Address, Cluster: cluster, Counts: guard.Counts{Ports: 10}}
		return PeerStates{Answers: []Answer{own, peer}}.MayRecreate(source)
	}

	assert.ErrorContains(t, refusal("p", larger), "192.0.2.2 has a larger standalone copy")
	assert.ErrorContains(t, refusal("p", joiner("a")), "192.0.2.2 has begun to join cluster a")
	assert.ErrorContains(t, refusal("", joiner("a")), "set aside")
	assert.NoError(t, refusal("p", blankAt(2)))
	assert.NoError(t, refusal("p", joiner("p")))
	assert.NoError(t, refusal("", joiner("")), "ovn-ctl joins with no cluster in mind")
	assert.NoError(t, refusal("a", larger), "a cluster that has served is later than any standalone copy")
}

func TestRepairMovesOnlyAStrayOrCutOffNode(t *testing.T) {
	split := []Answer{memberAt(1, "b", 3, true), memberAt(2, "a", 100, true), memberAt(3, "a", 100, true)}
	cutOff := []Answer{memberAt(1, "a", 100, false), memberAt(2, "a", 100, true)}
	for name, c := range map[string]struct {
		states             PeerStates
		keep               []string
		chosen             guard.ClusterID
		rejoins, overrides bool
	}{
		"in the stray":               {PeerStates{Answers: split, MembersOf: "b"}, nil, "a", true, false},
		"in the true one":            {PeerStates{Answers: split, MembersOf: "a"}, nil, "a", false, false},
		"cut off":                    {PeerStates{Answers: cutOff, MembersOf: "a"}, nil, "a", true, false},
		"the witness beats the data": {PeerStates{Answers: split, MembersOf: "b", Witnessed: "b"}, nil, "b", false, false},
		"--keep beats the witness":   {PeerStates{Answers: split, MembersOf: "b", Witnessed: "b"}, []string{"a"}, "a", true, true},
		"--keep agrees with it":      {PeerStates{Answers: split, MembersOf: "b", Witnessed: "a"}, []string{"a"}, "a", true, false},
	} {
		plan, err := c.states.PlanRepair(host(1), true, c.keep, nil)

		require.NoError(t, err, name)
		assert.Equal(t, []any{c.chosen, c.rejoins, c.overrides}, []any{plan.True.ID(), plan.Rejoins, plan.Overrides}, name)
	}

	_, err := PeerStates{Answers: split, MembersOf: "b"}.PlanRepair(host(1), true, []string{"c"}, nil)
	assert.ErrorContains(t, err, "--keep names neither")
	_, err = PeerStates{Answers: []Answer{split[0], memberAt(2, "a", 100, false)}, MembersOf: "b"}.PlanRepair(host(1), true, nil, nil)
	assert.ErrorContains(t, err, "has no quorum")
}

func TestJoinIsGivenUpOnlyForALiveClusterWithNetworks(t *testing.T) {
	assert.Equal(t, guard.ClusterID("new"), SuccessorOf("old", []Answer{memberAt(2, "new", 100, true)}).ID())
	for name, peers := range map[string][]Answer{
		"it answers itself": {memberAt(2, "old", 100, true)},
		"both answer":       {memberAt(2, "new", 100, true), memberAt(3, "old", 90, false)},
		"no quorum":         {memberAt(2, "new", 100, false)},
		"no networks":       {memberAt(2, "new", 0, true)},
	} {
		assert.Nil(t, SuccessorOf("old", peers), name)
	}
}

func TestRecoveryDoesNotPassOverALargerProvisionalCluster(t *testing.T) {
	larger := Answer{Standing: Member, Cluster: "p", Provisional: true, Lineage: "cloud", Counts: guard.Counts{Switches: 8}}
	states := PeerStates{Answers: []Answer{larger}}

	assert.ErrorContains(t, states.MayRecreate(Answer{Lineage: "cloud", Counts: guard.Counts{Switches: 2}}), "has a newer copy")
	assert.NoError(t, states.MayRecreate(larger))
}
