package history

import (
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// LossState is what has become of a loss.
type LossState string

// The states.
const (
	IsOpen   LossState = "open"
	IsUndone LossState = "undone"
	WasMeant LossState = "meant"
)

// recordedPrefix begins the keys of the global row's external_ids that tell every node, and every backup, of a loss.
const recordedPrefix = "ovndb-ocf:taken:"

// clockSlack is how far two nodes may differ in the date of one transaction.
const clockSlack = 2 * time.Minute

// Recorded is a loss as NB itself tells of it.
type Recorded struct {
	ID    guard.LossID `json:"id"`
	State LossState    `json:"state"`
	Loss  `json:",embed"`
	// Ports counts the instances' ports that it takes something from.
	Ports int `json:"ports"`
	// IsCertain says that Neutron's API cannot have done it. Any other may be a teardown.
	IsCertain bool `json:"certain"`
	// First is a row of its first transaction, by which any node finds that in its own log.
	First string `json:"first"`
	// Probes is a sample of what it took. It has been made good once all of those are back.
	Probes []Probe `json:"probes,omitzero"`
	// Judged has a row of each transaction that this form of the record adds to the loss, because Neutron still has what it took.
	Judged []string `json:"judged,omitzero"`

	// text is the stored form that it was read from.
	text string
}

// Probe is a deleted row, or a column that has lost something.
type Probe struct {
	Table string `json:"table"`
	Row   string `json:"row"`
	Name  string `json:"name,omitzero"`
	// Column comes with the Member that it has lost, or else with the Sum of the value that it was left with.
	Column string `json:"column,omitzero"`
	Member string `json:"member,omitzero"`
	Sum    uint32 `json:"sum,omitzero"`
}

// Key is the record's in the global row.
func (r Recorded) Key() string { return recordedPrefix + string(r.ID) }

// Stored returns the value that the record was read from, or "".
func (r Recorded) Stored() string { return r.text }

// RecordedIn reads a global row's external_ids, the oldest loss first.
// Any client can write them, so a value that does not parse counts as absent.
func RecordedIn(externalIDs ovsdb.Datum) (losses []Recorded) {
	for element := range externalIDs.Elements() {
		key := element.Text()
		if !strings.HasPrefix(key, recordedPrefix) {
			continue
		}
		loss, err := versioned.Decode[Recorded](element.Get(key))
		loss.text = element.Get(key)
		if err == nil && key == loss.Key() {
			losses = append(losses, loss)
		}
	}
	slices.SortStableFunc(losses, func(a, b Recorded) int { return a.Time.Compare(b.Time) })
	return losses
}

// RecordedBy is RecordedIn for a database that was read with its global row.
func RecordedBy(db *ovsdb.Database) []Recorded {
	for table := range db.Schema.Tables {
		if !ovn.IsGlobal(table) {
			continue
		}
		for _, row := range db.Rows(table) {
			return RecordedIn(row.Get("external_ids"))
		}
	}
	return nil
}

// HasLapsed reports whether it may be a teardown, and is over a day old. It then stays on record, and steers nothing.
func (r Recorded) HasLapsed(now time.Time) bool { return !r.IsCertain && now.Sub(r.End) > 24*time.Hour }

// Covers reports whether a record tells of the same deletions as a fall of the counts.
func (r Recorded) Covers(loss Loss) bool {
	return !r.Time.After(loss.End.Add(clockSlack)) && !loss.End.After(r.End.Add(clockSlack)) && r.sharesATableWith(loss)
}

func (r Recorded) sharesATableWith(loss Loss) bool {
	return len(loss.Tables) == 0 || slices.ContainsFunc(loss.Tables, func(c Change) bool {
		return slices.ContainsFunc(r.Tables, func(own Change) bool {
			return own.Table == c.Table && own.After <= c.After+guard.Spare(c.After)
		})
	})
}

// IsOpenIn reports whether a state lacks what a loss took, and does not say that this was meant.
func (l Loss) IsOpenIn(db *ovsdb.Database) bool {
	isMeant := func(r Recorded) bool { return r.State == WasMeant && r.Covers(l) }
	return l.IsMissingFrom(db) && !slices.ContainsFunc(RecordedBy(db), isMeant)
}

// OpenLoss returns the last loss that is open at the end of the log: by the counts, or by NB's own word.
func (h *History) OpenLoss() (Loss, bool) {
	if loss, isOpen := h.Unhealed(); isOpen {
		return loss, true
	}
	for _, r := range slices.Backward(RecordedBy(h.Database)) {
		if r.State == IsOpen && !r.HasLapsed(h.End()) {
			return r.Loss, true
		}
	}
	return Loss{}, false
}

// IsSameAs reports whether two nodes tell of one loss. Each dates it by its own clock, and makes its ID from that.
func (r Recorded) IsSameAs(other Recorded) bool {
	return r.ID == other.ID || r.First == other.First && r.Time.Sub(other.Time).Abs() < clockSlack && other.State != IsUndone
}

// WithPending adds to NB's records those of a node's own that NB lacks, the oldest first.
func WithPending(records, pending []Recorded) []Recorded {
	all := slices.Clone(records)
	for _, own := range pending {
		if !slices.ContainsFunc(records, own.IsSameAs) {
			all = append(all, own)
		}
	}
	slices.SortStableFunc(all, func(a, b Recorded) int { return a.Time.Compare(b.Time) })
	return all
}
