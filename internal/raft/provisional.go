package raft

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

// provision marks a new cluster that no network client has reached. It is on disk before the
// cluster's file is, under that cluster's ID, so a crash leaves no such file without its mark.
type provision struct {
	// Own is what the node had before, by which it still compares itself with its peers.
	Own raftguard.Answer `json:"own"`
}

func (n Node) provisionPath(cluster guard.ClusterID) string {
	return string(n.file()) + ".provisional-" + string(cluster)
}

// provisionOf returns nil unless a cluster is provisional. A mark that cannot be read is still one.
func (n Node) provisionOf(cluster guard.ClusterID) *provision {
	mark, err := statefile.Read[provision](n.provisionPath(cluster))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	own := &mark.Own
	own.Address, own.Standing, own.Cluster, own.Provisional, own.Claims = n.Address, raftguard.Waiting, cluster, true, false
	return &mark
}

func (n Node) markProvisional(cluster guard.ClusterID, own raftguard.Answer) error {
	return statefile.Write(n.provisionPath(cluster), provision{own})
}

// IsProvisional reports whether the server's cluster takes no network client yet.
func (n Node) IsProvisional(status ovsdb.ClusterStatus) bool {
	return n.provisionOf(guard.ClusterID(status.Cluster)) != nil
}

// confirm takes a provisional cluster a step further. Once every peer has answered that it has nothing better,
// the cluster is chosen, and they join. Once most nodes have, it is real. A restart chooses anew.
func (t *maintainer) confirm(ctx context.Context, status ovsdb.ClusterStatus) error {
	cluster := guard.ClusterID(status.Cluster)
	if !t.chosen && len(status.Members) == 1 {
		plan, startup, err := t.decide(ctx, &t.provisional.Own)
		if plan.Step == raftguard.Join {
			t.Log.Warnf("%v: giving up the provisional cluster: %s", t.DB, plan.Why)
			return errJoinAgain
		} else if t.chosen = plan.Step == raftguard.Create; !t.chosen {
			return err
		}
		t.record(plan, startup)
	}
	if !status.Connected {
		return t.awaitLeader(ctx, status)
	}
	t.answerForServer(cluster)
	peers, members := t.AskPeers(ctx), map[netip.Addr]bool{}
	for _, member := range status.Members {
		members[t.addressOf(ctx, member.Address)] = true
	}
	if t.chosen = raftguard.IsChosen(cluster, t.chosen, peers); !t.chosen || !raftguard.MayOpen(len(members), len(peers)+1) {
		return nil
	}
	if err := errors.Join(statefile.Remove(t.file().KeptAs("provisional")...), statefile.Sync(filepath.Dir(string(t.file())))); err != nil {
		return err
	}
	t.Log.Infof("%v: cluster %v has %d of the %d nodes, and now takes clients", t.DB, cluster, len(members), len(peers)+1)
	t.provisional = nil
	t.answerForServer(cluster)
	return nil
}
