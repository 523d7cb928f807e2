package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// LossKind is a way to lose data.
type LossKind string

// The kinds of loss.
const (
	// Wipe takes every network at once, Collapse most rows of some table, and Replacement brings another cloud's.
	Wipe        LossKind = "wipe"
	Collapse    LossKind = "collapse"
	Replacement LossKind = "replacement"
)

// Loss is a burst of deletions in tenant data.
type Loss struct {
	Kind LossKind `json:"kind"`
	// Time is that of the burst's first deletion, and Whole that of the record before it.
	Time   time.Time    `json:"time"`
	Whole  time.Time    `json:"last_good"`
	Before guard.Counts `json:"before"`
	After  guard.Counts `json:"after"`
	// Tables are those that ended the burst with fewer rows.
	Tables []Change `json:"tables"`
	Offset int64    `json:"offset"`
}

// Starts reports whether a point is the first that shows a loss.
func (h *History) Starts(point int, loss Loss) bool {
	return h.Points[point].offset >= loss.Offset && (point == 0 || h.Points[point-1].offset < loss.Offset)
}

// Deleted says what the loss took, table by table.
func (l Loss) Deleted() string {
	var texts []string
	for _, c := range l.Tables {
		texts = append(texts, fmt.Sprintf("%d of %d %s", c.Before-c.After, c.Before, c.Table))
	}
	return cmp.Or(strings.Join(texts, ", "), "every row, for as many others")
}

// IsMissingFrom reports whether a state of the database still lacks most of what the loss took from some table.
func (l Loss) IsMissingFrom(db *ovsdb.Database) bool {
	return l.Before.Size() > 0 && ovn.CountsIn(db).Size() == 0 ||
		slices.ContainsFunc(l.Tables, func(c Change) bool {
			return c.isCollapse() && Change{c.Table, c.Before, db.Count(c.Table)}.isCollapse()
		})
}

func (c Change) isCollapse() bool { return guard.LosesMost(c.Before-c.After, c.Before) }

// Unhealed returns the last loss that the file has not made up for.
func (h *History) Unhealed() (Loss, bool) {
	for _, loss := range slices.Backward(h.Losses) {
		if loss.IsMissingFrom(h.Database) {
			return loss, true
		}
	}
	return Loss{}, false
}

// OffsetBefore returns where this log, which is SB's, stood when a loss began in NB's,
// or its end if it has nothing as old. A follower may have got SB's share of the loss first.
func (h *History) OffsetBefore(nb Loss) int64 {
	offset, reaches := h.OffsetAfter(nb.Time.Add(-time.Millisecond))
	if !reaches {
		return h.Intact
	}
	for _, own := range h.Losses {
		if own.Time.Sub(nb.Time).Abs() < resyncTime {
			offset = min(offset, own.Offset)
		}
	}
	return offset
}

// Spare returns for each table how many more deletions cannot amount to a loss,
// so that whoever tails the log knows when to read it again.
func (h *History) Spare() map[string]int {
	spare := map[string]int{}
	for table := range h.Schema.Tables {
		rows, peak := h.rows[table], h.rows[table]
		if p := h.peaks[table]; p != nil && len(*p) > 0 {
			peak = max(peak, (*p)[0].rows)
		}
		// The smallest cloud can be wiped by fewer deletions than any collapse takes.
		spare[table] = min(guard.Spare(peak)-(peak-rows), max(ovn.CountsIn(h.Database).Size()-1, 0))
	}
	return spare
}
