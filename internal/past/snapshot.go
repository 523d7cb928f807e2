package past

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Snapshot is one of a node's snapshots. It has the files of its time, and so their past too.
type Snapshot struct {
	snapshot.Snapshot
	// Name is what the operator has called it.
	Name string
	// Scratch is a directory into which it is unpacked.
	Scratch string
}

func (s Snapshot) String() string { return s.Name }

// Log implements Source.
func (s Snapshot) Log(ctx context.Context, db ovn.DB) (history.Opener, error) {
	files, err := s.unpack(ctx, db)
	if err != nil {
		return nil, err
	}
	return files.Log(ctx, db)
}

// State implements Source.
func (s Snapshot) State(ctx context.Context, want Want, dir string) (State, error) {
	if s.Copy.Interconnect && !want.DBs[0].IsInterconnect() {
		return State{}, fmt.Errorf("%s is of the interconnect; add --db ic-nb or --db ic-sb", s.ID)
	}
	isWhole := want.At.IsZero() && want.Rule != BeforeLoss
	if fault := s.Fault(); fault != nil && isWhole && len(want.DBs) > 1 {
		return State{}, fmt.Errorf("%s is not a whole, undamaged copy, and is kept only as evidence: %w", s.ID, fault)
	}
	files, err := s.unpack(ctx, want.DBs...)
	if err != nil {
		return State{}, err
	}
	state, err := files.State(ctx, want, dir)
	if isWhole && len(want.DBs) > 1 {
		state.Snapshot = &s.Snapshot
	}
	return state, err
}

// unpack leaves out a database that had no rows.
func (s Snapshot) unpack(ctx context.Context, dbs ...ovn.DB) (Files, error) {
	files := Files{Name: s.Name}
	for _, db := range dbs {
		if lineage, _ := db.Share(s.Copy); !s.Has(db) || lineage == "" && s.Copy.Damage == "" {
			continue
		}
		path := filepath.Join(s.Scratch, "snapshot-"+db.FileName())
		if err := statefile.Create(path, 0o600, s.Stream(ctx, db)); err != nil {
			return files, err
		}
		files.Paths[db.Side()] = path
	}
	return files, nil
}
