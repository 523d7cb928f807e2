package raft

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

// successorKey is a note of the form OLD>NEW. It has the members of the old cluster join the new one, once that answers.
const successorKey = "ovndb-ocf:successor"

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

// Supersede is Recreate for a cluster that may run. It returns the members that have not left that.
func (r Recovery) Supersede(ctx context.Context) (replaced Replaced, left []netip.Addr, err error) {
	n, id := r.Node, guard.ClusterID(ovsdb.RandomUUID().String())
	status, err := n.connectedStatus(ctx)
	if err == nil {
		if err := n.note(ctx, successorKey, status.Cluster+">"+string(id)); err != nil {
			return replaced, nil, fmt.Errorf("nothing was changed: %w", err)
		}
	}
	if replaced, err = r.recreateAs(ctx, id, 0); err != nil {
		return replaced, nil, err
	}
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
		if len(left) == 0 && !isJoining || status.Cluster == "" || time.Since(began) > followPatience || process.Sleep(ctx, 2*tick) != nil {
			return replaced, left, nil //nolint:nilerr // those that are left are the result
		}
	}
}

// noteSuccessor may be called without quorum, which the first member to follow takes from the last.
func (t *maintainer) noteSuccessor(status ovsdb.ClusterStatus, known notes) {
	if old, next, _ := strings.Cut(known.get(successorKey), ">"); old == status.Cluster && next != old {
		t.successor = guard.ClusterID(next)
	}
}

// followSuccessor does what "raft repair" would do. The note alone moves nothing: a peer must serve the cluster that it names.
func (t *maintainer) followSuccessor(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	next := raftguard.ClusterOf(t.successor, t.AskPeers(ctx))
	if len(next) == 0 || !next.HasQuorum() || next.Has(t.Address) {
		return nil
	}
	t.successor = ""
	_, err := Repair{Repair: raftguard.Repair{True: next, Rejoins: true}, Node: t.Node}.CarryOut(ctx)
	return err
}
