package journal_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// flush has all that the server has written put in a segment.
func flush(s *journaltest.Server) {
	s.StopRecording()
	s.Record()
}

func spoil(t *testing.T, g journal.Generation, s journal.Segment) (path string) {
	path = g.PathOf(s)
	packed := testenv.ReadFile(t, path)
	testenv.WriteFile(t, path, packed[:len(packed)-8]+"XXXXXXXX")
	return path
}

func TestDamagedSegmentIsReadAndMendedFromTheFile(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *journaltest.Server) {
		addSwitch(s, "a")
		flush(s)
		addSwitch(s, "b")
		flush(s)
		g := s.Journal.Generations()[0]
		for _, segment := range g.Segments() {
			spoil(t, g, segment)
		}
		addSwitch(s, "c")
		const whole = "adds a:1; adds b:1; adds c:1; 0 gaps"

		assert.Equal(t, whole, story(t, s.Journal), "while the file is there")
		s.Compact()
		assert.Equal(t, whole, story(t, s.Journal), "once it has gone")
		assert.Contains(t, s.Log.String(), "is written anew")
	})
}

func TestMissingSegmentIsWrittenAnewFromTheFile(t *testing.T) {
	s := journaltest.Start(t, false)
	addSwitch(s, "a")
	s.StopRecording()
	addSwitch(s, "b")
	g := s.Journal.Generations()[0]
	before := len(g.Segments())
	s.Record()
	// A recorder that is only starting goes on from the segments that it finds, and so misses none.
	require.Eventually(t, func() bool { return len(g.Segments()) > before }, time.Minute, time.Millisecond)
	require.NoError(t, os.Remove(g.PathOf(g.Segments()[0])))

	s.Compact()

	assert.Equal(t, "adds a:1; adds b:1; 0 gaps", story(t, s.Journal))
	assert.Contains(t, s.Log.String(), "lacked the segment after byte 0")
}

func TestDamagedSegmentWithoutItsFileIsAGapAndOneEvent(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *journaltest.Server) {
		addSwitch(s, "a")
		s.StopRecording()
		addSwitch(s, "b")
		inGap := journaltest.Moment()
		addSwitch(s, "c")
		sound := len(s.Journal.Generations()[0].Segments())
		s.Record()
		s.Compact()
		addSwitch(s, "d")
		g := s.Journal.Generations()[0]
		path := spoil(t, g, g.Segments()[sound])

		assert.Equal(t, "adds a:1; new file:2; adds d:1; 1 gaps", story(t, s.Journal))
		_, choice, err := history.StateAt(t.Context(), s.Journal.OpenLogs, inGap, nil)
		require.NoError(t, err)
		require.NotNil(t, choice.Gap)
		assert.Equal(t, path, choice.Gap.Damaged)
		s.Journal.ReportDamage(s.Log, path)
		s.Journal.ReportDamage(s.Log, path)
		assert.Equal(t, 1, strings.Count(s.Log.String(), "has a gap from the damaged "+path))
	})
}

func TestLossIsKeptWhenPruningCannotMakeTheRoom(t *testing.T) {
	s := journaltest.Start(t, false)
	addSwitch(s, "a")
	require.NoError(t, s.Journal.AddNote(journal.Note{Time: time.Now(), Lineage: "a", Loss: &history.Loss{Time: time.Now()}}))
	s.Compact()
	s.StopRecording()
	// The reserve grows with the databases, so this one leaves no room on any disk, and takes none.
	sb := testenv.WriteFile(t, s.Journal.Paths()[1], "")
	require.NoError(t, os.Truncate(sb, 1<<42))
	addSwitch(s, "b")

	s.Record()

	require.Eventually(t, s.Journal.IsPaused, time.Minute, 10*time.Millisecond)
	assert.Equal(t, "adds a:1; adds b:1; 0 gaps", story(t, s.Journal))
}

func TestNotesKeepTheirOrderWhenTheClockGoesBack(t *testing.T) {
	j := journal.Journal{Stores: []string{t.TempDir()}}
	for i, ahead := range []time.Duration{time.Hour, 0} {
		loss := history.Loss{Kind: history.LossKind(fmt.Sprint(i))}
		require.NoError(t, j.AddNote(journal.Note{Time: time.Now().Add(ahead), Lineage: "a", Loss: &loss}))
	}

	assert.EqualValues(t, "1", j.LastLoss().Kind)
}

func TestSpanHoldsATimeThatTheClockWentBackOver(t *testing.T) {
	hour := func(n int) time.Time { return time.Date(2026, 1, 31, n, 0, 0, 0, time.UTC) }
	for name, c := range map[string]struct {
		began      []int
		overlaps   int
		at         time.Time
		first, end int
	}{
		"a steady clock":                         {[]int{1, 3, 5}, 0, hour(4), 1, 2},
		"the latest":                             {[]int{1, 9, 5}, 0, history.EndOfTime, 2, 3},
		"a generation that began ahead":          {[]int{1, 9, 5}, 0, hour(4), 0, 2},
		"the clock went back within one":         {[]int{1, 3, 5}, 8, hour(6), 1, 3},
		"a step long ago adds nothing to replay": {[]int{1, 23, 3, 5, 7}, 0, hour(8), 4, 5},
	} {
		var headers []journal.Header
		for _, began := range c.began {
			headers = append(headers, journal.Header{Began: hour(began)})
		}
		headers[len(headers)-1].Overlaps = hour(c.overlaps)

		first, end := journal.Span(headers, c.at, c.at)

		assert.Equal(t, [2]int{c.first, c.end}, [2]int{first, end}, name)
	}
}
