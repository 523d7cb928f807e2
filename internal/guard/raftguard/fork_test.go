package raftguard

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// term has its first transaction right after the entry with which a leader begins.
func term(number, first uint64, id string) Term {
	return Term{Cluster: "a", Number: number, First: first, ID: id, FirstData: first + 1}
}

// logTo returns a follower's file of cluster "a" that was never compacted.
func logTo(last uint64, terms ...Term) Log {
	return Log{Cluster: "a", Start: 1, StartTerm: 1, Last: last, Committed: last, Received: last, Terms: terms}
}

func TestCopyIsComparedWithTheLeadersHistory(t *testing.T) {
	first := term(1, 2, "one")
	leader := logTo(40, first, term(2, 21, "two")).History(40)
	ownTail, unheard := logTo(25, first), logTo(25, first)
	ownTail.Committed, ownTail.Received = 20, 0
	unheard.Committed = 20
	foreign := logTo(9, NewTerm("b", 1, 2, "other"))
	foreign.Cluster = "b"
	for name, c := range map[string]struct {
		old     Log
		term    uint64
		kinship Kinship
		fork    uint64
	}{
		"it is only behind":                         {logTo(15, first), 2, Contained, 0},
		"it is ahead of the note, in the same term": {logTo(50, first, term(2, 21, "two")), 2, Contained, 0},
		"the leader has yet to note its term":       {logTo(15, first), 3, Undecided, 0},
		"its term went on":                          {logTo(25, first), 2, Forked, 20},
		"a term's number was used twice":            {logTo(30, first, term(2, 21, "twin")), 2, Forked, 20},
		"it led, and committed none of its tail":    {ownTail, 2, Contained, 0},
		"it never heard of a commit":                {unheard, 2, Forked, 20},
		"another cluster":                           {foreign, 2, Unrelated, 0},
		"a standalone file":                         {Log{}, 2, Unrelated, 0},
	} {
		kinship, fork := leader.Compare(c.old, "a", c.term)

		assert.Equal(t, c.kinship, kinship, name)
		assert.Equal(t, c.fork, fork, name)
	}
}

func TestCompactionBeforeTheNoteMakesNoFalseFork(t *testing.T) {
	whole := logTo(60, term(1, 2, "one"), term(2, 21, "two"), term(3, 31, "three"))
	compacted := Log{Cluster: "a", Start: 50, StartTerm: 3, Last: 60, Committed: 60, Terms: []Term{term(3, 51, "later")}}
	compacted.Noted = whole.History(15)

	kinship, _ := compacted.History(60).Compare(whole, "a", 3)

	assert.Equal(t, Unrelated, kinship, "nothing tells this term 3 from another, so the rows must")
}

func TestCopyIsNotTakenForContainedWhereACompactionHidesItsTerms(t *testing.T) {
	first, second := term(1, 2, "one"), term(2, 21, "two")
	hidden := NewTerm("a", 1, 10, hiddenID)
	noted := logTo(25, first, second)
	noted.Noted = noted.History(25)
	for name, c := range map[string]struct {
		old   Log
		terms []Term
	}{
		"the ID of its last term":     {logTo(15, first), []Term{hidden, second}},
		"an ID that it has a note of": {noted, []Term{hidden, second}},
		"the span in which it ends":   {logTo(15, first), []Term{first, {First: 10}, second}},
	} {
		kinship, _ := History{Cluster: "a", Index: 40, Terms: c.terms}.Compare(c.old, "a", 2)

		assert.Equal(t, Unrelated, kinship, name)
	}
}

func TestOriginContainsOnlyACopyThatTrailedTheSameMaster(t *testing.T) {
	at := func(term guard.Term, seq uint32) Standalone {
		stamp := guard.Stamp{Term: term, Seq: seq}
		return Standalone{Lineage: "nb", Stamp: stamp, Digest: guard.Digest(stamp.String())}
	}
	history := History{Cluster: "a", Origin: at(3, 5)}
	for old, want := range map[Standalone]Kinship{at(3, 4): Contained, at(3, 5): Contained, at(3, 6): Unrelated, at(2, 9): Unrelated} {
		kinship, _ := history.Compare(Log{Standalone: old}, "a", 1)

		assert.Equal(t, want, kinship, old.Stamp)
	}
}

func TestCompactedFileFromOvnCtlIsTakenByRaftsRules(t *testing.T) {
	old := Log{Cluster: "a", Start: 30, StartTerm: 3, Last: 40, Committed: 40, Received: 40}
	for name, leader := range map[string]Log{
		"the leader has compacted":   {Cluster: "a", Start: 50, StartTerm: 3, Last: 60, Committed: 60, Terms: []Term{term(4, 51, "four")}},
		"the leader has every entry": logTo(60, term(1, 2, "one"), term(3, 20, "three"), term(4, 51, "four")),
	} {
		kinship, _ := leader.History(60).Compare(old, "a", 4)

		assert.Equal(t, Contained, kinship, name)
	}
}

func TestCompactedFileWithoutANoteProvesNothingInAClusterThatAlwaysHadOne(t *testing.T) {
	old := Log{Cluster: "a", Start: 2, StartTerm: 1, Last: 4, Committed: 4, Received: 4}
	leader := logTo(14, term(1, 2, "one"))
	leader.Noted = FirstHistory("a", nil)
	for name, history := range map[string]History{"its own": leader.History(14), "a successor": leader.Successor("new", 1000, nil, nil)} {
		kinship, _ := history.Compare(old, history.Cluster, 1)

		assert.Equal(t, Unrelated, kinship, name)
	}
}

func TestSuccessorOfAClusterFromOvnCtlExpectsANoteOnlyInItsOwnFiles(t *testing.T) {
	successor := logTo(14, term(1, 2, "one")).Successor("new", 1000, nil, nil)
	old := Log{Cluster: "a", Start: 2, StartTerm: 1, Last: 4, Committed: 4, Received: 4}
	kinship, _ := successor.Compare(old, "new", 1)
	assert.Equal(t, Contained, kinship)

	member := Log{Cluster: "new", Start: 1000, StartTerm: 1, Last: 1020, Committed: 1020, Noted: successor}
	member.Terms = []Term{{Cluster: "new", Number: 1, First: 1001, ID: "one", FirstData: 1001}}
	own := Log{Cluster: "new", Start: 1005, StartTerm: 1, Last: 1010, Committed: 1010, Received: 1010}
	kinship, _ = member.History(1020).Compare(own, "new", 1)
	assert.Equal(t, Unrelated, kinship)
}

func TestFileThatWasCompactedBeforeItsFirstLeadersNoteProvesNothing(t *testing.T) {
	old := Log{Cluster: "a", Start: 2, StartTerm: 1, Last: 4, Committed: 4, Received: 4, Noted: FirstHistory("a", nil)}

	kinship, _ := logTo(14, term(1, 2, "one")).History(14).Compare(old, "a", 1)

	assert.Equal(t, Unrelated, kinship)
}

func TestLeaderWithAJoinedLogSaysWhichTermProvesNothing(t *testing.T) {
	first, own, third := term(1, 2, "one"), term(2, 8, "own"), term(3, 15, "three")
	joined := logTo(20, first, own, third)
	joined.Noted = logTo(18, first, term(2, 8, "theirs"), third).History(18)
	compacted := Log{Cluster: "a", Start: 20, StartTerm: 3, Last: 20, Committed: 20, Noted: joined.History(20)}
	histories := map[string]History{
		"at first": joined.History(20), "compacted": compacted.History(20), "recovered": compacted.Successor("new", 1000, nil, nil),
	}
	for name, history := range histories {
		for _, last := range []uint64{12, 17} {
			kinship, _ := history.Compare(logTo(last, first, own), history.Cluster, history.termAt(history.Index).Number)

			assert.Equal(t, Unrelated, kinship, "%s, to entry %d", name, last)
		}
	}
	kinship, _ := joined.History(20).Compare(logTo(6, first), "a", 3)
	assert.Equal(t, Contained, kinship, "a copy from before that term")
}

func TestOwnLogOutranksANoteFromATwinOfItsTerm(t *testing.T) {
	twin := Log{Cluster: "a", Start: 10, StartTerm: 1, Last: 20, Committed: 20, Terms: []Term{term(1, 11, "theirs")}}
	twin.Noted = History{Cluster: "a", Index: 10, Terms: []Term{NewTerm("a", 1, 10, "")}}
	joined := twin
	joined.Terms, joined.Noted = []Term{term(1, 11, "own")}, twin.History(20)

	assert.NotZero(t, twin.History(20).firstDifference(joined.History(20)))
}

func TestClusterThatHadQuorumLeavesItsSuccessorNoTerms(t *testing.T) {
	source := logTo(20, term(1, 2, "one"))
	next := source.Successor("new", 1000, nil, []Answer{memberAt(1, "a", 9, true), memberAt(2, "a", 9, true)})

	kinship, _ := next.Compare(source, "new", 1)

	assert.Equal(t, Unrelated, kinship)
}

func TestFileIsCompactedOnlyFromItsOwnServersLog(t *testing.T) {
	earlier := logTo(20, term(1, 2, "one"), term(2, 8, "two"))
	for name, c := range map[string]struct {
		present     Log
		isCompacted bool
	}{
		"at one of its entries":       {Log{Start: 18, StartTerm: 2}, true},
		"a leader's file, further on": {Log{Start: 21, StartTerm: 2}, false},
		"a leader's file, of a fork":  {Log{Start: 18, StartTerm: 3}, false},
		"after a new join":            {Log{Start: 18, StartTerm: 2, Server: "new"}, false},
	} {
		assert.Equal(t, c.isCompacted, c.present.IsCompactedFrom(earlier), name)
	}
}

func TestEarlierLogHasTheIDThatACompactionHid(t *testing.T) {
	earlier := logTo(20, term(1, 2, "one"), term(2, 8, "two"))
	earlier.Noted = earlier.History(5)
	compacted := Log{Cluster: "a", Start: 20, StartTerm: 2, Last: 20, Committed: 20, Noted: earlier.Noted}
	require.Equal(t, hiddenID, compacted.History(20).termAt(20).ID)

	assert.Equal(t, earlier.History(20), compacted.After([]Log{earlier}).History(20))
}

func TestJoinedLogThatWasCompactedLeavesItsSuccessorNoTerms(t *testing.T) {
	peer := logTo(20, term(1, 2, "one"), term(2, 8, "theirs"))
	compacted := Log{Cluster: "a", Start: 20, StartTerm: 2, Last: 20, Committed: 20, Noted: peer.History(20)}
	for id, want := range map[string]Kinship{"theirs": Contained, "own": Unrelated} {
		before := logTo(20, term(1, 2, "one"), term(2, 8, id))
		next := compacted.Successor("new", 1000, []Log{before}, nil)

		kinship, _ := next.Compare(peer, "new", 1)

		assert.Equal(t, want, kinship, id)
		assert.Equal(t, want == Unrelated, compacted.IsJoinedTo(before), id)
	}
}

func TestRecoveredClusterKnowsWhereItsSourceEnded(t *testing.T) {
	first := term(1, 2, "one")
	next := logTo(20, first).Successor("new", 1000, nil, nil, "stray", "", "a")
	require.Equal(t, []guard.ClusterID{"a", "stray"}, next.Replaces)

	behind, _ := next.Compare(logTo(20, first), "new", 1)
	ahead, fork := next.Compare(logTo(21, first), "new", 1)
	next.Discards = next.Replaces
	restored, _ := next.Compare(logTo(21, first), "new", 1)

	assert.Equal(t, []Kinship{Contained, Forked, Contained}, []Kinship{behind, ahead, restored})
	assert.EqualValues(t, 20, fork)
}

func TestHistoryIsBoundedAndKeepsWhatAnAbsentNodeNeeds(t *testing.T) {
	var terms []Term
	for number := range uint64(200) {
		terms = append(terms, term(number+1, 10*number+2, "id"))
	}
	history := logTo(3000, terms...).History(3000)

	short, err := versioned.Decode[History](versioned.Encode(history.Shortened(false)))

	require.NoError(t, err)
	assert.Equal(t, history.Shortened(false), short)
	assert.Len(t, short.Terms, mostTerms)
	assert.Len(t, history.Shortened(true).Terms, fewTerms)
	early, _ := short.Compare(logTo(30, terms[:2]...), "a", 200)
	middle, _ := short.Compare(logTo(1005, terms[:101]...), "a", 200)
	assert.Equal(t, []Kinship{Forked, Unrelated}, []Kinship{early, middle})
}

func TestMemberTakesClientsOnlyForTheCloudsCluster(t *testing.T) {
	closed := func(a Answer) Answer { a.Closed = true; return a }
	successor, stalled := replacementAt(2, "a"), replacementAt(2, "a")
	stalled.Connected = false
	own, forked := memberAt(1, "a", 100, true), logTo(25, term(1, 2, "one"))
	leader, follower, stray := memberAt(2, "a", 90, true), memberAt(3, "a", 90, true), memberAt(1, "b", 0, true)
	leader.Leader, leader.History = true, logTo(40, term(1, 2, "one"), term(2, 21, "two")).History(40)
	compacted := Log{Cluster: "a", Start: 40, StartTerm: 2, Last: 40, Committed: 40, Noted: leader.History}
	leaderOfFive := leader
	leaderOfFive.Listing = Listing{Cluster: "a", IDs: []string{"1000", "2000", "3000", "4000", "5000"}}
	for name, c := range map[string]struct {
		review Review
		step   Step
	}{
		"silent peers":                      {Review{Own: closed(own), Peers: []Answer{{Standing: Silent}}}, Serve},
		"its successor answers":             {Review{Own: own, Peers: []Answer{successor}}, Join},
		"its successor has no quorum":       {Review{Own: own, Peers: []Answer{stalled}}, KeepWaiting},
		"the witness names it all the same": {Review{Own: own, Peers: []Answer{successor}, Witnessed: "a"}, Serve},
		"the witness names a third":         {Review{Own: own, Peers: []Answer{successor}, Witnessed: "b"}, KeepWaiting},
		"its successor has a rival":         {Review{Own: own, Peers: []Answer{successor, memberAt(3, "b", 9, true)}}, KeepWaiting},
		"an empty stray answers":            {Review{Own: closed(own), Peers: []Answer{memberAt(2, "b", 0, true)}}, Serve},
		"it is the empty stray":             {Review{Own: stray, Peers: []Answer{memberAt(2, "a", 9, true)}}, KeepWaiting},
		"a larger disk without quorum":      {Review{Own: own, Peers: []Answer{memberAt(2, "b", 900, false)}}, Serve},
		"the same, before it has clients":   {Review{Own: closed(own), Peers: []Answer{memberAt(2, "b", 900, false)}}, KeepWaiting},
		"an equal is open, and it is not":   {Review{Own: closed(own), Peers: []Answer{memberAt(2, "b", 100, true)}}, KeepWaiting},
		"its log has forked":                {Review{Own: own, Log: &forked, Members: 3, Peers: []Answer{leader, follower}}, Join},
		"the same, and too few to join it":  {Review{Own: own, Log: &forked, Members: 3, Peers: []Answer{leader}}, KeepWaiting},
		"only an earlier log shows the fork": {
			Review{Own: own, Log: &compacted, Earlier: []Log{forked}, Members: 3, Peers: []Answer{leader, follower}}, Join},
		"its log is the leader's": {Review{Own: own, Log: &compacted, Members: 3, Peers: []Answer{leader, follower}}, Serve},
		"too few by the leader's list": {
			Review{Own: own, Log: &forked, Members: 3, Peers: []Answer{leaderOfFive, follower}}, KeepWaiting},
	} {
		assert.Equal(t, c.step, c.review.Decide().Step, name)
	}
}

func TestNoEmptyClusterIsCreatedBesideABackup(t *testing.T) {
	backup := func(a *Answer) { a.Saved = &guard.Saved{Kind: guard.InBackup, Name: "s3://b"} }
	bootstrap := func(a *Answer) { a.Bootstrap = true }

	all := Startup{Own: blankAt(1), Peers: []Answer{blankAt(2, backup)}}.Decide()
	alone := Startup{Own: blankAt(1, backup, bootstrap), Peers: []Answer{{Standing: Silent}}}.Decide()

	assert.Equal(t, []Step{KeepWaiting, Provision}, []Step{all.Step, alone.Step})
	assert.Contains(t, all.Why, "192.0.2.2 has the backup at s3://b")
}
