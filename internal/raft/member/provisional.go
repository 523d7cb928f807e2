package member

import (
	"context"
	"net/netip"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// provisionOf returns nil unless a cluster is new, and no network client has reached it.
// The result is what the node had before, by which it still compares itself with its peers.
func (r *Runner) provisionOf(cluster guard.ClusterID) *raftguard.Answer {
	own, isMarked := r.Disk.ProvisionalMark(cluster)
	if !isMarked {
		return nil
	}
	own.Address, own.Standing, own.Cluster, own.Provisional, own.Claims = r.Address, raftguard.Waiting, cluster, true, false
	return &own
}

func (r *Runner) isMarked(cluster guard.ClusterID) bool {
	_, isMarked := r.Disk.ProvisionalMark(cluster)
	return isMarked
}

// confirm takes a provisional cluster a step further. Once every peer has answered that it has nothing better,
// the cluster is chosen, and they join. Once most nodes have, it is real. A restart chooses anew.
func (t *maintainer) confirm(ctx context.Context, status ovsdb.ClusterStatus) error {
	cluster := guard.ClusterID(status.Cluster)
	if !t.chosen && len(status.Members) == 1 {
		plan, startup, err := t.decide(ctx, t.provisional)
		if plan.Step == raftguard.Join {
			t.Log.Warnf("%v: giving up the provisional cluster: %s", t.DB, plan.Why)
			return errJoinAgain
		}
		t.chosen = plan.Step == raftguard.Create
		if !t.chosen {
			return err
		}
		t.record(plan, startup)
	}
	if !status.Connected {
		return t.awaitLeader(ctx, status)
	}
	t.answerForServer(cluster)
	peers := t.Network.Ask(ctx)
	if successor := raftguard.ReplacementOf(cluster, peers); successor != nil {
		return t.giveUpFile("an operator has replaced its provisional cluster with %v", successor)
	}
	members := map[netip.Addr]bool{}
	for _, member := range status.Members {
		members[t.Network.AddressOf(ctx, member.Address)] = true
	}
	t.chosen = raftguard.IsChosen(cluster, t.chosen, peers)
	if !t.chosen || !raftguard.MayOpen(len(members), len(peers)+1) {
		return nil
	}
	if err := t.Disk.ClearProvisionalMark(cluster); err != nil {
		return err
	}
	t.Log.Infof("%v: cluster %v has %d of the %d nodes, and now takes clients", t.DB, cluster, len(members), len(peers)+1)
	t.provisional = nil
	t.answerForServer(cluster)
	return nil
}
