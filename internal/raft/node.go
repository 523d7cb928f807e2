package raft

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

// Node is one database's file and server on this node, whoever runs that server.
type Node struct {
	Config
	Layout ovn.Layout
	// Name is the node's in Pacemaker, or its host name.
	Name guard.Node
	// Stores has the store for new snapshots first.
	Stores []snapshot.Store
	// Witness reads Pacemaker's memory of the databases. It is nil without Pacemaker.
	Witness func(context.Context) (witness *guard.Witness, lastMaster guard.Node, err error)
	Log     events.Log
}

// ClusterIn returns the witness's cluster for a database, or "".
func ClusterIn(witness *guard.Witness, db ovn.DB) guard.ClusterID {
	if witness == nil {
		return ""
	}
	return ovn.Pair[guard.ClusterID]{witness.Clusters.NB, witness.Clusters.SB}[db]
}

// lock keeps "raft run" and an operator's command from working at once.
func (n Node) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(n.File), 0o755); err != nil {
		return nil, err
	}
	return statefile.Lock(ctx, filepath.Join(filepath.Dir(n.File), "ovndb-ocf.raft-"+n.DB.Short()+".lock"))
}

// Server identifies the server, if one runs.
func (c Config) Server() process.ID {
	if id := process.Listener(c.Control); id.IsAlive() {
		return id
	}
	return process.LockHolder(c.PidFile)
}

func (c Config) control(ctx context.Context, command string, args ...string) (string, error) {
	return ovn.Control(ctx, c.Control, command, args...)
}

func (c Config) transact(ctx context.Context, operations ...ovsdb.Operation) ([]ovsdb.Result, error) {
	return ovn.Transact(ctx, c.Socket, c.DB, operations...)
}

// Status asks the server for its view of the cluster.
func (c Config) Status(ctx context.Context) (ovsdb.ClusterStatus, error) {
	reply, err := c.control(ctx, "cluster/status", c.DB.Name())
	if err != nil {
		return ovsdb.ClusterStatus{}, err
	}
	return ovsdb.ParseClusterStatus(reply)
}

func (c Config) listeners(ctx context.Context) ([]string, error) {
	return ovn.Inquire(ctx, c.Control, (*ovsdb.Conn).NetworkRemotes)
}

func (c Config) addressOf(ctx context.Context, remote string) netip.Addr {
	peer, err := ParsePeer(remote)
	if err != nil {
		return netip.Addr{}
	}
	address, _ := peer.Resolve(ctx, c.Address) // a name that is gone has no address
	return address
}

// kickGhosts removes the members that had this node's address before it, and
// reports whether none is left. It names them by ID: an address is ambiguous
// while there is a ghost, and names this very server once there is none.
func (n Node) kickGhosts(ctx context.Context, status ovsdb.ClusterStatus) (gone bool) {
	gone = true
	for _, member := range status.Members {
		if peer, _ := ParsePeer(member.Address); member.Self || peer.Port != n.Raft.Port || n.addressOf(ctx, member.Address) != n.Address {
			continue
		}
		// The reply proves nothing, so the next look at the members decides.
		if _, err := n.control(ctx, "cluster/kick", n.DB.Name(), member.ID); err == nil {
			n.Log.Record(events.Heal, member, "%v: removing the ghost %s, which had this node's address", n.DB, member.ID)
		}
		gone = false
	}
	return gone
}

// read reads the file, which is nil if there is none.
func (n Node) read(ctx context.Context, keep func(table, column string) bool) (*ovn.Contents, error) {
	contents, err := ovn.ReadFile(ctx, n.File, keep)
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
	pair, survey, err := ovn.OpenFiles(ctx, n.paths())
	if err != nil {
		return err
	}
	defer pair.Close()
	if lineage, counts := n.DB.Share(survey.Copy); lineage == "" && counts.Size() == 0 {
		return nil
	}
	_, err = n.Stores[0].Take(ctx, pair, survey, n.Name, reason)
	return err
}

func (n Node) staged() string { return n.realFile() + ".staged" }

func (n Node) realFile() string {
	if resolved, err := filepath.EvalSymlinks(n.File); err == nil {
		return resolved
	}
	return n.File
}

// stageJoin stages a file that joins one cluster and no other.
func (n Node) stageJoin(ctx context.Context, cluster guard.Cluster) error {
	args := []string{"--cid=" + string(cluster.ID()), "join-cluster", n.staged(), n.DB.Name(), n.Raft.Remote(n.Address)}
	for _, member := range cluster {
		if member.Address != n.Address {
			args = append(args, n.Raft.Remote(member.Address))
		}
	}
	if err := os.Remove(n.staged()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, err := process.Run(ctx, n.Layout.Program("ovsdb-tool"), args...)
	return err
}

// stageFounding stages a new cluster of one that holds a database's rows, and
// compares the result with them row by row.
func (n Node) stageFounding(ctx context.Context, rows *ovsdb.Database, founding ovsdb.Founding) error {
	founding.Address = n.Raft.Remote(n.Address)
	err := statefile.Replace(n.staged(), 0o640, func(w io.Writer) error { return rows.WriteFounding(w, founding) })
	if err == nil {
		err = ovn.HasRows(ctx, n.staged(), rows)
	}
	if err != nil {
		return fmt.Errorf("write the new cluster's file: %w", err)
	}
	if _, err = process.Run(ctx, n.Layout.Program("ovsdb-tool"), "db-cid", n.staged()); err != nil && founding.ElectionTimer > 0 {
		n.Log.Warnf("%v: this OVS has no election timer to set: %v", n.DB, err)
		return n.stageFounding(ctx, rows, ovsdb.Founding{Index: founding.Index})
	}
	return err
}

// asideSuffix, and then the time, ends the name of a file that was set aside.
const asideSuffix = ".aside-"

// commit sets the file aside, if there is one, and puts the staged one in its
// place. It returns the old file's new name.
func (n Node) commit() (aside string, err error) {
	path := n.realFile()
	if holder := process.LockHolder(ovn.LockOf(path)); holder.IsAlive() {
		return "", fmt.Errorf("process %d has %s open", holder.PID, path)
	}
	aside = path + asideSuffix + time.Now().UTC().Format("20060102T150405.000Z")
	if err := os.Link(path, aside); errors.Is(err, fs.ErrNotExist) {
		aside = ""
	} else if err != nil {
		return "", fmt.Errorf("set %s aside: %w", path, err)
	} else if err := ovn.InheritOwner(path, n.staged()); err != nil {
		return "", err
	}
	_ = os.Remove(ovn.LockOf(n.staged())) // ovsdb-tool leaves it, and it does no harm
	return aside, statefile.Rename(n.staged(), path)
}
