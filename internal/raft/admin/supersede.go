package admin

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// followPatience is how long the other members are given to follow.
const followPatience = time.Minute

// MayReplace says why this host cannot create a cluster in the place of the node's, or returns nil.
func MayReplace(ctx context.Context, n raft.Node) error {
	if err := CheckReach(ctx, n); err != nil {
		return err
	}
	return mayRecord(ctx, n)
}

// Rehearse writes and checks the new cluster's file, and removes it again.
func (r Recovery) Rehearse(ctx context.Context) error {
	n := r.Node
	unlock, err := n.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	err = n.StageNewCluster(ctx, r.Rows.Database, ovsdb.NewCluster{ID: ovsdb.RandomUUID().String(), Index: 1})
	return errors.Join(err, n.DBFile().Unstage())
}

// Supersede is Recreate for a restore, which gives up the later writes of a cluster that may run.
// It returns the members that have not left that.
func (r Recovery) Supersede(ctx context.Context) (replaced Replaced, left []netip.Addr, err error) {
	n := r.Node
	r.discards = true
	replaced, err = r.Recreate(ctx, 0)
	if err != nil {
		return replaced, nil, err
	}
	id := replaced.Cluster
	for began := time.Now(); ; {
		left = nil
		isJoining := false
		for _, peer := range n.AskPeers(ctx) {
			wasConnected := func(a raftguard.Answer) bool { return a.Address == peer.Address && a.Connected }
			if peer.Standing == raftguard.Member && peer.Cluster != id {
				left = append(left, peer.Address)
			} else if !peer.Connected && slices.ContainsFunc(r.Peers.Answers, wasConnected) {
				isJoining = true
			}
		}
		if len(left) == 0 && !isJoining || !replaced.Serves || time.Since(began) > followPatience || process.Sleep(ctx, 2*tick) != nil {
			return replaced, left, nil //nolint:nilerr // those that are left are the result
		}
	}
}
