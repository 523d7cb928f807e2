package guard

import (
	"fmt"
	"slices"
)

// TrueCluster picks the cloud's cluster from those of a split, and says why. It
// returns nil if the data does not tell. The number of members never counts:
// two wiped nodes outvote the survivor.
func TrueCluster(clusters []Cluster, witnessed ClusterID) (Cluster, string) {
	if len(clusters) == 1 {
		return clusters[0], "it is the only one"
	}
	if i := slices.IndexFunc(clusters, func(c Cluster) bool { return c.ID() == witnessed }); i >= 0 {
		return clusters[i], "the witness names it"
	}
	if len(clusters) == 0 {
		return nil, ""
	}
	largest, next := clusters[0], clusters[1]
	if largest[0].Lineage != next[0].Lineage || largest[0].Lineage == "" {
		// northd can empty the true SB and fill a stray one, but gives the stray no history.
		isUpstart := largest[0].Counts.Datapaths > 0 && largest[0].Index < next[0].Index
		if largest.size() > 0 && largest.size() >= 2*next.size() && !isUpstart {
			return largest, fmt.Sprintf("it has %s, and the next has %s", largest[0].Counts.Brief(), next[0].Counts.Brief())
		}
		return nil, ""
	}
	// One lineage under two IDs is a cluster and its refounded successor.
	live := slices.DeleteFunc(slices.Clone(clusters), func(c Cluster) bool { return c[0].Lineage != largest[0].Lineage || !c.HasQuorum() })
	if len(live) == 1 {
		return live[0], "it carries on the same data, and the other has no quorum"
	}
	return nil, ""
}

// RivalsOf returns the clusters that answer beside one.
func RivalsOf(id ClusterID, answers []Answer) []Cluster {
	return slices.DeleteFunc(ClustersIn(answers), func(c Cluster) bool { return c.ID() == id })
}

// SuccessorOf returns the cluster that has taken the place of one that a node is
// joining, or nil. It is the only one that answers, and has quorum and networks.
func SuccessorOf(id ClusterID, peers []Answer) Cluster {
	if clusters := ClustersIn(peers); len(clusters) == 1 && clusters[0].ID() != id && clusters[0].HasQuorum() && clusters[0].size() > 0 {
		return clusters[0]
	}
	return nil
}
