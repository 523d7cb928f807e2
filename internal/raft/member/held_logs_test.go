package member

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

// diskOfLogs has one file of each log, the oldest first. All are held to their end, and the last is the present one.
type diskOfLogs struct {
	Disk
	logs        []raftguard.Log
	searchFault error
}

func (d diskOfLogs) FileID() string { return string(rune('a' + len(d.logs) - 1)) }

func (d diskOfLogs) Held() (all []Held) {
	for i := range d.logs {
		name := string(rune('a' + i))
		all = append(all, Held{Name: name, FileID: name, Kind: HoldToItsEnd})
	}
	return all
}

func (d diskOfLogs) ReadHeld(_ context.Context, held Held) (raftguard.Log, bool, error) {
	return d.logs[held.Name[0]-'a'], true, nil
}

func (d diskOfLogs) HoldOverwritten(context.Context, Held) error { return d.searchFault }

func (diskOfLogs) Hold(HoldKind) error { return nil }

func (diskOfLogs) ProvisionalMark(guard.ClusterID) (raftguard.Answer, bool) {
	return raftguard.Answer{}, false
}

func (diskOfLogs) Release(Held) error { return nil }

func (diskOfLogs) Commit() (string, error) { return "aside", nil }

func TestEarlierLogsAreThoseThatTheFileHasGrownFrom(t *testing.T) {
	span := func(start, last uint64) raftguard.Log {
		return raftguard.Log{Cluster: "c", Start: start, StartTerm: 1, Last: last, Committed: last}
	}
	type logs = []raftguard.Log
	for name, c := range map[string]struct{ files, want logs }{
		"two compactions":                {logs{span(1, 10), span(10, 20), span(18, 22)}, logs{span(10, 20), span(1, 10)}},
		"a leader's file":                {logs{span(1, 10), span(15, 20)}, nil},
		"put back":                       {logs{span(10, 25), span(10, 20)}, nil},
		"put back past a compaction":     {logs{span(1, 10), span(10, 25), span(25, 30), span(10, 20)}, logs{span(1, 10)}},
		"put back, and compacted":        {logs{span(10, 25), span(10, 20), span(20, 20)}, logs{span(10, 20)}},
		"put back, then a leader's file": {logs{span(10, 25), span(10, 15), span(20, 20)}, nil},
	} {
		runner := Runner{Disk: diskOfLogs{logs: c.files}}

		assert.Equal(t, c.want, runner.earlierLogs(t.Context(), c.files[len(c.files)-1]), name)
	}
}

func TestFileIsNotReplacedUntilItWasSearchedForOverwrittenEntries(t *testing.T) {
	disk := diskOfLogs{logs: []raftguard.Log{{}}, searchFault: errors.New("input/output error")}
	runner := Runner{DB: ovn.NB, Disk: &disk}

	aside, err := runner.commit(t.Context(), "c")
	require.ErrorIs(t, err, disk.searchFault)
	assert.Empty(t, aside)

	disk.searchFault = nil
	aside, err = runner.commit(t.Context(), "c")
	require.NoError(t, err)
	assert.Equal(t, "aside", aside)
}
