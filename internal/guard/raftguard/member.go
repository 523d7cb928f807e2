package raftguard

import (
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// MayOpen reports whether a new cluster may stop being provisional, and take network clients.
// Its members must be most of the nodes. No other cluster can then have quorum
// at the same time, and no write is acknowledged that only one disk holds.
func MayOpen(members, nodes int) bool { return 2*members > nodes }

// IsChosen reports whether a provisional cluster is the one to open. That it was chosen holds until a rival answers,
// but not through a restart: its disks may have been away while the other nodes created another.
func IsChosen(id guard.ClusterID, wasChosen bool, peers []Answer) bool {
	switch {
	case !ClusterOf(id, peers).IsProvisional():
		return true
	case len(RivalsOf(id, peers)) > 0:
		return false
	}
	return wasChosen || !slices.ContainsFunc(peers, func(peer Answer) bool {
		return peer.Standing != Member && peer.Standing != Joining && (peer.Standing != Waiting || peer.PastCluster != "")
	})
}

// WasRemoved reports whether a server that has no leader was taken out of its cluster
// while it did not hear of it. Last is the end of its log, so a list from before its own addition says nothing.
func WasRemoved(own Answer, last int64, peers []Answer) bool {
	return !own.Connected && slices.ContainsFunc(peers, func(peer Answer) bool {
		listing := peer.Listing
		isFellow := peer.Connected && peer.Cluster == own.Cluster
		isCurrent := listing.Cluster == own.Cluster && listing.Index >= last
		return isFellow && isCurrent && !listing.has(own.Server)
	})
}

// HasUnlisted reports whether a server takes itself for a member of a cluster that does not list it. It needs a newer list to learn that.
func (l Listing) HasUnlisted(peers []Answer) bool {
	return slices.ContainsFunc(ClusterOf(l.Cluster, peers), func(peer Answer) bool { return !peer.Connected && !l.has(peer.Server) })
}

func (l Listing) has(server string) bool {
	return slices.ContainsFunc(l.IDs, func(id string) bool { return strings.HasPrefix(server, id) })
}

// ClusterOf returns the members that answer for one cluster.
func ClusterOf(id guard.ClusterID, answers []Answer) Cluster {
	for _, cluster := range ClustersIn(answers) {
		if cluster.ID() == id {
			return cluster
		}
	}
	return nil
}

// RivalsOf returns the clusters that answer beside one.
func RivalsOf(id guard.ClusterID, answers []Answer) []Cluster {
	return slices.DeleteFunc(ClustersIn(answers), func(c Cluster) bool { return c.ID() == id })
}

// SuccessorOf returns the cluster that has taken the place of one that a node is
// joining, or nil. It has quorum, and is the only one that answers and was not replaced.
// It has networks, or says that it replaced that one.
func SuccessorOf(id guard.ClusterID, peers []Answer) Cluster {
	clusters := unreplaced(ClustersIn(peers), "")
	if len(clusters) != 1 || clusters[0].ID() == id || !clusters[0].HasQuorum() {
		return nil
	}
	if clusters[0].size() > 0 || clusters[0].replaces(id) {
		return clusters[0]
	}
	return nil
}

// Rows holds a sum of each row of one member, by some key.
type Rows[K comparable] map[K]uint64

// OddMembers returns those of some members whose rows differ from most of the others'. Each was read
// twice, the second time after all had applied what any had shown at first. A row that differs and
// has changed on none of them is therefore no write on its way. Of two that differ, both are odd.
func OddMembers[K comparable](first, second []Rows[K]) (odd []int) {
	for _, rows := range second {
		for key := range rows {
			votes, steady := map[uint64]int{}, true
			for i := range second {
				votes[second[i][key]]++
				steady = steady && first[i][key] == second[i][key]
			}
			for i := range second {
				if steady && 2*votes[second[i][key]] <= len(second) && !slices.Contains(odd, i) {
					odd = append(odd, i)
				}
			}
		}
	}
	slices.Sort(odd)
	return odd
}

// CountsDiffer reports whether two members have other counts at one index. That is cheap to learn, and proves nothing yet.
func (c Cluster) CountsDiffer() bool {
	return slices.ContainsFunc(c, func(a Answer) bool {
		return slices.ContainsFunc(c, func(b Answer) bool { return a.Index == b.Index && a.Counts != b.Counts })
	})
}

// NextElectionTimer returns the next step toward a timer. The server lets it at most double at a time.
func NextElectionTimer(now, wanted int64) int64 { return min(2*now, wanted) }
