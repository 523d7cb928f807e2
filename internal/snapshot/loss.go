package snapshot

import (
	"context"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
)

// SaveBeforeLoss looks for a loss in one database's file that has not been made up for, and
// snapshots its pair as that was just before, unless the store has that snapshot.
func (s Store) SaveBeforeLoss(ctx context.Context, db ovn.DB, paths ovn.Pair[string], node guard.Node) error {
	pair, own, other := dbfile.Open(paths), db.Side(), db.Other().Side()
	defer pair.Close()
	if pair.Interconnect = db.IsInterconnect(); pair.Err(own) != nil {
		return pair.Err(own)
	}
	log, err := history.Read(ctx, pair.Files[own], pair.Sizes[own])
	if err != nil {
		return err
	} else if log.Damage != nil {
		return log.Damage
	}
	loss, unhealed := log.Unhealed()
	manifest := Manifest{Taken: loss.Time, Reason: BeforeLoss, Node: node}
	if !unhealed || IsIn(filepath.Join(s.Dir, manifest.id())) {
		return nil
	}
	// A Raft member may not have the other file.
	if pair.Sizes[own] = loss.Offset; pair.Files[other] != nil {
		if log, err = history.Read(ctx, pair.Files[other], pair.Sizes[other]); err != nil {
			return err
		}
		pair.Sizes[other] = log.OffsetBefore(loss)
	}
	survey, err := pair.Survey(ctx, dbfile.NoSchemas)
	if err == nil {
		_, err = s.take(ctx, pair, survey, manifest)
	}
	return err
}
