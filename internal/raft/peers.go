package raft

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Discover completes a configuration from the server that runs here, or from
// its file, so that commands work on a cluster that something else has started.
// It returns the members that this node knows, and their cluster.
func (n *Node) Discover(ctx context.Context) (members []ovsdb.ClusterMember, cluster guard.ClusterID) {
	if status, err := n.Status(ctx); err == nil {
		members, cluster = status.Members, guard.ClusterID(status.Cluster)
	} else if m := n.membershipInFile(ctx); m != nil && !m.Left { // the peers may still answer
		for id, address := range m.Servers {
			members = append(members, ovsdb.ClusterMember{ID: id[:min(4, len(id))], Address: address, Self: id == m.Server})
		}
		cluster = guard.ClusterID(m.Cluster)
	}
	for _, member := range members {
		peer, err := ParsePeer(member.Address)
		if err != nil {
			continue
		}
		if member.Self {
			n.Raft.Port, n.Raft.TLS = peer.Port, peer.Protocol == "ssl"
			if !n.Address.IsValid() {
				n.Address = n.addressOf(ctx, member.Address)
			}
			if n.addressOf(ctx, member.Address) == n.Address {
				n.Host = cmp.Or(n.Host, peer.name())
			}
		}
		if !slices.ContainsFunc(n.Peers, func(p Peer) bool { return p.Host == peer.Host }) {
			n.Peers = append(n.Peers, Peer{Host: peer.Host})
		}
	}
	// A server that has no key of its own names a column of the SSL table.
	if server := n.Process(); n.Client.Key == "" && filepath.IsAbs(server.Option("--private-key")) {
		n.SetCredentials(server.Option("--private-key"), server.Option("--certificate"), server.Option("--ca-cert"))
		if _, err := n.credentials().TLSConfig(); err == nil && n.Client.Key != "" {
			n.Client.TLS = n.Client.TLS || n.Raft.TLS
		}
	}
	_ = n.Locate(ctx) // a node that is none of the peers can still ask them
	return members, cluster
}

// PeerStatesWithFile is PeerStates in which this node's file answers if no server runs on it. It may be the only true copy.
func (n *Node) PeerStatesWithFile(ctx context.Context) (raftguard.PeerStates, error) {
	states := n.PeerStates(ctx)
	_, isProvisional := hostDisk{*n}.ProvisionalMark(states.MembersOf)
	if states.MembersOf == "" || states.Has(n.Address, raftguard.Member) || isProvisional {
		return states, nil
	}
	own, err := n.read(ctx, n.keepsNotes)
	if own != nil && own.Membership != nil && !own.Membership.Joining {
		states.Answers = append(states.Answers, n.Describe(Source{Contents: own}))
	}
	return states, err
}

// PeerStates asks this node and every peer.
func (n *Node) PeerStates(ctx context.Context) raftguard.PeerStates {
	members, cluster := n.Discover(ctx)
	states := raftguard.PeerStates{DB: n.DB.Short(), Answers: n.AskPeers(ctx), MembersOf: cluster}
	if n.Address.IsValid() {
		own := n.AskSelf(ctx)
		if own.Standing == raftguard.Member && n.CheckReach(ctx) == nil {
			own.Fault = cmp.Or(n.fault(n.fileFault(ctx), own.Schema), own.Fault)
		}
		states.Answers = append(states.Answers, own)
	}
	slices.SortStableFunc(states.Answers, func(a, b raftguard.Answer) int { return a.Address.Compare(b.Address) })
	for _, member := range members {
		states.Members = append(states.Members, raftguard.ListedMember{ID: member.ID, Address: n.addressOf(ctx, member.Address)})
	}
	slices.SortFunc(states.Members, func(a, b raftguard.ListedMember) int { return a.Address.Compare(b.Address) })
	view, _ := n.view(ctx) // without a witness, the data decides
	states.Witnessed = ClusterIn(view.Witness, n.DB)
	if raftguard.ClusterOf(cluster, states.Answers).CountsDiffer() {
		n.CompareRows(ctx, states)
	}
	return states
}

// Present completes some nodes, and keeps those that this host has an address in. Unless all
// are wanted, it also passes over a database that has no file here, as long as the other has one.
func Present(ctx context.Context, nodes []Node, all bool) []Node {
	for i := range nodes {
		nodes[i].Discover(ctx)
	}
	nodes = slices.DeleteFunc(nodes, func(n Node) bool { return !n.Address.IsValid() })
	withFile := slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !statefile.Exists(n.File) && !n.Runs() })
	if len(withFile) > 0 && !all {
		return withFile
	}
	return nodes
}
