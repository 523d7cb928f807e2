package raft

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"path/filepath"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Read reads the file, which is nil if there is none.
func (n Node) Read(ctx context.Context, keep func(table, column string) bool) (*dbfile.Contents, error) {
	contents, err := dbfile.ReadFile(ctx, n.File, keep)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("%v cannot be read, and is left alone: %w", n.DB, err)
	case contents.Database != nil && contents.Schema.Name != n.DB.Name():
		return nil, fmt.Errorf("%s holds %.40q, not %s", n.File, contents.Schema.Name, n.DB.Name())
	}
	return contents, nil
}

// Paths returns this database's file, and the other's: where its own "raft run" has it, or else beside this one.
func (n Node) Paths() (paths ovn.Pair[string]) {
	other := n.DB.Other()
	paths[n.DB.Side()], paths[other.Side()] = n.File, filepath.Join(filepath.Dir(n.File), other.FileName())
	if sibling, hasRun := Find(n.Layout, other, false, snapshot.Retention{}); hasRun && statefile.Exists(sibling.File) {
		paths[other.Side()] = sibling.File
	}
	return paths
}

// SaveCopy snapshots the node's pair of files, unless this database has nothing to save.
func (n Node) SaveCopy(ctx context.Context, reason snapshot.Reason) error {
	pair, survey, err := dbfile.OpenFilesOf(ctx, n.DB, n.Paths())
	if err != nil {
		return err
	}
	defer pair.Close()
	if !survey.Files[n.DB.Side()].IsWorthSaving() {
		return nil
	}
	_, err = n.Stores[0].Take(ctx, pair, survey, n.Name, reason)
	return err
}

// DBFile returns the file, with its links followed.
func (n Node) DBFile() dbfile.File { return dbfile.FileAt(n.File) }

// StageJoin stages a file that joins one cluster and no other. It asks at every peer, since any may be the one that stays up.
func (n Node) StageJoin(ctx context.Context, cluster raftguard.Cluster) error {
	var remotes []string
	add := func(address netip.Addr) {
		if address.IsValid() && address != n.Address && !slices.Contains(remotes, n.Raft.Remote(address)) {
			remotes = append(remotes, n.Raft.Remote(address))
		}
	}
	for _, member := range cluster {
		add(member.Address)
	}
	if len(remotes) == 0 {
		return fmt.Errorf("no other member of cluster %v answers", cluster.ID())
	}
	for _, peer := range n.Peers {
		address, _ := peer.Resolve(ctx, n.Address) // a name that is gone has no address
		add(address)
	}
	return n.DBFile().Stage(func(w io.Writer) error {
		return ovsdb.WriteJoin(w, n.DB.Name(), string(cluster.ID()), n.raftAddress(), remotes)
	})
}

// StageNewCluster stages a new cluster of one that holds a database's rows, and
// compares the result with them row by row.
func (n Node) StageNewCluster(ctx context.Context, rows *ovsdb.Database, fresh ovsdb.NewCluster) error {
	fresh.Address = n.raftAddress()
	err := n.DBFile().Stage(func(w io.Writer) error { return rows.WriteNewCluster(w, fresh) })
	if err == nil {
		err = dbfile.HasRows(ctx, n.DBFile().Staged(), rows)
	}
	if err != nil {
		return fmt.Errorf("write the new cluster's file: %w", err)
	}
	if n.Schema == "" {
		return nil // a container's host may have another OVS, or none
	}
	_, err = process.Run(ctx, n.Layout.Program("ovsdb-tool"), "db-cid", n.DBFile().Staged())
	if err != nil && fresh.ElectionTimer > 0 {
		n.Log.Warnf("%v: this OVS has no election timer to set: %v", n.DB, err)
		return n.StageNewCluster(ctx, rows, ovsdb.NewCluster{ID: fresh.ID, Index: fresh.Index})
	}
	return err
}

// OwnSnapshots leaves out those of the other pair of databases, which may share the store.
func (n Node) OwnSnapshots() []snapshot.Snapshot {
	return slices.DeleteFunc(n.Stores.Openable(), func(s snapshot.Snapshot) bool { return s.Copy.Interconnect != n.DB.IsInterconnect() })
}
