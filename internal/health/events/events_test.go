package events_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// event returns one that happened some seconds after noon, and has that number as its message.
func event(second int) events.Event {
	at := time.Date(2026, 1, 31, 12, 0, second, 0, time.UTC)
	return events.Event{Time: at, Node: "n1", Kind: events.Promotion, Message: strconv.Itoa(second)}
}

func read(t *testing.T, dirs ...string) []events.Event {
	all, err := events.Read(dirs...)
	require.NoError(t, err)
	return all
}

func TestEventsOfSeveralDirectoriesComeOldestFirst(t *testing.T) {
	a, b := filepath.Join(t.TempDir(), "new"), t.TempDir()
	require.NoError(t, events.Append(a, event(3), nil))
	require.NoError(t, events.Append(b, event(2), nil))
	require.NoError(t, events.Append(a, event(1), nil))

	assert.Equal(t, []events.Event{event(1), event(2), event(3)}, read(t, a, b, filepath.Join(b, "missing")))
}

func TestEventIsKeptEvenIfItsEvidenceCannotBe(t *testing.T) {
	dir := t.TempDir()
	for i, evidence := range []any{map[string]int{"ports": 2000}, strings.Repeat("x", 33<<10), func() {}} {
		require.NoError(t, events.Append(dir, event(i), evidence))
	}

	all := read(t, dir)

	require.Len(t, all, 3)
	assert.JSONEq(t, `{"ports":2000}`, string(all[0].Evidence))
	assert.Equal(t, []events.Event{event(1), event(2)}, all[1:])
}

func TestLineThatIsCutShortOrNewerSpoilsNoOther(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "events.jsonl")
	require.NoError(t, events.Append(dir, event(1), nil))
	testenv.WriteFile(t, path, testenv.ReadFile(t, path)+"\n"+`{"v":2,"message":"newer"}`+"\n"+`{"v":1,"mess`)
	require.NoError(t, events.Append(dir, event(2), nil))

	assert.Equal(t, []events.Event{event(1), event(2)}, read(t, dir))
}

func TestLogStaysBoundedAndKeepsTheNewestWithoutAGap(t *testing.T) {
	const count, size = 200, 10 << 10
	dir := t.TempDir()
	for i := range count {
		require.NoError(t, events.Append(dir, event(i), strings.Repeat("x", size)))
	}

	all := read(t, dir)

	assert.GreaterOrEqual(t, len(all), 512<<10/size)
	assert.LessOrEqual(t, len(all), 2*(512<<10/size+1))
	for i, got := range all {
		assert.Equal(t, strconv.Itoa(count-len(all)+i), got.Message)
	}
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, files, 2)
}

func TestWritersThatFillTheLogTogetherLoseNothing(t *testing.T) {
	// The log fills once, and not twice.
	const count, size = 80, 10 << 10
	dir := t.TempDir()
	var writers sync.WaitGroup
	for i := range count {
		writers.Go(func() { assert.NoError(t, events.Append(dir, event(i), strings.Repeat("x", size))) })
	}
	writers.Wait()

	assert.Len(t, read(t, dir), count)
	assert.FileExists(t, filepath.Join(dir, "events.jsonl.1"))
}

func TestLogThatCannotBeReadIsAnError(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "events.jsonl"), 0o700))

	_, err := events.Read(dir)

	assert.ErrorContains(t, err, "events.jsonl")
}
