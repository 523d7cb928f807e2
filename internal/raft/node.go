package raft

import (
	"cmp"
	"context"
	"errors"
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
	Pacemaker *pacemaker.Cluster
	Log       events.Log
}

// view returns an empty one without Pacemaker.
func (n Node) view(ctx context.Context) (pacemaker.View, error) {
	if n.Pacemaker == nil {
		return pacemaker.View{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return n.Pacemaker.View(ctx)
}

var errNoQuorum = errors.New("this partition has no quorum in Pacemaker, so the witness cannot be written; see: pcs quorum status")

// mayRecord says beforehand why recordCluster would fail, or returns nil.
func (n Node) mayRecord(ctx context.Context) error {
	view, err := n.view(ctx)
	if err == nil && view.Witness != nil && !view.Quorate {
		return errNoQuorum
	}
	return cmp.Or(err, view.WitnessFault)
}

// recordCluster tells the witness, if there is one, which cluster is the cloud's now.
func (n Node) recordCluster(ctx context.Context, cluster guard.ClusterID) error {
	view, err := n.view(ctx)
	if err != nil || view.Witness == nil {
		return err
	} else if !view.Quorate {
		return errNoQuorum
	}
	*ovn.Pair[*guard.ClusterID]{&view.Witness.Clusters.NB, &view.Witness.Clusters.SB}[n.DB] = cluster
	return n.Pacemaker.SetWitness(ctx, *view.Witness)
}

// ClusterIn returns the witness's cluster for a database, or "".
func ClusterIn(witness *guard.Witness, db ovn.DB) guard.ClusterID {
	if witness == nil || db.IsInterconnect() {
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

// Status asks the server for its view of the cluster.
func (c Config) Status(ctx context.Context) (ovsdb.ClusterStatus, error) {
	reply, err := c.Control(ctx, "cluster/status", c.DB.Name())
	if err != nil {
		return ovsdb.ClusterStatus{}, err
	}
	return ovsdb.ParseClusterStatus(reply)
}

func (c Config) addressOf(ctx context.Context, remote string) netip.Addr {
	peer, err := ParsePeer(remote)
	if err != nil {
		return netip.Addr{}
	}
	address, _ := peer.Resolve(ctx, c.Address) // a name that is gone has no address
	return address
}
