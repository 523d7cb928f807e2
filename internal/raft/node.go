package raft

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Node is one database's file and server on this node, whoever runs that server.
type Node struct {
	Config
	Layout ovn.Layout
	// Name is the node's in Pacemaker, or its host name.
	Name guard.Node
	// Stores has the store for new snapshots first.
	Stores snapshot.Stores
	// Pacemaker has the witness. It is nil unless the resource has mode=raft.
	Pacemaker *pacemaker.Client
	Log       events.Log
}

// View returns an empty one without Pacemaker.
func (n Node) View(ctx context.Context) (pacemaker.View, error) {
	if n.Pacemaker == nil {
		return pacemaker.View{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return n.Pacemaker.View(ctx)
}

// ClusterIn returns the witness's cluster for a database, or "".
func ClusterIn(witness *guard.Witness, db ovn.DB) guard.ClusterID {
	if witness == nil || db.IsInterconnect() {
		return ""
	}
	return ovn.Pair[guard.ClusterID]{witness.Clusters.NB, witness.Clusters.SB}[db]
}

// Lock keeps "raft run" and an operator's command from working at once.
func (n Node) Lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(n.File), 0o755); err != nil {
		return nil, err
	}
	return statefile.Lock(ctx, filepath.Join(filepath.Dir(n.File), "ovndb-ocf.raft-"+n.DB.Short()+".lock"))
}

// Status asks the server for its view of the cluster.
func (c Config) Status(ctx context.Context) (ovsdb.ClusterStatus, error) {
	reply, err := c.Control(ctx, "cluster/status", c.DB.Name())
	if err != nil {
		return ovsdb.ClusterStatus{}, err
	}
	return ovsdb.ParseClusterStatus(reply)
}

// AddressOf resolves a member's Raft address.
func (c Config) AddressOf(ctx context.Context, remote string) netip.Addr {
	peer, err := ParsePeer(remote)
	if err != nil {
		return netip.Addr{}
	}
	address, _ := peer.Resolve(ctx, c.Address) // a name that is gone has no address
	return address
}

// DoEach gives the server a command once for each argument.
func (c Config) DoEach(ctx context.Context, command string, args []string) error {
	for _, arg := range args {
		if err := c.Do(ctx, command, arg); err != nil {
			return err
		}
	}
	return nil
}
