package raftguard

import (
	"cmp"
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

// MayRecreate says why a node must not create a new cluster from a source, or returns nil.
func (c PeerStates) MayRecreate(source Answer) error {
	_, worth := c.worthOf(source)
	for _, cluster := range ClustersIn(c.Answers) {
		best := cluster[0]
		isStray := best.Lineage != source.Lineage &&
			(worth > 0 && worth >= 2*best.Counts.Size() || c.Witnessed != "" && c.Witnessed == source.Cluster)
		switch {
		case isStray, slices.Contains(source.File.Replaces, best.Cluster) && !cluster.HasQuorum():
		case best.Provisional && best.Lineage == source.Lineage && source.Counts.Size() >= best.Counts.Size():
		case cluster.HasQuorum():
			return fmt.Errorf("cluster %v has quorum, and a new one would split it", cluster)
		case best.Cluster != source.Cluster || best.Index > source.Index:
			return fmt.Errorf("%v has a newer copy (index %d, %s); create it from that one's own file",
				best.Address, best.Index, best.Counts.Brief())
		}
	}
	for _, node := range having(c.Answers, Unresponsive, Unclustered) {
		return fmt.Errorf("%v may hold the cloud's data: %s", node.Address, node.Note)
	}
	return c.betterCopyThan(source)
}

// betterCopyThan names a node that is no member, and may have more than a source.
func (c PeerStates) betterCopyThan(source Answer) error {
	isStandalone, worth := c.worthOf(source)
	for _, node := range having(c.Answers, Waiting, Joining) {
		switch joins := node.joins(); {
		// One that joins has set its own copy aside, and does not say what that holds.
		case isStandalone && joins != "" && joins != source.Cluster && node.Address != source.Address:
			return fmt.Errorf("%v has begun to join cluster %v, so its file or the one that it set aside may hold more; "+
				"compare them with ovndb-ocf diff", node.Address, joins)
		// A server gets the log before it hears that it is in, and may have voted on writes since.
		case node.Standing == Joining && node.Cluster == source.Cluster && node.Index > source.Index:
			return fmt.Errorf("%v is still joining, but has a longer log (index %d); restart it, which may bring quorum back",
				node.Address, node.Index)
		case node.Address != source.Address && node.File.isBetterThan(source, isStandalone, worth):
			return fmt.Errorf("%v has a newer copy (index %d, %s) in a file that it cannot run on; run this there",
				node.Address, node.File.End.Index, node.File.Counts.Brief())
		case source.Counts.Size() == 0 && node.PastData != "":
			return fmt.Errorf("that copy has no networks, and %v has %s", node.Address, node.PastData)
		case isStandalone && node.Address != source.Address && node.Counts.Size() > worth:
			return fmt.Errorf("%v has a larger standalone copy (%s); run this there", node.Address, node.Counts.Brief())
		}
	}
	return nil
}

// worthOf returns the size by which a source is compared. A provisional cluster has had no network
// client, so it is worth no more than the standalone copy that it was made from.
func (c PeerStates) worthOf(source Answer) (isStandalone bool, size int) {
	isStandalone, size = source.Cluster == "", source.Counts.Size()
	for _, a := range c.Answers {
		switch {
		case a.Provisional && a.Cluster == source.Cluster:
			isStandalone = true
			if a.Standing == Waiting && a.Address == source.Address {
				size = a.Counts.Size()
			}
		case a.File.Provisional && a.File.End.Cluster == source.Cluster:
			isStandalone = true
			if a.File.Origin != nil {
				size = a.File.Origin.Size()
			}
		}
	}
	return isStandalone, size
}

// joins returns the cluster that a node has begun to join, even if it can no longer run on that file, or "".
func (a Answer) joins() guard.ClusterID {
	switch {
	case a.Standing == Joining:
		return a.Cluster
	case a.File.End.Index == 0:
		return a.File.End.Cluster
	}
	return ""
}

func (f IdleFile) isBetterThan(source Answer, isStandalone bool, worth int) bool {
	size := cmp.Or(f.Origin, &f.Counts).Size()
	switch {
	case f.End.Index == 0 || slices.Contains(source.File.Replaces, f.End.Cluster):
		return false
	case f.End.Cluster == source.Cluster:
		return f.End.isAfter(source.File.End)
	case slices.Contains(f.Replaces, source.Cluster):
		return true
	case isStandalone && !f.Provisional && f.Lineage == source.Lineage:
		// It went on from such a copy.
		return true
	case !f.Provisional && f.Lineage != source.Lineage:
		// As among running members, only half the rows make a stray.
		return worth < 2*size
	}
	return size > worth
}

// MayLeave says why a member must stay, or returns nil.
func (c PeerStates) MayLeave(listed ListedMember) error {
	live, left := c.connectedBeside(listed), len(c.Members)-1
	if 2*live <= left {
		return fmt.Errorf("that would leave no quorum: %d of the other %d members are connected; see: ovndb-ocf raft status", live, left)
	}
	return nil
}

// MayRemove is MayLeave for a member that must be dead.
func (c PeerStates) MayRemove(listed ListedMember) error {
	if err := c.MayLeave(listed); err != nil {
		return err
	}
	if !c.IsLive(listed) {
		return nil
	}
	return fmt.Errorf("member %s at %v still runs; stop it first, or run there: ovndb-ocf raft leave", listed.ID, listed.Address)
}

// MayRejoin says why a member must keep its file, or returns nil. Its old server counts toward quorum until the new one is in.
func (c PeerStates) MayRejoin(listed ListedMember) error {
	live := c.connectedBeside(listed)
	if 2*live <= len(c.Members) {
		return fmt.Errorf("only %d of the %d members are connected beside this one, too few to admit it again; see: ovndb-ocf raft status",
			live, len(c.Members))
	}
	return nil
}

func (c PeerStates) connectedBeside(listed ListedMember) (live int) {
	for _, other := range c.Members {
		showsConnected := func(a Answer) bool { return a.Connected && strings.HasPrefix(a.Server, other.ID) }
		if other != listed && slices.ContainsFunc(c.Answers, showsConnected) {
			live++
		}
	}
	return live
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
