package raftguard

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

func TestDiagnosisNamesEachFaultWithItsCommand(t *testing.T) {
	fault := func(code guard.Code) func(*Answer) { return func(a *Answer) { a.Fault = &guard.Reason{Code: code} } }
	closed, ahead := func(a *Answer) { a.Closed = true }, func(a *Answer) { a.Index += maxLag + 1 }
	replaced := func(a *Answer) { a.Server = "ffff" }
	const recoverNB = "ovndb-ocf raft recover --db nb"
	for name, c := range map[string]struct {
		states         PeerStates
		code           guard.Code
		command, where string
	}{
		"provisional, alone":  {PeerStates{DB: "nb", Answers: []Answer{blankAt(1, provisional)}}, Provisional, recoverNB, "192.0.2.1"},
		"provisional, chosen": {PeerStates{DB: "nb", Answers: []Answer{up(1, provisional, closed)}}, Provisional, recoverNB, "192.0.2.1"},
		"provisional, beside": {PeerStates{Answers: []Answer{blankAt(1, provisional), up(2), up(3)}}, NotReady, "", ""},
		"no quorum":           {statesOf(up(1, cutOff), up(2, cutOff)), NoQuorum, recoverNB, "192.0.2.1"},
		"down":                {statesOf(up(1), up(2), down(3)), Down, "ovndb-ocf raft remove --db nb 3000", "a member"},
		"replaced":            {statesOf(up(1), up(2), up(3, replaced)), Ghost, "ovndb-ocf raft remove --db nb 3000", "a member"},
		"cut off":             {statesOf(up(1), up(2), up(3, cutOff)), CutOff, "ovndb-ocf raft repair --db nb", "192.0.2.3"},
		"closed":              {statesOf(up(1), up(2, closed)), Closed, "ovn-nbctl --no-leader-only get-connection", "192.0.2.2"},
		"diverged":            {statesOf(up(1), up(2, diverged)), Diverged, "ovndb-ocf raft repair --db nb", "192.0.2.2"},
		"damaged":             {statesOf(up(1), up(2, fault(guard.Damaged))), guard.Damaged, "ovndb-ocf raft compact --db nb", "192.0.2.2"},
		"credentials":         {statesOf(up(1), up(2, fault(Credentials))), Credentials, "ovndb-ocf events", "192.0.2.2"},
		"lagging":             {statesOf(up(1, ahead), up(2)), Lagging, "", ""},
	} {
		problems, warnings := c.states.Diagnose()

		require.Len(t, problems, 1, name)
		assert.Equal(t, c.code, problems[0].Code, name)
		assert.Equal(t, c.command, problems[0].Command, name)
		assert.Equal(t, c.where, problems[0].Where, name)
		assert.Empty(t, warnings, name)
	}
}

func TestSplitIsReportedWithWhatIsKnownOfIt(t *testing.T) {
	for message, states := range map[string]PeerStates{
		"the stray cluster b":      {Answers: []Answer{up(1), memberAt(2, "b", 3, true)}},
		"their data does not tell": {Answers: []Answer{up(1), memberAt(2, "b", 90, true)}},
		"the witness names b":      {Answers: []Answer{up(1)}, Witnessed: "b"},
	} {
		problems, _ := states.Diagnose()

		require.Len(t, problems, 1, message)
		assert.Equal(t, Split, problems[0].Code, message)
		assert.Contains(t, problems[0].Message, message)
	}
}

func TestNoRecoveryIsAdvisedWhileAPeerCannotBeAsked(t *testing.T) {
	problems, _ := statesOf(up(1, cutOff), Answer{Address: host(2), Standing: Unresponsive}).Diagnose()

	require.Len(t, problems, 1)
	assert.Equal(t, NotReady, problems[0].Code)
}

func TestNodeThatHasLeftIsOnlyAWarning(t *testing.T) {
	states := statesOf(up(1, func(a *Answer) { a.Index += maxLag }), up(2))
	states.Answers = append(states.Answers, blankAt(3, func(a *Answer) { a.Left = true }), down(4))

	problems, warnings := states.Diagnose()

	assert.Empty(t, problems)
	require.Len(t, warnings, 2)
	assert.Contains(t, warnings[0], "192.0.2.3 has left the cluster")
	assert.Contains(t, warnings[1], "192.0.2.4 is among the peers, but is no member")
}
