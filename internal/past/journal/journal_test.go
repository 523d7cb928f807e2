package journal_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func addSwitch(s *journaltest.Server, name string) {
	s.Transact(ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{"name": name}), ovsdb.Comment("adds "+name))
}

// story lists the switches that the journal shows being added, and its gaps.
func story(t *testing.T, j journal.Journal) (text string) {
	listing, err := history.List(t.Context(), j.OpenLogs, history.Filter{Only: dbfile.Selection{"logical_switch"}})
	require.NoError(t, err)
	for _, transaction := range listing.Transactions {
		text += fmt.Sprintf("%s%s:%d; ", transaction.Comment, transaction.Sum, len(transaction.Tables[0].Rows))
	}
	return text + fmt.Sprint(len(listing.Gaps), " gaps")
}

func inBothModes(t *testing.T, test func(*testing.T, *journaltest.Server)) {
	for name, clustered := range map[string]bool{"standalone": false, "clustered": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, journaltest.Start(t, clustered))
		})
	}
}

func TestJournalGoesOnThroughRestartsAndShowsWhatItMissedAsAGap(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *journaltest.Server) {
		addSwitch(s, "a")
		s.Compact()
		addSwitch(s, "b")
		s.StopRecording()
		addSwitch(s, "c")
		s.Record()
		s.Compact()
		assert.Equal(t, "adds a:1; adds b:1; adds c:1; 0 gaps", story(t, s.Journal))

		s.StopRecording()
		addSwitch(s, "d")
		inGap := journaltest.Moment()
		addSwitch(s, "e")
		s.Compact()
		addSwitch(s, "f")
		const whole = "adds a:1; adds b:1; adds c:1; new file:2; adds f:1; 1 gaps"
		assert.Equal(t, whole, story(t, s.Journal), "with no recorder")
		s.Record()
		assert.Equal(t, whole, story(t, s.Journal))

		state, choice, err := history.StateAt(t.Context(), s.Journal.OpenLogs, inGap, nil)
		require.NoError(t, err)
		assert.NotNil(t, choice.Gap)
		assert.Equal(t, 3, state.Count("Logical_Switch"))
	})
}

func TestJournalGoesOnThroughAConversion(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *journaltest.Server) {
		addSwitch(s, "a")
		before := journaltest.Moment()
		testenv.Run(t, "ovsdb-client", "convert", "unix:"+s.Socket, testenv.SchemaFile(t, testenv.NBSchema, "99.0.0", testenv.AddColumn))
		addB := `["OVN_Northbound",{"op":"insert","table":"Logical_Switch","row":{}},{"op":"comment","comment":"adds b"}]`
		testenv.Run(t, "ovsdb-client", "transact", "unix:"+s.Socket, addB)

		assert.Equal(t, "adds a:1; adds b:1; 0 gaps", story(t, s.Journal))
		state, _, err := history.StateAt(t.Context(), s.Journal.OpenLogs, before, nil)
		require.NoError(t, err)
		assert.NotEqualValues(t, "99.0.0", state.Schema.Version)
	})
}

func TestResyncIsOneSumAndNoLoss(t *testing.T) {
	active, backup := journaltest.Start(t, false), journaltest.Start(t, false)
	control := func(command ...string) {
		testenv.Run(t, "ovs-appctl", append([]string{"-t", backup.Control}, command...)...)
	}
	follow := func(switches int) {
		control("ovsdb-server/set-active-ovsdb-server", "unix:"+active.Socket)
		control("ovsdb-server/connect-active-ovsdb-server")
		require.Eventually(t, func() bool { return backup.Dump().Count("Logical_Switch") == switches }, time.Minute, 10*time.Millisecond)
		control("ovsdb-server/disconnect-active-ovsdb-server")
	}
	for i := range 20 {
		addSwitch(active, fmt.Sprint(i))
	}
	follow(20)
	addSwitch(active, "later")
	follow(21)

	assert.Equal(t, "resync:20; resync:1; 0 gaps", story(t, backup.Journal))
	h, loss, err := history.OpenToLastLoss(t.Context(), backup.Journal.OpenLogs, time.Now())
	require.NoError(t, err)
	h.Close()
	assert.Nil(t, loss)
}

func TestRestoredFileDoesNotRewriteThePast(t *testing.T) {
	s := journaltest.Start(t, false)
	addSwitch(s, "a")
	addSwitch(s, "b")
	old := testenv.ReadFile(t, s.Journal.Path())
	addSwitch(s, "c")
	before := journaltest.Moment()
	addSwitch(s, "d")
	time.Sleep(20 * time.Millisecond) // a file's date is coarse
	addSwitch(s, "e")

	require.NoError(t, os.Rename(testenv.WriteFile(t, s.Journal.Path()+".old", old), s.Journal.Path()))

	assert.Equal(t, "adds a:1; adds b:1; adds c:1; adds d:1; adds e:1; new file:3; 0 gaps", story(t, s.Journal))
	state, _, err := history.StateAt(t.Context(), s.Journal.OpenLogs, before, nil)
	require.NoError(t, err)
	assert.Equal(t, 3, state.Count("Logical_Switch"))
}

func TestFileThatIsOverwrittenInPlaceBeginsAGeneration(t *testing.T) {
	s, other := journaltest.Start(t, false), journaltest.Start(t, false)
	addSwitch(other, "a")
	addSwitch(other, "b")
	require.Eventually(t, func() bool { return len(s.Journal.Generations()[0].Segments()) > 0 }, time.Minute, time.Millisecond)
	reader := s.Journal.Open(s.Journal.Generations()[0])
	defer reader.Close()

	// As cp does while the recorder sleeps.
	file, err := os.OpenFile(s.Journal.Path(), os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteString(testenv.ReadFile(t, other.Journal.Path()))
	require.NoError(t, errors.Join(err, file.Close()))
	s.StopRecording()

	assert.True(t, s.Journal.IsCurrent())
	assert.False(t, reader.IsLive(s.Journal.Path()))
	assert.NotContains(t, s.Log.String(), "not being recorded")
}

func TestCompactionWhileTheJournalIsBeingOpenedHidesNoWrite(t *testing.T) {
	s := journaltest.Start(t, false)
	s.StopRecording()
	addSwitch(s, "a")
	j, looks := s.Journal, 0
	j.Paths = func() ovn.Pair[string] {
		if looks++; looks == 2 {
			s.Compact()
		}
		return s.Journal.Paths()
	}

	assert.Equal(t, "new file:1; 1 gaps", story(t, j))
}

// bulk is about 100 kB that does not compress.
func bulk() string {
	var text strings.Builder
	for range 6000 {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestTimeAroundALossIsPrunedLast(t *testing.T) {
	s := journaltest.Start(t, false)
	s.StopRecording()
	require.NoError(t, os.RemoveAll(s.Journal.Stores[0]))
	day := func(n int) time.Time { return time.Now().AddDate(0, 0, -n) }
	for _, age := range []int{30, 20, 19, 10, 5, 4, 3, 2} {
		g, err := s.Journal.Add(journal.Header{Name: fmt.Sprint("1", 99-age), Began: day(age)})
		require.NoError(t, err)
		testenv.WriteFile(t, g.PathOf(journal.Segment{To: 1, Time: day(age)}), strings.Repeat("x", 1<<20))
	}
	lostAt := day(20).Add(time.Hour)
	require.NoError(t, s.Journal.AddNote(journal.Note{Time: lostAt, Lineage: "a", Loss: &history.Loss{Time: lostAt}}))
	agesLeftBy := func(bytes int64) (ages []int) {
		s.Retention = journal.Retention{Age: 7 * 24 * time.Hour, Bytes: bytes}
		s.Record()
		s.StopRecording()
		for _, g := range s.Journal.Generations() {
			ages = append(ages, int(time.Since(g.Began).Hours()/24))
		}
		return ages
	}

	assert.Equal(t, []int{20, 10, 5, 4, 3, 2, 0}, agesLeftBy(1<<30))
	assert.NotContains(t, s.Log.String(), "early")
	assert.Equal(t, []int{20, 2, 0}, agesLeftBy(5<<19))
	assert.Equal(t, 4, strings.Count(s.Log.String(), " kB), to keep its limit"))
	assert.Equal(t, []int{20, 0}, agesLeftBy(3<<19))
	assert.Equal(t, []int{0}, agesLeftBy(1<<19))
}

func TestJournalPausesAtItsLimitAndTheFileStillServesReaders(t *testing.T) {
	s := journaltest.Start(t, false)
	s.StopRecording()
	s.Transact(ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{"name": bulk()}))
	s.Retention.Bytes = 50 << 10
	s.Record()

	require.Eventually(t, s.Journal.IsPaused, time.Minute, 10*time.Millisecond)
	assert.Contains(t, s.Log.String(), "no room")
	assert.Equal(t, ":1; 0 gaps", story(t, s.Journal))

	s.Transact(ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	s.Compact()
	require.Eventually(t, func() bool { return !s.Journal.IsPaused() }, time.Minute, 10*time.Millisecond)
}

func TestOnlyWholeRecordsCountAndALargeOneSpansSegments(t *testing.T) {
	small, large := testenv.Record(`{}`), testenv.Record(`{"_comment":"`+strings.Repeat("x", journal.SegmentSize)+`"}`)
	file := small + large + small[:20]
	var segments []journal.Segment

	end, err := journal.Cut(strings.NewReader(file), 0, int64(len(file)), func(s journal.Segment, plain []byte) error {
		assert.Equal(t, file[s.From:s.To], string(plain))
		parsed, ok := journal.ParseSegment(s.Name())
		assert.True(t, ok)
		segments = append(segments, parsed)
		return nil
	})

	require.NoError(t, err)
	assert.EqualValues(t, len(small+large), end)
	assert.Len(t, journal.Chain(segments), 2)
	assert.Empty(t, journal.Chain(segments[:1]), "it ends within a record")
	assert.Empty(t, journal.Chain(segments[1:]), "it has a hole")
}
