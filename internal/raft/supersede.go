package raft

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

// followPatience is how long the other members are given to follow.
const followPatience = time.Minute

// PlanReplacement changes nothing. It returns the clusters that must be created anew for a pair of files to be restored,
// NB's first. It leaves out NB's if the file is from the past of the cluster that runs, which a transaction restores, and then SB's likewise.
// Any other cluster's index may be below one that clients have seen, and they would shun it.
func PlanReplacement(ctx context.Context, nodes []Node, paths ovn.Pair[string], name string) (plans []Recovery, err error) {
	for _, n := range nodes {
		if paths[n.DB.Side()] == "" {
			continue
		}
		peers, err := n.PeerStatesWithFile(ctx)
		if err != nil {
			return nil, err
		}
		source, err := n.OpenSource(ctx, paths[n.DB.Side()])
		if source.Name = name; err != nil {
			return nil, err
		}
		if clusters := raftguard.ClustersIn(peers.Answers); len(plans) == 0 && len(clusters) == 1 && clusters[0].HasQuorum() && clusters[0][0].Lineage == source.Lineage {
			continue
		} else if err := cmp.Or(n.CheckReach(ctx), n.mayRecord(ctx)); err != nil {
			return nil, fmt.Errorf("nothing was changed: %w", err)
		}
		plans = append(plans, Recovery{Node: n, Source: source, Peers: peers})
	}
	return plans, nil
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
			if peer.Standing == raftguard.Member && peer.Cluster != id {
				left = append(left, peer.Address)
			} else if !peer.Connected && slices.ContainsFunc(r.Peers.Answers, func(a raftguard.Answer) bool { return a.Address == peer.Address && a.Connected }) {
				isJoining = true
			}
		}
		if len(left) == 0 && !isJoining || !replaced.Serves || time.Since(began) > followPatience || process.Sleep(ctx, 2*tick) != nil {
			return replaced, left, nil //nolint:nilerr // those that are left are the result
		}
	}
}
