package history

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// ExactTime is the form of a time that tells one record from the next.
const ExactTime = "2006-01-02T15:04:05.000Z07:00"

// Choice is a state to go back to.
type Choice struct {
	// Offset is that of the first record to leave out.
	Offset int64
	// Loss is what it precedes, or else IsSalvage says that it precedes damage. With neither, it is a time's.
	Loss      *Loss
	IsSalvage bool
}

// Choose picks the state at a time. For the zero time it picks the one before the last loss
// that has not been made up for, or else before any damage, or else before the last loss.
func (h *History) Choose(at time.Time) (Choice, error) {
	if !at.IsZero() {
		offset, reaches := h.OffsetAfter(at)
		if !reaches {
			return Choice{}, fmt.Errorf("the log begins at %s, when the file was created or compacted; try another node's file, or a snapshot", h.Points[0].Time.Local().Format(ExactTime))
		}
		return Choice{Offset: offset, IsSalvage: h.Damage != nil && offset == h.Intact}, nil
	}
	loss, unhealed := h.Unhealed()
	switch salvage := h.Damage != nil; {
	case unhealed:
	case salvage:
		return Choice{Offset: h.Intact, IsSalvage: true}, nil
	case len(h.Losses) == 0:
		return Choice{}, errors.New("the log shows no wipe, collapse or damage; try another node's file, or choose a time with --at")
	default:
		loss = h.Losses[len(h.Losses)-1]
	}
	return Choice{Offset: loss.Offset, Loss: &loss}, nil
}

// Write writes the chosen state to a new file, unless it is empty or unsound, and returns it.
func (h *History) Write(ctx context.Context, choice Choice, path string) (*ovsdb.Database, error) {
	state, err := dbfile.ReadWhole(ctx, h.file, choice.Offset)
	switch {
	case err != nil:
		return nil, err
	case state.Database == nil || state.IsEmpty():
		return nil, errors.New("the database had no rows")
	case state.Damage != nil:
		return nil, fmt.Errorf("the database was not sound: %w", state.Damage)
	}
	return state.Database, dbfile.WriteNew(ctx, path, state.Database)
}
