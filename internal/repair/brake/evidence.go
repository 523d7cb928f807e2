package brake

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// words are what SB calls NB's rows by: their names and addresses, and the hints of their UUIDs.
type words map[string]bool

// hintOf returns as much of a UUID as northd puts into a flow.
func hintOf(id ovsdb.UUID) string { return id.String()[:hintLength] }

const hintLength = 8

// wordsOf returns those for the row of NB that a row of SB stands for.
func wordsOf(table string, row ovsdb.Row) (found []string) {
	name := row.Get("name").Text()
	switch table {
	case bindingTable:
		name = strings.TrimPrefix(row.Get("logical_port").Text(), "cr-")
	case "Port_Group":
		_, name, _ = strings.Cut(name, "_") // northd puts a datapath's key first
	case "Address_Set":
		name = strings.TrimSuffix(strings.TrimSuffix(name, "_ip4"), "_ip6")
	}
	if name != "" {
		found = append(found, name)
	}
	for _, key := range []string{"stage-hint", "logical-switch", "logical-router", "lb_id", "dns_id"} {
		if id := ovn.Key(row, key); len(id) >= hintLength {
			found = append(found, id[:hintLength])
		}
	}
	return found
}

// name reports whether a row of SB stands for one of their rows.
func (w words) name(table string, row ovsdb.Row) bool {
	return slices.ContainsFunc(wordsOf(table, row), func(word string) bool { return w[word] })
}

// evidence is what the half beside NB knows of a hold's cause.
type evidence struct {
	// First is the hold's, and From is where this node's SB stood before that transaction.
	First string `json:"first"`
	From  mark   `json:"from"`
	// Ports has the bound ones that the loss reaches.
	Ports []string `json:"ports"`
	Steps []step   `json:"steps"`
	// Gone has the other rows that ordinary work has deleted meanwhile, and Touched those that it has written.
	Gone    words `json:"gone"`
	Touched words `json:"touched"`
}

// evidencePath is in the run directory, which has room when the disk has none.
func (b Brake) evidencePath() string {
	return filepath.Join(filepath.Dir(b.Socket()), "ovndb-ocf.hold")
}

// evidenceFor reports false if this node has none.
func (b Brake) evidenceFor(hold Hold) (evidence, bool) {
	e, err := statefile.Read[evidence](b.evidencePath())
	if err != nil || e.First != hold.First {
		return evidence{}, false
	}
	return e, true
}

// mark is a position in SB's log.
type mark struct {
	Fingerprint string `json:"fingerprint"`
	Offset      int64  `json:"offset"`
	// Time is when this node saw it.
	Time time.Time `json:"time"`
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
