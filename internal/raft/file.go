package raft

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// read reads the file, which is nil if there is none.
func (n Node) read(ctx context.Context, keep func(table, column string) bool) (*dbfile.Contents, error) {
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

// paths returns this database's file, and the other's where that usually is.
func (n Node) paths() (paths ovn.Pair[string]) {
	paths[n.DB], paths[n.DB.Other()] = n.File, filepath.Join(filepath.Dir(n.File), n.DB.Other().FileName())
	return paths
}

// save snapshots the node's pair of files, unless this database has nothing to save.
func (n Node) save(ctx context.Context, reason snapshot.Reason) error {
	pair, survey, err := dbfile.OpenFiles(ctx, n.paths())
	if err != nil {
		return err
	}
	defer pair.Close()
	if !survey.Files[n.DB].IsWorthSaving() {
		return nil
	}
	_, err = n.Stores[0].Take(ctx, pair, survey, n.Name, reason)
	return err
}

func (n Node) file() dbfile.File { return dbfile.FileAt(n.File) }

// stageJoin stages a file that joins one cluster and no other.
func (n Node) stageJoin(ctx context.Context, cluster raftguard.Cluster) error {
	args := []string{"--cid=" + string(cluster.ID()), "join-cluster", n.file().Staged(), n.DB.Name(), n.Raft.Remote(n.Address)}
	for _, member := range cluster {
		if member.Address != n.Address {
			args = append(args, n.Raft.Remote(member.Address))
		}
	}
	if err := n.file().Unstage(); err != nil {
		return err
	}
	_, err := process.Run(ctx, n.Layout.Program("ovsdb-tool"), args...)
	return err
}

// stageNewCluster stages a new cluster of one that holds a database's rows, and
// compares the result with them row by row.
func (n Node) stageNewCluster(ctx context.Context, rows *ovsdb.Database, fresh ovsdb.NewCluster) error {
	fresh.Address = n.Raft.Remote(n.Address)
	err := n.file().Stage(func(w io.Writer) error { return rows.WriteNewCluster(w, fresh) })
	if err == nil {
		err = dbfile.HasRows(ctx, n.file().Staged(), rows)
	}
	if err != nil {
		return fmt.Errorf("write the new cluster's file: %w", err)
	}
	if _, err = process.Run(ctx, n.Layout.Program("ovsdb-tool"), "db-cid", n.file().Staged()); err != nil && fresh.ElectionTimer > 0 {
		n.Log.Warnf("%v: this OVS has no election timer to set: %v", n.DB, err)
		return n.stageNewCluster(ctx, rows, ovsdb.NewCluster{Index: fresh.Index})
	}
	return err
}

// aside is in the name of a file that a node has given up.
const aside = "aside"

// commit sets the file aside, if there is one, and puts the staged one in its
// place. It returns the old file's new name.
func (n Node) commit() (kept string, err error) {
	file := n.file()
	if err := file.CheckUnused(); err != nil {
		return "", err
	}
	if kept, err = file.KeepAs(aside); err != nil {
		return "", fmt.Errorf("set %s aside: %w", file, err)
	}
	return kept, errors.Join(file.Swap(), file.Unstage())
}

// Replaced is the end of a repair or a recovery.
type Replaced struct {
	// Aside is the old file's new name, if there was one.
	Aside string
	// Serves says that a server runs, and is a member now.
	Serves bool
	// Cluster is the one that the new file is of.
	Cluster guard.ClusterID
}

// replace swaps the file under whichever server runs, without ending that
// process, so it does not matter what started it.
func (n Node) replace(ctx context.Context, stage func() error) (replaced Replaced, err error) {
	unlock, err := n.lock(ctx)
	if err != nil {
		return replaced, err
	}
	defer unlock()
	defer n.file().Unstage() //nolint:errcheck // the next stage removes it too
	if err := stage(); err != nil {
		return replaced, err
	}
	if !n.Process().IsAlive() {
		replaced.Aside, err = n.commit()
		return replaced, err
	}
	if _, unserved := n.Status(ctx); unserved == nil && n.file().User() != n.Process() {
		return replaced, fmt.Errorf("the server does not have %s open; run this where it runs", n.File)
	}
	listeners, err := n.Listeners(ctx)
	if err != nil {
		return replaced, err
	}
	// No client may see the database while it is replayed from its empty beginning.
	err = n.onEach(ctx, "remove-remote", listeners)
	if err == nil {
		replaced.Aside, err = n.swap(ctx)
	}
	if err == nil {
		if err = n.awaitMembership(ctx); err != nil {
			return replaced, fmt.Errorf("the server has no listener until it is restarted, and has not joined yet: %w", err)
		}
		replaced.Serves = true
	}
	return replaced, errors.Join(err, n.onEach(ctx, "add-remote", listeners))
}

func (n Node) onEach(ctx context.Context, command string, args []string) error {
	for _, arg := range args {
		if err := n.Do(ctx, command, arg); err != nil {
			return err
		}
	}
	return nil
}

func (n Node) swap(ctx context.Context) (aside string, err error) {
	// A server that was kicked has dropped the database already.
	if err := n.Do(ctx, "remove-db", n.DB.Name()); err != nil && !errors.As(err, new(ovsdb.ServerError)) {
		return "", err
	}
	aside, err = n.commit()
	return aside, errors.Join(err, n.Do(ctx, "add-db", n.File))
}

func (n Node) awaitMembership(ctx context.Context) error {
	for pause := tick; ; {
		status, err := n.Status(ctx)
		if err == nil && status.Connected {
			if pause = kickPause / 2; n.kickReplaced(ctx, status) {
				return nil
			}
		}
		if ended := process.Sleep(ctx, pause); ended != nil {
			return errors.Join(ended, err)
		}
	}
}
