package snapshot

import (
	"context"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// SaveBeforeLoss snapshots a pair as it was just before a loss in one database's present file, unless the store has that snapshot.
func (s Store) SaveBeforeLoss(ctx context.Context, db ovn.DB, paths ovn.Pair[string], loss history.Loss, node guard.Node) error {
	pair, own, other := dbfile.Open(paths), db.Side(), db.Other().Side()
	defer pair.Close()
	pair.Interconnect = db.IsInterconnect()
	if pair.Err(own) != nil {
		return pair.Err(own)
	}
	manifest := Manifest{Taken: loss.Time, Reason: BeforeLoss, Node: node}
	if IsIn(filepath.Join(s.Dir, manifest.id())) {
		return nil
	}
	// A Raft member may not have the other file.
	pair.Sizes[own] = loss.Offset
	if pair.Files[other] != nil {
		log, err := history.Read(ctx, pair.Files[other], pair.Sizes[other])
		if err != nil {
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
