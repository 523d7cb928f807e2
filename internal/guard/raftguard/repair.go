package raftguard

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// Repair is the guard's plan for one node of a split.
type Repair struct {
	// True is the cloud's cluster, and Why says how that is known.
	True   Cluster
	Why    string
	Strays []Cluster
	// Overrides says that the operator's choice is not the witness's.
	Overrides bool
	// Rejoins says that the node must leave what it has, and join True.
	Rejoins bool
}

// PlanRepair decides for the node at self, whose server runs or not. Keep holds
// the operator's choice, if any. For SB, trusted is the true NB of a split.
func (c PeerStates) PlanRepair(self netip.Addr, runs bool, keep []string, trusted Cluster) (plan Repair, err error) {
	plan.True, plan.Why, err = c.choose(keep, trusted)
	if err != nil {
		return plan, err
	}
	id := plan.True.ID()
	plan.Overrides = c.Witnessed != "" && c.Witnessed != id && plan.True.isAmong(keep)
	plan.Strays = RivalsOf(id, c.Answers)
	isUnfit := slices.ContainsFunc(c.Answers, func(a Answer) bool {
		return a.Address == self && (a.Standing == Member && !a.Connected || a.Fault != nil && a.Fault.Code == Diverged)
	})
	plan.Rejoins = c.MembersOf != "" && c.MembersOf != id || isUnfit && runs && plan.True.HasQuorum()
	own := slices.IndexFunc(c.Members, func(m ListedMember) bool { return m.Address == self })
	// One that is cut off may have an old list of members, and counts for nothing as it is.
	if own >= 0 && isUnfit && plan.True.isConnectedAt(self) {
		if err := c.MayRejoin(c.Members[own]); err != nil {
			return plan, err
		}
	}
	if (plan.Rejoins || len(plan.Strays) > 0) && !plan.True.HasQuorum() {
		return plan, fmt.Errorf("the true cluster %v has no quorum, so nothing can join it; "+
			"start its members, or first run on %v: ovndb-ocf raft recover --db %s",
			plan.True, plan.True[0].Address, c.DB)
	}
	return plan, nil
}

// isAmong reports whether one of some texts begins the cluster's ID.
func (c Cluster) isAmong(starts []string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(string(c.ID()), start) })
}

// choose is TrueCluster for a repair, where an operator may have named the one to
// keep. For SB, trusted is the true NB of a split.
func (c PeerStates) choose(keep []string, trusted Cluster) (Cluster, string, error) {
	clusters, witnessed := ClustersIn(c.Answers), c.Witnessed
	if len(clusters) == 0 {
		return nil, "", errors.New("no member answers; see: ovndb-ocf raft status")
	}
	for _, cluster := range clusters {
		if cluster.isAmong(keep) {
			return cluster, "an operator chose it", nil
		}
	}
	if len(keep) > 0 && len(clusters) > 1 {
		return nil, "", fmt.Errorf("--keep names neither %v nor %v", clusters[0], clusters[1])
	}
	// northd fills a stray SB as readily as the true one.
	beside := slices.DeleteFunc(slices.Clone(clusters), func(c Cluster) bool {
		return !slices.ContainsFunc(trusted, func(a Answer) bool { return c.Has(a.Address) })
	})
	if len(beside) == 1 && witnessed == "" {
		return beside[0], "it runs where the true NB does", nil
	}
	if cluster, why := TrueCluster(clusters, witnessed); cluster != nil {
		return cluster, why, nil
	}
	return nil, "", fmt.Errorf("the data does not tell whether %v or %v is the cloud's; "+
		"compare them with ovndb-ocf diff, and name one with --keep", clusters[0], clusters[1])
}

// TrueCluster picks the cloud's cluster from those of a split, and says why. It
// returns nil if the data does not tell. The number of members never counts:
// two wiped nodes outvote the survivor.
func TrueCluster(clusters []Cluster, witnessed guard.ClusterID) (Cluster, string) {
	if len(clusters) == 1 {
		return clusters[0], "it is the only one"
	}
	named := slices.IndexFunc(clusters, func(c Cluster) bool { return c.ID() == witnessed })
	if named >= 0 {
		return clusters[named], "the witness names it"
	}
	clusters = unreplaced(clusters, "")
	switch len(clusters) {
	case 0:
		return nil, ""
	case 1:
		return clusters[0], "an operator created it to replace the other"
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
	// One lineage under two IDs is a cluster and its recreated successor.
	live := slices.DeleteFunc(slices.Clone(clusters), func(c Cluster) bool { return c[0].Lineage != largest[0].Lineage || !c.HasQuorum() })
	if len(live) == 1 {
		return live[0], "it carries on the same data, and the other has no quorum"
	}
	return nil, ""
}
