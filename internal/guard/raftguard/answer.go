// Package raftguard holds the rules for a Raft member: when to join, to create a cluster
// or to wait, and which of two clusters is the cloud's. Like package guard, it is pure.
package raftguard

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// Standing is a node's part in Raft.
type Standing string

// The standings.
const (
	// Silent is a node of which nothing is known. Silence proves nothing.
	Silent Standing = "silent"
	// Unresponsive is a node on which something runs that cannot be asked.
	Unresponsive Standing = "mute"
	// Unclustered is a node that serves a standalone database.
	Unclustered Standing = "standalone"
	// Waiting is a node that has no usable member file, and runs no server.
	Waiting Standing = "waiting"
	Joining Standing = "joining"
	Member  Standing = "member"
)

// Answer is what one node says of one database under Raft.
type Answer struct {
	Address  netip.Addr `json:"address"`
	Standing Standing   `json:"standing"`
	// Note says why the node is silent, mute or waiting, or why a member keeps clients out.
	Note string `json:"note,omitzero"`

	Cluster   guard.ClusterID `json:"cluster_id,omitzero"`
	Server    string          `json:"server_id,omitzero"`
	Index     int             `json:"index,omitzero"`
	Leader    bool            `json:"leader"`
	Connected bool            `json:"connected"`
	Lineage   guard.Lineage   `json:"lineage,omitzero"`
	Schema    string          `json:"schema,omitzero"`
	// Counts are those of the one database: a member's, or a waiting node's standalone file's.
	Counts guard.Counts `json:"counts"`

	// Closed says that a member takes no clients on its client port, and Fault what else is wrong with it.
	Closed bool          `json:"closed,omitzero"`
	Fault  *guard.Reason `json:"fault,omitzero"`
	// Listing is the list of members that the leader has last written into the database.
	Listing Listing `json:"listing,omitzero"`
	// History is what the leader has last written of the cluster's past, and Losses are the lost writes that the database lists.
	History History            `json:"history,omitzero"`
	Losses  []guard.LostWrites `json:"lost_writes,omitzero"`
	// File describes a member's file that no server runs on, as at a new address.
	File IdleFile `json:"file,omitzero"`
	// Provisional says that the node's cluster is new, and serves no network client yet. The node
	// is Waiting while that cluster may be set aside, and a Member once peers may join it.
	Provisional bool `json:"provisional,omitzero"`
	// Left says that a waiting node was taken out of its cluster, and stays out until it is started anew.
	Left bool `json:"left,omitzero"`

	// The rest is a waiting node's. Node is its name in Pacemaker, and Copy its standalone pair.
	Node guard.Node  `json:"node,omitzero"`
	Copy *guard.Copy `json:"copy,omitzero"`
	// PastCluster says what on the node shows that a cluster has existed, and PastData
	// that networks have.
	PastCluster string `json:"past_cluster,omitzero"`
	PastData    string `json:"past_data,omitzero"`
	// Saved is the best copy of NB in its snapshots, journal or backup. For SB it is nil once NB has networks.
	Saved *guard.Saved `json:"saved,omitzero"`
	// Sees names a cluster, or a server that may be one, which this node can reach and a peer may not.
	Sees string `json:"sees,omitzero"`
	// Bootstrap is its leave to create a cluster although peers are silent. Claims says that it is about to.
	Bootstrap bool `json:"bootstrap,omitzero"`
	Claims    bool `json:"claims,omitzero"`
	// ElectionTimer is the one that the node was given for a new cluster, in milliseconds.
	ElectionTimer uint64 `json:"election_timer,omitzero"`
}

// IdleFile is a member's file that no server runs on.
type IdleFile struct {
	End      Position          `json:"end"`
	Lineage  guard.Lineage     `json:"lineage,omitzero"`
	Counts   guard.Counts      `json:"counts"`
	Replaces []guard.ClusterID `json:"replaces,omitzero"`
	// Provisional says that the node never saw its cluster take network clients.
	// Origin is set if it is the only member, and counts the copy that it was created from.
	Provisional bool          `json:"provisional,omitzero"`
	Origin      *guard.Counts `json:"origin,omitzero"`

	// acknowledged is that of its Log. Peers are not told of it.
	acknowledged uint64
}

// Listing is a cluster's members as of an index of its log.
type Listing struct {
	Cluster guard.ClusterID `json:"cluster"`
	Index   int64           `json:"index"`
	// IDs are the starts of the servers', sorted.
	IDs []string `json:"ids"`
}

// Cluster is the members that answered with one ID, the most advanced first.
type Cluster []Answer

// ClustersIn groups members by cluster, the largest data first.
func ClustersIn(answers []Answer) (clusters []Cluster) {
	members := having(answers, Member)
	slices.SortStableFunc(members, func(a, b Answer) int { return cmp.Compare(b.Index, a.Index) })
	for _, member := range members {
		i := slices.IndexFunc(clusters, func(c Cluster) bool { return c.ID() == member.Cluster })
		if i >= 0 {
			clusters[i] = append(clusters[i], member)
		} else {
			clusters = append(clusters, Cluster{member})
		}
	}
	slices.SortStableFunc(clusters, func(a, b Cluster) int { return cmp.Compare(b.size(), a.size()) })
	return clusters
}

// ID returns the cluster's ID, which is empty for no cluster.
func (c Cluster) ID() guard.ClusterID {
	if len(c) == 0 {
		return ""
	}
	return c[0].Cluster
}

func (c Cluster) size() int { return c[0].Counts.Size() }

// HasQuorum reports whether the cluster takes writes.
func (c Cluster) HasQuorum() bool {
	return slices.ContainsFunc(c, func(a Answer) bool { return a.Connected })
}

// Has reports whether a node is among the members that answered.
func (c Cluster) Has(address netip.Addr) bool {
	return slices.ContainsFunc(c, func(a Answer) bool { return a.Address == address })
}

func (c Cluster) String() string {
	return fmt.Sprintf("%v on %s (%s)", c.ID(), addresses(c), c[0].Counts.Brief())
}

func having(answers []Answer, standings ...Standing) (found []Answer) {
	for i := range answers {
		if slices.Contains(standings, answers[i].Standing) {
			found = append(slices.Grow(found, len(answers)-i), answers[i])
		}
	}
	return found
}

func addresses(answers []Answer) string {
	var texts []string
	for _, answer := range answers {
		texts = append(texts, answer.Address.String())
	}
	slices.Sort(texts)
	return strings.Join(texts, ", ")
}

func (c Cluster) isConnectedAt(address netip.Addr) bool {
	return slices.ContainsFunc(c, func(a Answer) bool { return a.Address == address && a.Connected })
}

// isOpen reports whether network clients can write to the cluster.
func (c Cluster) isOpen() bool {
	return slices.ContainsFunc(c, func(a Answer) bool { return a.Connected && !a.Closed })
}

// IsProvisional reports whether no member takes network clients yet.
func (c Cluster) IsProvisional() bool {
	return !slices.ContainsFunc(c, func(a Answer) bool { return !a.Provisional })
}
