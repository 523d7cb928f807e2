package member

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// aside is in the name of a file that a node has given up.
const aside = "aside"

// hostDisk is the real Disk.
type hostDisk struct{ raft.Node }

func (h hostDisk) FileID() string { return dbfile.FileID(h.File) }

func (h hostDisk) IsFull() bool { return h.Disk().IsFull() }

func (h hostDisk) Examine(ctx context.Context) (File, error) {
	defer debug.FreeOSMemory()
	contents, err := h.Read(ctx, h.KeepsGlobalRow)
	if err != nil || contents == nil {
		return File{}, err
	}
	file := File{
		Exists: true, IsBlank: contents.Size == 0, IsClustered: contents.Format == ovsdb.Clustered, IsDamaged: contents.Damage != nil,
		Membership: contents.Membership, Log: raft.LogOf(h.DB, contents),
	}
	if contents.Database != nil {
		file.Lineage, file.Counts = contents.Lineage, h.DB.Counts(contents.Count)
	}
	isRuined := file.IsDamaged && file.Counts.Size() == 0
	if file.IsBlank || file.IsClustered || isRuined {
		return file, nil
	}
	pair, survey, err := dbfile.OpenFilesOf(ctx, h.DB, h.standalonePaths())
	if err != nil {
		return file, err
	}
	pair.Close()
	file.Copy = &survey.Copy
	return file, nil
}

// standalonePaths returns the pair as active/backup left it. The other database
// may have moved to Raft already, and both must judge by the same evidence.
func (h hostDisk) standalonePaths() ovn.Pair[string] {
	paths, other := h.Paths(), h.DB.Other().Side()
	for _, path := range slices.Backward(append(dbfile.File(paths[other]).KeptAs(aside), paths[other])) {
		if _, err := dbfile.SchemaAt(path); err == nil {
			paths[other] = path
			break
		}
	}
	return paths
}

func (h hostDisk) ScanLog(ctx context.Context) (raftguard.Log, error) {
	file, info, err := ovsdb.Open(h.File)
	if err != nil {
		return raftguard.Log{}, err
	}
	defer file.Close()
	membership, err := ovsdb.ScanCluster(ctx, file, info.Size())
	return raft.LogIn(membership), err
}

func (h hostDisk) StageCluster(ctx context.Context, electionTimer uint64, standalone *guard.Copy) (guard.ClusterID, error) {
	rows, err := h.firstRows(ctx, standalone != nil)
	if err != nil {
		return "", err
	}
	fresh := ovsdb.NewCluster{ID: ovsdb.RandomUUID().String(), Index: 1, ElectionTimer: electionTimer}
	id := guard.ClusterID(fresh.ID)
	if h.DB.Side() == ovn.NB {
		if err := raft.SetHistory(h.DB, rows, raftguard.FirstHistory(id, standalone)); err != nil {
			return "", err
		}
	}
	return id, h.StageNewCluster(ctx, rows, fresh)
}

func (h hostDisk) firstRows(ctx context.Context, fromFile bool) (*ovsdb.Database, error) {
	if !fromFile {
		schema, err := ovsdb.ReadSchema(h.Schema)
		if err != nil {
			return nil, err
		}
		return ovsdb.NewDatabase(schema), nil
	}
	contents, err := h.Read(ctx, ovsdb.KeepAll)
	if err != nil || contents == nil {
		return nil, fmt.Errorf("read the standalone copy: %w", err)
	}
	return contents.Database, h.Client.WidenConnections(h.DB, contents.Database, h.Address)
}

func (h hostDisk) Commit() (kept string, err error) {
	file := h.DBFile()
	if err := file.CheckUnused(); err != nil {
		return "", err
	}
	kept, err = file.KeepAs(aside)
	if err != nil {
		return "", fmt.Errorf("set %s aside: %w", file, err)
	}
	return kept, errors.Join(file.Swap(), file.Unstage())
}

func (h hostDisk) Save(ctx context.Context, reason snapshot.Reason) error {
	defer debug.FreeOSMemory()
	return h.SaveCopy(ctx, reason)
}

func (h hostDisk) Snapshots() []snapshot.Snapshot { return h.Stores.Openable() }
