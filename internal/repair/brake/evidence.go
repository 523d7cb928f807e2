package brake

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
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
