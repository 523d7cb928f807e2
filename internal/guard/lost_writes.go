package guard

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// WritesLost is the problem of acknowledged writes that only a saved copy has.
const WritesLost Code = "lost-writes"

// LossID names a loss.
type LossID string

// LostWrites tells of users' rows that a copy had changed, and that the copy which replaced it never had.
type LostWrites struct {
	ID   LossID `json:"id"`
	Rows int    `json:"rows"`
	// AtMost says that the fork was not found, so later work may account for some of the rows.
	AtMost bool `json:"at_most,omitzero"`
	// Unlikely says that nothing shows the copy to have been near a failover, so that it may merely be old.
	Unlikely bool `json:"unlikely,omitzero"`
	// Node keeps the copy, in the directory Snapshot.
	Node     Node      `json:"node"`
	Snapshot string    `json:"snapshot"`
	Found    time.Time `json:"found"`
	// Dismissed says that an operator has ended the loss, and Undone that this brought the writes back.
	Dismissed bool `json:"dismissed,omitzero"`
	Undone    bool `json:"undone,omitzero"`
}

// ParseLostWrites reads what Encode wrote.
func ParseLostWrites(text string) (LostWrites, error) { return versioned.Decode[LostWrites](text) }

// Encode returns the stored form.
func (l LostWrites) Encode() string { return versioned.Encode(l) }

func (l LostWrites) String() string {
	rows := fmt.Sprintf("%d rows", l.Rows)
	if l.Rows == 1 {
		rows = "1 row"
	}
	if l.AtMost {
		rows = "up to " + rows
	}
	fate := "were lost"
	if l.Unlikely {
		fate = "may have been lost"
	}
	return fmt.Sprintf("acknowledged writes to %s %s; %s keeps them in %s", rows, fate, l.Node, l.Snapshot)
}

// EachLoss returns each loss of some lists once, the oldest first. It is dismissed if any list has it so.
func EachLoss(lists ...[]LostWrites) (losses []LostWrites) {
	for _, loss := range slices.Concat(lists...) {
		at := slices.IndexFunc(losses, func(known LostWrites) bool { return known.ID == loss.ID })
		if at < 0 {
			losses = append(losses, loss)
		} else if loss.Dismissed {
			losses[at] = loss
		}
	}
	slices.SortFunc(losses, func(a, b LostWrites) int { return cmp.Or(a.Found.Compare(b.Found), cmp.Compare(a.ID, b.ID)) })
	return losses
}

// OpenLosses is EachLoss without those that are dismissed.
func OpenLosses(lists ...[]LostWrites) (open []LostWrites) {
	for _, loss := range EachLoss(lists...) {
		if !loss.Dismissed {
			open = append(open, loss)
		}
	}
	return open
}
