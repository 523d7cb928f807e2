package snapshot

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
)

// Finding is what NB's log says of losses.
type Finding struct {
	// Loss is the last one that NB has not made up for, or nil.
	Loss *history.Loss
	// Saved holds the moment before it, and IsNew says that no earlier call took that.
	Saved Snapshot
	IsNew bool
	// Position is how far the log was read, and Spare is history.History.Spare there.
	Position dbfile.Position
	Spare    map[string]int
}

// SaveBeforeLoss looks for a loss in NB's log, and snapshots both databases as they
// were just before it. The finding has the loss even if that fails.
func (v Keeper) SaveBeforeLoss(ctx context.Context) (found Finding, err error) {
	pair := dbfile.Open(v.Servers.Paths())
	defer pair.Close()
	if err := errors.Join(pair.Err(ovn.NB), pair.Err(ovn.SB)); err != nil {
		return found, err
	}
	nb, err := history.Read(ctx, pair.Files[ovn.NB], pair.Sizes[ovn.NB])
	if err != nil {
		return found, err
	} else if nb.Damage != nil {
		return found, nb.Damage
	}
	found.Position, found.Spare = pair.PositionAt(nb.Intact), nb.Spare()
	loss, unhealed := nb.Unhealed()
	if !unhealed {
		return found, nil
	}
	found.Loss = &loss
	store, manifest := v.Stores()[0], Manifest{Taken: loss.Time, Reason: BeforeLoss, Node: v.Node}
	if found.Saved, err = Open(filepath.Join(store.Dir, manifest.id())); err == nil {
		return found, nil
	}
	sb, err := history.Read(ctx, pair.Files[ovn.SB], pair.Sizes[ovn.SB])
	if err != nil {
		return found, err
	}
	pair.Sizes = ovn.Pair[int64]{loss.Offset, sb.OffsetBefore(loss)}
	survey, err := pair.Survey(ctx, dbfile.NoSchemas)
	if err == nil {
		found.Saved, err = store.take(ctx, pair, survey, manifest)
	}
	found.IsNew = err == nil
	return found, err
}
