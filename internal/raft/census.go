package raft

import (
	"context"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Discover completes a configuration from the server that runs here, or from
// its file, so that commands work on a cluster that something else has started.
// It returns the members that this node knows, and their cluster.
func (n *Node) Discover(ctx context.Context) (members []ovsdb.ClusterMember, cluster guard.ClusterID) {
	if status, err := n.Status(ctx); err == nil {
		n.File = n.servedFile()
		members, cluster = status.Members, guard.ClusterID(status.Cluster)
	} else if contents, _ := n.read(ctx, nil); contents != nil && contents.Membership != nil && !contents.Membership.Left { // the peers may still answer
		m := contents.Membership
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
		}
		if !slices.ContainsFunc(n.Peers, func(p Peer) bool { return p.Host == peer.Host }) {
			n.Peers = append(n.Peers, Peer{Host: peer.Host})
		}
	}
	if n.Client.Key == "" {
		server := n.Process()
		n.SetCredentials(server.Option("--private-key"), server.Option("--certificate"), server.Option("--ca-cert"))
		if _, err := n.credentials().TLSConfig(); err == nil && n.Client.Key != "" {
			n.Client.TLS = n.Client.TLS || n.Raft.TLS
		}
	}
	_ = n.Locate(ctx) // a node that is none of the peers can still ask them
	return members, cluster
}

// servedFile returns the file that the server has open, which need not be the usual one.
func (n Node) servedFile() string {
	server := n.Process()
	for _, path := range append([]string{string(n.file())}, server.OpenPaths()...) {
		if ovn.File(path).User() == server && ovsdb.IsClustered(path) {
			return path
		}
	}
	return n.File
}

// CensusWithFile is Census in which this node's file answers if no server runs on it. It may be the only true copy.
func (n *Node) CensusWithFile(ctx context.Context) (guard.Census, error) {
	census := n.Census(ctx)
	if census.SeatsOf == "" || census.Has(n.Address, guard.Member) {
		return census, nil
	}
	own, err := n.read(ctx, nil)
	if own != nil && own.Membership != nil && !own.Membership.Joining {
		census.Answers = append(census.Answers, n.Describe(Source{Contents: own}))
	}
	return census, err
}

// Census asks this node and every peer.
func (n *Node) Census(ctx context.Context) guard.Census {
	members, cluster := n.Discover(ctx)
	census := guard.Census{DB: n.DB.Short(), Answers: n.AskPeers(ctx), SeatsOf: cluster}
	if n.Address.IsValid() {
		census.Answers = append(census.Answers, n.AskSelf(ctx))
	}
	slices.SortStableFunc(census.Answers, func(a, b guard.Answer) int { return a.Address.Compare(b.Address) })
	for _, member := range members {
		census.Seats = append(census.Seats, guard.Seat{ID: member.ID, Address: n.addressOf(ctx, member.Address)})
	}
	slices.SortFunc(census.Seats, func(a, b guard.Seat) int { return a.Address.Compare(b.Address) })
	if n.Witness != nil {
		witness, _, _ := n.Witness(ctx) // without it, the data decides
		census.Witnessed = ClusterIn(witness, n.DB)
	}
	return census
}
