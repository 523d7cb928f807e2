// Package admin has an operator's commands for a Raft cluster. They work whatever has started the servers.
package admin

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/lost"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Discover completes a configuration from the server that runs here, or from
// its file, so that commands work on a cluster that something else has started.
// It returns the members that this node knows, and their cluster.
func Discover(ctx context.Context, n *raft.Node) (members []ovsdb.ClusterMember, cluster guard.ClusterID) {
	if status, err := n.Status(ctx); err == nil {
		members, cluster = status.Members, guard.ClusterID(status.Cluster)
	} else if m := membershipInFile(ctx, *n); m != nil && !m.Left { // the peers may still answer
		for id, address := range m.Servers {
			members = append(members, ovsdb.ClusterMember{ID: id[:min(4, len(id))], Address: address, Self: id == m.Server})
		}
		cluster = guard.ClusterID(m.Cluster)
	}
	for _, member := range members {
		peer, err := raft.ParsePeer(member.Address)
		if err != nil {
			continue
		}
		if member.Self {
			n.Raft.Port, n.Raft.TLS = peer.Port, peer.Protocol == "ssl"
			if !n.Address.IsValid() {
				n.Address = n.AddressOf(ctx, member.Address)
			}
			if n.AddressOf(ctx, member.Address) == n.Address {
				n.Host = cmp.Or(n.Host, peer.Name())
			}
		}
		if !slices.ContainsFunc(n.Peers, func(p raft.Peer) bool { return p.Host == peer.Host }) {
			n.Peers = append(n.Peers, raft.Peer{Host: peer.Host})
		}
	}
	// A server that has no key of its own names a column of the SSL table.
	if server := n.Process(); n.Client.Key == "" && filepath.IsAbs(server.Option("--private-key")) {
		n.SetCredentials(server.Option("--private-key"), server.Option("--certificate"), server.Option("--ca-cert"))
		if _, err := n.Credentials().TLSConfig(); err == nil && n.Client.Key != "" {
			n.Client.TLS = n.Client.TLS || n.Raft.TLS
		}
	}
	_ = n.Locate(ctx) // a node that is none of the peers can still ask them
	return members, cluster
}

// PeerStatesWithFile is PeerStates in which this node's file answers if no server runs on it. It may be the only true copy.
func PeerStatesWithFile(ctx context.Context, n *raft.Node) (raftguard.PeerStates, error) {
	states := PeerStates(ctx, n)
	_, isProvisional := n.ProvisionalMark(states.MembersOf)
	if states.MembersOf == "" || states.Has(n.Address, raftguard.Member) || isProvisional {
		return states, nil
	}
	own, err := n.Read(ctx, n.KeepsGlobalRow)
	if own != nil && own.Membership != nil && !own.Membership.Joining {
		states.Answers = append(states.Answers, Describe(*n, Rows{Contents: own}))
	}
	return states, err
}

// PeerStates asks this node and every peer.
func PeerStates(ctx context.Context, n *raft.Node) raftguard.PeerStates {
	members, cluster := Discover(ctx, n)
	states := raftguard.PeerStates{DB: n.DB.Short(), Answers: n.AskPeers(ctx), MembersOf: cluster}
	if n.Address.IsValid() {
		own := n.AskSelf(ctx)
		if own.Standing == raftguard.Member && CheckReach(ctx, *n) == nil {
			own.Fault = cmp.Or(n.Fault(n.FileFault(ctx), own.Schema), own.Fault)
		}
		states.Answers = append(states.Answers, own)
	}
	slices.SortStableFunc(states.Answers, func(a, b raftguard.Answer) int { return a.Address.Compare(b.Address) })
	for _, member := range members {
		states.Members = append(states.Members, raftguard.ListedMember{ID: member.ID, Address: n.AddressOf(ctx, member.Address)})
	}
	slices.SortFunc(states.Members, func(a, b raftguard.ListedMember) int { return a.Address.Compare(b.Address) })
	view, _ := n.View(ctx) // without a witness, the data decides
	states.Witnessed = raft.ClusterIn(view.Witness, n.DB)
	if raftguard.ClusterOf(cluster, states.Answers).CountsDiffer() {
		n.CompareRows(ctx, states)
	}
	return states
}

// Present completes some nodes, and keeps those that this host has an address in. Unless all
// are wanted, it also passes over a database that has no file here, as long as the other has one.
func Present(ctx context.Context, nodes []raft.Node, all bool) []raft.Node {
	for i := range nodes {
		Discover(ctx, &nodes[i])
	}
	nodes = slices.DeleteFunc(nodes, func(n raft.Node) bool { return !n.Address.IsValid() })
	withFile := slices.DeleteFunc(slices.Clone(nodes), func(n raft.Node) bool { return !statefile.Exists(n.File) && !n.Runs() })
	if len(withFile) > 0 && !all {
		return withFile
	}
	return nodes
}

// OpenLosses lists the lost writes that nobody has dismissed: those that some members list, and those that this node keeps.
func OpenLosses(n raft.Node, answers []raftguard.Answer) []guard.LostWrites {
	if n.DB.Side() != ovn.NB {
		return nil
	}
	lists := [][]guard.LostWrites{lost.In(n.OwnSnapshots())}
	for _, answer := range answers {
		lists = append(lists, answer.Losses)
	}
	return guard.OpenLosses(lists...)
}

// CheckReach fails where the server runs on a file that this process cannot see, as in another container's volume.
func CheckReach(ctx context.Context, n raft.Node) error {
	_, err := n.Status(ctx)
	// Whatever has removed the directory has removed the lock too.
	wasRemoved := slices.Contains(n.Process().OpenPaths(), string(n.DBFile())+" (deleted)")
	if err == nil && !n.DBFile().IsInUse() && !wasRemoved {
		return fmt.Errorf("the file of %v is not at %s here; run this in the container where its server runs", n.DB, n.File)
	}
	return nil
}
