package brake

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// besideSB is the brake's half beside a real SB that has its global row.
type besideSB struct {
	*running
	t       *testing.T
	control string
}

func startSB(t *testing.T) besideSB {
	testenv.NeedOVN(t)
	dir := testenv.Dir(t)
	path := testenv.Create(t, filepath.Join(dir, ovn.SB.FileName()), testenv.SBSchema)
	socket, control := testenv.Serve(t, path)
	paths := func() ovn.Pair[string] { return ovn.Pair[string]{ovn.SB: path} }
	sb := besideSB{t: t, control: control, running: &running{
		Brake:   Brake{Socket: func() string { return socket }, Log: &journaltest.Log{T: t}},
		journal: journal.Journal{DB: ovn.SB, Stores: []string{dir}, Paths: paths},
	}}
	sb.write(ovsdb.Insert(global, "global", ovsdb.Columns{}))
	return sb
}

func (sb besideSB) write(operations ...ovsdb.Operation) []ovsdb.Result {
	sb.t.Helper()
	results, err := sb.transact(sb.t.Context(), operations...)
	require.NoError(sb.t, err)
	return results
}

func (sb besideSB) writeHold() {
	sb.write(ovsdb.SetKey(global, ovsdb.Where{}, column, HoldKey, versioned.Encode(Hold{Since: journaltest.Moment(), First: "a"})))
}

// background runs a job until the test ends.
func (sb besideSB) background(job func() error) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = job() // its context ends it
	}()
	sb.t.Cleanup(func() { <-ended })
}

func TestRevertThatFollowsACompactionIsNotUndoneByTheNext(t *testing.T) {
	sb := startSB(t)
	recorder := journal.Recorder{Journal: sb.journal, Retention: journal.Retention{Age: time.Hour, Bytes: 1 << 30}, Log: sb.Log}
	sb.background(func() error { return recorder.Run(t.Context()) })
	require.Eventually(t, sb.journal.IsCurrent, time.Minute, time.Millisecond)
	sb.write(ovsdb.Insert("Datapath_Binding", "d", ovsdb.Columns{"tunnel_key": 1, "external_ids": ovsdb.Map("logical-switch", "4f7c1a52")}))
	sb.leave(evidence{From: sb.end(), Steps: []step{{{Hint: "4f7c1a52", IsDeleted: true}}}})
	sb.writeHold()
	sb.write(ovsdb.Delete("Datapath_Binding", ovsdb.Where{}))
	testenv.Run(t, "ovs-appctl", "-t", sb.control, "ovsdb-server/compact")

	for _, occasion := range []string{"when the hold begins", "when the lock was lost"} {
		sb.readState()
		require.NoError(t, sb.revert(t.Context()))

		assert.Len(t, sb.write(ovsdb.Select("Datapath_Binding", "tunnel_key"))[0].Rows, 1, occasion)
		sb.write(ovsdb.Delete("Datapath_Binding", ovsdb.Where{}))
	}
}

func (sb besideSB) end() mark {
	var ends marks
	ends.note(sb.journal.Path())
	return ends.before(time.Now())
}

func (sb besideSB) leave(e evidence) {
	e.First = "a"
	require.NoError(sb.t, statefile.WriteVolatile(sb.evidencePath(), e))
}

func (sb besideSB) readState() *State {
	sb.state.Store(new(StateIn(sb.write(ovsdb.Select(global, column))[0].Rows[0][column])))
	return sb.state.Load()
}

func TestHoldSaysRevertedOnlyOfWhatItHasSeen(t *testing.T) {
	for want, evidenceOf := range map[string]func(besideSB) evidence{
		"instances keep their network": func(sb besideSB) evidence { return evidence{From: sb.end()} },
		"may be cut off":               func(besideSB) evidence { return evidence{From: mark{Fingerprint: "another file's", Offset: 1}} },
		"cut off (among them p1)":      func(sb besideSB) evidence { return evidence{From: sb.end(), Ports: []string{"p1"}} },
	} {
		sb := startSB(t)
		sb.leave(evidenceOf(sb))
		sb.writeHold()
		sb.readState()

		require.NoError(t, sb.revert(t.Context()))

		assert.Contains(t, sb.readState().Hold.Outcome(), want)
	}
}

func TestRevertThatKeepsFailingEndsWithThePortsThatAreCutOff(t *testing.T) {
	sb := startSB(t)
	sb.leave(evidence{From: sb.end(), Ports: []string{"p1"}})
	sb.writeHold()
	sb.readState()
	sb.journal.Paths = func() ovn.Pair[string] { return ovn.Pair[string]{} }
	require.Error(t, sb.revertOrGiveUp(t.Context()))
	sb.failingSince = time.Now().Add(-revertPatience)

	require.NoError(t, sb.revertOrGiveUp(t.Context()))

	assert.Equal(t, []string{"p1"}, sb.readState().Hold.CutOffPorts)
}
