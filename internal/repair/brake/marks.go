package brake

import (
	"context"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
)

// mark is a position in SB's log.
type mark struct {
	Fingerprint string `json:"fingerprint"`
	Offset      int64  `json:"offset"`
	// Time is when this node saw it.
	Time time.Time `json:"time"`
}

func (m mark) isAt(other mark) bool {
	return m.Fingerprint == other.Fingerprint && m.Offset == other.Offset
}

const (
	markInterval = 250 * time.Millisecond
	// northdsLead is how much sooner northd may answer a transaction than this node's NB has it.
	northdsLead = time.Second
)

// marks has the recent ends of SB's log, the oldest first.
type marks struct {
	mutex sync.Mutex
	ends  []mark
}

// follow notes the end of a file after each write, until the context ends.
func (m *marks) follow(ctx context.Context, path func() string) error {
	round := func(context.Context, time.Time) (time.Duration, error) {
		m.note(path())
		return time.Minute, nil
	}
	return filewatch.Loop{Path: path, Spacing: markInterval, Round: round}.Run(ctx)
}

func (m *marks) note(path string) {
	file, err := dbfile.OpenLive(path)
	if err != nil {
		return // there is then nothing to put back from
	}
	defer file.Close()
	size := file.Size()
	end := mark{ovsdb.Fingerprint(file, size), size, time.Now()}
	if end.Fingerprint == "" {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for len(m.ends) > 1 && time.Since(m.ends[1].Time) > harmMemory {
		m.ends = m.ends[1:]
	}
	m.ends = append(m.ends, end)
}

// latest returns the zero mark if SB's log was never seen.
func (m *marks) latest() mark {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if len(m.ends) == 0 {
		return mark{}
	}
	return m.ends[len(m.ends)-1]
}

// before returns a position that precedes northd's answer to whatever NB's file has gained since a time.
func (m *marks) before(t time.Time) (found mark) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for i, end := range m.ends {
		if i == 0 && end.Time.Before(t) || t.Sub(end.Time) > northdsLead {
			found = end
		}
	}
	return found
}
