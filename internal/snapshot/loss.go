package snapshot

import (
	"context"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
)

// Finding is what a log says of losses.
type Finding struct {
	// Loss is the last one that the database has not made up for, or nil.
	Loss *history.Loss
	// Saved holds the moment before it, and IsNew says that no earlier call took that.
	Saved Snapshot
	IsNew bool
	// Position is how far the log was read, and Spare is history.History.Spare there.
	Position dbfile.Position
	Spare    map[string]int
}

// SaveBeforeLoss looks for a loss in one database's log, and snapshots its pair as that
// was just before. The finding has the loss even if that fails.
func (s Store) SaveBeforeLoss(ctx context.Context, db ovn.DB, paths ovn.Pair[string], node guard.Node) (found Finding, err error) {
	pair, own, other := dbfile.Open(paths), db.Side(), db.Other().Side()
	defer pair.Close()
	if pair.Interconnect = db.IsInterconnect(); pair.Err(own) != nil {
		return found, pair.Err(own)
	}
	log, err := history.Read(ctx, pair.Files[own], pair.Sizes[own])
	if err != nil {
		return found, err
	} else if log.Damage != nil {
		return found, log.Damage
	}
	found.Position, found.Spare = pair.PositionAt(own, log.Intact), log.Spare()
	loss, unhealed := log.Unhealed()
	if !unhealed {
		return found, nil
	}
	found.Loss, pair.Sizes[own] = &loss, loss.Offset
	manifest := Manifest{Taken: loss.Time, Reason: BeforeLoss, Node: node}
	if found.Saved, err = Open(filepath.Join(s.Dir, manifest.id())); err == nil {
		return found, nil
	}
	// A Raft member may not have the other file.
	if pair.Files[other] != nil {
		if log, err = history.Read(ctx, pair.Files[other], pair.Sizes[other]); err != nil {
			return found, err
		}
		pair.Sizes[other] = log.OffsetBefore(loss)
	}
	survey, err := pair.Survey(ctx, dbfile.NoSchemas)
	if err == nil {
		found.Saved, err = s.take(ctx, pair, survey, manifest)
	}
	found.IsNew = err == nil
	return found, err
}

// Allows takes some deleted rows from those that each table can spare, and reports whether they cannot be a loss.
func Allows(spare, deleted map[string]int) bool {
	for table, rows := range deleted {
		if rows > spare[table] {
			return false
		}
		spare[table] -= rows
	}
	return true
}
