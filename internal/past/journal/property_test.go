package journal_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

const modelSchema = `{"name":"OVN_Northbound","version":"1.0.0","tables":{` +
	`"NB_Global":{"columns":{"name":{"type":"string"}},"isRoot":true},` +
	`"Logical_Switch":{"columns":{"name":{"type":"string"}},"isRoot":true}}}`

// write is one transaction, which adds a switch with its number for a name.
type write struct {
	number int
	date   time.Time
	// offset is that of its record, and switches are those of the database after it.
	offset   int64
	switches []int
	// generation is the one that has it. isSpoiled says that a segment which it needs was damaged beyond mending.
	generation string
	isSpoiled  bool
}

// model plays the server, so that it can choose the dates and cut the file. The recorder and the readers are real.
type model struct {
	*testing.T
	random  *rand.Rand
	journal journal.Journal
	// skew is how far the server's clock is off.
	skew     time.Duration
	switches []int
	// writes has all that were made, and tail those that the file has as records of their own.
	writes, tail []*write
}

func newModel(t *testing.T, seed uint64, skew time.Duration) *model {
	dir := t.TempDir()
	paths := func() ovn.Pair[string] { return ovn.Pair[string]{filepath.Join(dir, "nb.db")} }
	m := &model{T: t, random: rand.New(rand.NewPCG(seed, 0)), journal: journal.Journal{Stores: []string{dir}, Paths: paths}, skew: skew}
	m.replaceFile()
	return m
}

func (m *model) record(body string, date time.Time) string {
	return testenv.Record(fmt.Sprintf(`{%s,"_date":%d}`, body, date.UnixMilli()))
}

// now gives no two records the same date.
func (m *model) now() time.Time {
	return journaltest.Moment().Add(m.skew).Truncate(time.Millisecond)
}

func switchRows(numbers ...int) string {
	var rows []string
	for _, n := range numbers {
		rows = append(rows, fmt.Sprintf(`"00000001-0000-4000-8000-%012x":{"name":"%d"}`, n, n))
	}
	return `"Logical_Switch":{` + strings.Join(rows, ",") + "}"
}

// catchUp runs a recorder until it has all of the file.
func (m *model) catchUp() {
	ctx, cancel := context.WithCancel(m.Context())
	cancel()
	retention := journal.Retention{Age: time.Hour, Bytes: 1 << 30}
	recorder := journal.Recorder{Journal: m.journal, Retention: retention, Log: &journaltest.Log{T: m}}
	require.NoError(m, recorder.Run(ctx))
	require.True(m, m.journal.IsCurrent())
	generations := m.journal.Generations()
	for _, w := range m.writes {
		if w.generation == "" {
			w.generation = generations[len(generations)-1].Name
		}
	}
}

func (m *model) write() {
	file, err := os.OpenFile(m.journal.Path(), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(m, err)
	defer file.Close()
	info, err := file.Stat()
	require.NoError(m, err)
	w := &write{number: len(m.writes), date: m.now(), offset: info.Size()}
	m.switches = append(slices.Clone(m.switches), w.number)
	w.switches = m.switches
	_, err = file.WriteString(m.record(fmt.Sprintf(`%s,"_comment":"%d"`, switchRows(w.number), w.number), w.date))
	require.NoError(m, err)
	m.writes, m.tail = append(m.writes, w), append(m.tail, w)
}

func (m *model) replaceFile() {
	const global = `"NB_Global":{"00000000-0000-4000-8000-000000000000":{}},`
	path := m.journal.Path()
	testenv.WriteFile(m, path+".tmp", testenv.Record(modelSchema)+m.record(global+switchRows(m.switches...), m.now()))
	require.NoError(m, os.Rename(path+".tmp", path))
	m.tail = nil
	m.catchUp()
}

func (m *model) compact() {
	m.catchUp()
	m.replaceFile()
}

func (m *model) comeBackEmpty() {
	m.catchUp()
	m.switches = nil
	m.replaceFile()
}

func (m *model) stepClock() {
	m.skew = []time.Duration{0, 0, time.Minute, -time.Minute, 3 * time.Hour, -3 * time.Hour}[m.random.IntN(6)]
}

// loseTail may have the file grow past its old length before the recorder is back.
func (m *model) loseTail() {
	if len(m.tail) == 0 {
		return
	}
	m.catchUp()
	kept := m.random.IntN(len(m.tail))
	first := m.tail[kept]
	require.NoError(m, os.Truncate(m.journal.Path(), first.offset))
	m.switches, m.tail = first.switches[:len(first.switches)-1], m.tail[:kept]
	for range m.random.IntN(4) {
		m.write()
	}
	m.catchUp()
}

func (m *model) damageSegment() {
	m.catchUp()
	generations := m.journal.Generations()
	i := m.random.IntN(len(generations))
	g, segments := generations[i], generations[i].Segments()
	s := segments[m.random.IntN(len(segments))]
	spoil(m.T, g, s)
	if i == len(generations)-1 {
		m.check()
		m.catchUp()
		return
	}
	for _, w := range m.writes {
		w.isSpoiled = w.isSpoiled || w.generation == g.Name && w.offset >= s.From
	}
}

func (m *model) switchesIn(h *history.History, at time.Time) (numbers []int) {
	choice, err := h.Choose(at)
	require.NoError(m, err)
	state, err := h.State(m.Context(), choice, ovsdb.KeepAll)
	require.NoError(m, err)
	for _, row := range state.Rows("Logical_Switch") {
		var n int
		_, err := fmt.Sscan(row.Get("name").Text(), &n)
		require.NoError(m, err)
		numbers = append(numbers, n)
	}
	slices.Sort(numbers)
	return numbers
}

// check wants the latest state to be the file's, and each write to be listed in its order and restorable by its date.
func (m *model) check() {
	latest, err := history.Open(m.Context(), m.journal.OpenLogs, history.EndOfTime, history.EndOfTime)
	require.NoError(m, err)
	defer latest.Close()
	require.ElementsMatch(m, m.switches, m.switchesIn(latest, history.EndOfTime), "the latest state")

	all, err := history.Open(m.Context(), m.journal.OpenLogs, time.Time{}, time.Time{})
	require.NoError(m, err)
	defer all.Close()
	var want, got, spoiled []string
	for _, w := range m.writes {
		if w.isSpoiled {
			spoiled = append(spoiled, fmt.Sprint(w.number))
		} else {
			want = append(want, fmt.Sprint(w.number))
			require.Equal(m, w.switches, m.switchesIn(all, w.date), "the state after write %d", w.number)
		}
	}
	listing, err := history.List(m.Context(), m.journal.OpenLogs, history.Filter{})
	require.NoError(m, err)
	for _, transaction := range listing.Transactions {
		// A file that has lost its tail may still have a spoiled write.
		if transaction.Sum == "" && !slices.Contains(spoiled, transaction.Comment) {
			got = append(got, transaction.Comment)
		}
	}
	require.Equal(m, want, got, "the transactions")
}

func TestJournalKeepsEveryStateThroughAnyMixOfFaults(t *testing.T) {
	for _, seed := range []uint64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 230, 249, 282} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, seed, 0)
			steps := []func(){
				m.write, m.write, m.write, m.write, m.write, m.catchUp, m.stepClock, m.stepClock,
				m.compact, m.loseTail, m.damageSegment, m.comeBackEmpty,
			}
			for range 40 {
				steps[m.random.IntN(len(steps))]()
			}
			m.check()
		})
	}
}

// Under Raft the leader dates the records, and the member's own clock its generations.
func TestEachWriteIsFoundByItsDateWhenTheServersClockIsOff(t *testing.T) {
	for _, skew := range []time.Duration{time.Second, -time.Second, 3 * time.Hour, -3 * time.Hour} {
		m := newModel(t, 0, skew)
		for range 3 {
			m.write()
			m.compact()
		}

		for _, w := range m.writes {
			state, _, err := history.StateAt(t.Context(), m.journal.OpenLogs, w.date, nil)

			require.NoError(t, err, skew)
			require.Equal(t, len(w.switches), state.Count("Logical_Switch"), skew)
		}
	}
}
