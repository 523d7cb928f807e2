package history

import (
	"cmp"
	"context"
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
	// Deletion takes fewer rows, and Update only their values. Counts show neither.
	Deletion LossKind = "deletion"
	Update   LossKind = "update"
)

// Loss is a burst of deletions in tenant data.
type Loss struct {
	Kind LossKind `json:"kind"`
	// Time is that of the burst's first deletion, and Whole that of the record before it.
	Time  time.Time `json:"time"`
	Whole time.Time `json:"last_good"`
	// End is the time of its last deletion.
	End    time.Time    `json:"end"`
	Before guard.Counts `json:"before"`
	After  guard.Counts `json:"after"`
	// Tables are those that ended the burst with fewer rows.
	Tables []Change `json:"tables"`
	// Changed has the tables in which rows have lost values, and Names a few of the switches, routers and groups that it took from.
	Changed []Changed `json:"changed,omitzero"`
	Names   []string  `json:"names,omitzero"`
	Offset  int64     `json:"offset"`
	// IsNewFile says that no record deleted the rows: a file without them took the place of one with them.
	IsNewFile bool `json:"new_file,omitzero"`

	// record and lastRecord are the places of its first and last deletion.
	record, lastRecord int
}

// Changed counts rows of a table.
type Changed struct {
	Table string `json:"table"`
	Rows  int    `json:"rows"`
}

// HasMoved reports whether the rows that a table has lost are in another, given how many fewer each has.
// Neutron 29 moves every gateway from the router's port into a group.
func HasMoved(table string, fewer map[string]int) bool {
	return table == "Gateway_Chassis" && fewer[table] > 0 && -2*fewer["HA_Chassis"] > fewer[table]
}

// LossError says that the latest moment lacks what a loss has taken.
type LossError struct{ Loss }

func (e LossError) Error() string {
	return fmt.Sprintf("the latest moment follows the %s at %s, which took %s", e.Kind, e.Time.Local().Format(ExactTime), e.Deleted())
}

// Deleted says what the loss took, table by table.
func (l Loss) Deleted() string {
	var texts []string
	for _, c := range l.Tables {
		texts = append(texts, fmt.Sprintf("%d of %d %s", c.Before-c.After, c.Before, c.Table))
	}
	for _, c := range l.Changed {
		texts = append(texts, fmt.Sprintf("values of %d %s", c.Rows, c.Table))
	}
	if len(texts) > 0 && len(l.Names) > 0 {
		return fmt.Sprintf("%s (among them of %s)", strings.Join(texts, ", "), strings.Join(l.Names, ", "))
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

// Unhealed returns the last loss that the file has not made up for, and that nobody has meant.
func (h *History) Unhealed() (Loss, bool) {
	for _, loss := range slices.Backward(h.Losses) {
		if loss.IsOpenIn(h.Database) {
			return loss, true
		}
	}
	return Loss{}, false
}

// OffsetBefore returns where this log, which is SB's, stood when a loss began in NB's,
// or its end if it has nothing as old. A follower may have got SB's share of the loss first.
func (h *History) OffsetBefore(nb Loss) int64 {
	position, _ := h.dates.before(nb.Time)
	end, reaches := h.endAt(position)
	if !reaches {
		return h.Intact
	}
	offset := end.offset
	for _, own := range h.Losses {
		if own.Time.Sub(nb.Time).Abs() < resyncTime {
			offset = min(offset, own.Offset)
		}
	}
	return offset
}

// LossSpan is how much of the log before a loss can bear on it.
const LossSpan = 2 * collapseWindow

// OpenToLastLoss opens as much of a source as it takes to see the whole of its last loss, and returns that if there is one.
// A file that was lost and synced again is no loss.
func OpenToLastLoss(ctx context.Context, openLogs Opener, now time.Time) (h *History, last *Loss, err error) {
	for _, since := range []time.Time{now.Add(-2 * LossSpan), now.Add(-48 * time.Hour), {}} {
		if h != nil {
			h.Close()
		}
		h, err = Open(ctx, openLogs, since, time.Time{})
		if err != nil || h.Database == nil {
			return h, nil, err
		}
		for _, loss := range h.Losses {
			if !loss.IsNewFile || loss.IsMissingFrom(h.Database) {
				last = &loss
			}
		}
		if h.logs.IsAll || last != nil && last.Time.Sub(since) > LossSpan {
			break
		}
	}
	return h, last, nil
}
