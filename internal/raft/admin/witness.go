package admin

import (
	"cmp"
	"context"
	"errors"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

var errNoQuorum = errors.New("this partition has no quorum in Pacemaker, so the witness cannot be written; see: pcs quorum status")

// mayRecord says beforehand why recordCluster would fail, or returns nil.
func mayRecord(ctx context.Context, n raft.Node) error {
	view, err := n.View(ctx)
	if err == nil && view.Witness != nil && !view.Quorate {
		return errNoQuorum
	}
	return cmp.Or(err, view.WitnessFault)
}

// recordCluster tells the witness, if there is one, which cluster is the cloud's now.
func recordCluster(ctx context.Context, n raft.Node, cluster guard.ClusterID) error {
	view, err := n.View(ctx)
	if err != nil || view.Witness == nil {
		return err
	} else if !view.Quorate {
		return errNoQuorum
	}
	*ovn.Pair[*guard.ClusterID]{&view.Witness.Clusters.NB, &view.Witness.Clusters.SB}[n.DB] = cluster
	return n.Pacemaker.SetWitness(ctx, *view.Witness)
}
