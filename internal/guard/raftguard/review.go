package raftguard

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// Review is what a node with a usable member file knows when it asks whether clients may reach it.
type Review struct {
	// Own is Closed unless they do already. Its counts, and the peers', are needed only if another cluster answers.
	Own   Answer
	Peers []Answer
	// Uncounted says that its own server was too busy to count its rows.
	Uncounted bool
	// Log is that of its file, or nil if that was compared in this term already. Members counts the cluster's.
	Log     *Log
	Members int
	// Earlier has the logs that the file has grown from. Where a server joins two logs, the leader's note replaces its own,
	// and a compaction hides the rest.
	Earlier []Log

	Witnessed guard.ClusterID
}

// Decide says whether to serve, to keep clients out and wait, or to give up the file and join a cluster.
// A member gives it up only for the cluster that an operator put in its own's place, or for its own.
func (r Review) Decide() Plan {
	id := r.Own.Cluster
	var rivals []Cluster
	if HasRivals(id, r.Peers) {
		rivals = slices.DeleteFunc(unreplaced(RivalsOf(id, r.Peers), r.Witnessed), Cluster.IsProvisional)
	}
	for _, rival := range rivals {
		if rival.replaces(id) && r.Witnessed != id {
			return r.follow(rival, len(rivals))
		}
	}
	if plan := r.againstRivals(rivals); plan.Step != Serve {
		return plan
	}
	return r.againstLeader()
}

// HasRivals reports whether a member of another cluster is among some answers.
func HasRivals(id guard.ClusterID, answers []Answer) bool {
	return slices.ContainsFunc(answers, func(a Answer) bool { return a.Standing == Member && a.Cluster != id })
}

func (r Review) follow(successor Cluster, rivals int) Plan {
	why := fmt.Sprintf("an operator has replaced cluster %v with %v", r.Own.Cluster, successor)
	if rivals > 1 || !successor.HasQuorum() || r.Witnessed != "" && r.Witnessed != successor.ID() {
		return Wait("%s, which cannot be joined now; see: ovndb-ocf raft status", why)
	}
	return Plan{Step: Join, Cluster: successor, Why: why}
}

// againstRivals closes a member that has clients only if they are known to have the true cluster to go to.
func (r Review) againstRivals(rivals []Cluster) Plan {
	if len(rivals) == 0 || r.Uncounted && !r.Own.Closed {
		return Plan{Step: Serve}
	}
	own := ClusterOf(r.Own.Cluster, append([]Answer{r.Own}, r.Peers...))
	all := append([]Cluster{own}, rivals...)
	slices.SortStableFunc(all, func(a, b Cluster) int { return b.size() - a.size() })
	cloud, why := TrueCluster(all, r.Witnessed)
	switch {
	case cloud.ID() == own.ID():
	case cloud != nil && (r.Own.Closed || cloud.isOpen()):
		return Wait("cluster %v is the cloud's, since %s; see: ovndb-ocf raft repair", cloud, why)
	case cloud == nil && !own.isOpen() && slices.ContainsFunc(rivals, Cluster.HasQuorum):
		return Wait("cluster %v answers too, and may be the cloud's; see: ovndb-ocf raft repair", rivals[0])
	}
	return Plan{Step: Serve}
}

// HasForked reports whether the file's log is known to differ from the leader's.
func (r Review) HasForked() bool { return r.againstLeader().Step != Serve }

// againstLeader finds committed entries that the leader does not have, as when most disks were put back to older images.
// The server would abort over them, or serve other rows than its peers.
func (r Review) againstLeader() Plan {
	leader, found := LeaderOf(r.Own.Cluster, r.Peers)
	if !found || r.Log == nil || leader.History.Cluster != leader.Cluster {
		return Plan{Step: Serve}
	}
	var first uint64
	for _, log := range slices.Concat([]Log{*r.Log}, r.Earlier) {
		first = cmp.Or(first, leader.History.firstDifference(log.History(log.Committed)))
	}
	if first == 0 {
		return Plan{Step: Serve}
	}
	why := fmt.Sprintf("its log and that of the leader, %v, differ from entry %d on", leader.Address, first)
	cluster := ClusterOf(leader.Cluster, r.Peers)
	connected := slices.DeleteFunc(slices.Clone(cluster), func(a Answer) bool { return !a.Connected })
	members := r.Members
	// An old disk may list members that have gone since.
	if leader.Listing.Cluster == leader.Cluster && len(leader.Listing.IDs) > 0 {
		members = len(leader.Listing.IDs)
	}
	if 2*len(connected) <= members {
		return Wait("%s, and too few other members answer to admit it again; see: ovndb-ocf raft status", why)
	}
	return Plan{Step: Join, Cluster: cluster, Why: why}
}

// LeaderOf returns the leader of a cluster, if it is among some answers.
func LeaderOf(id guard.ClusterID, answers []Answer) (leader Answer, found bool) {
	for _, answer := range answers {
		if answer.Standing == Member && answer.Cluster == id && answer.Leader && answer.Index >= leader.Index {
			leader, found = answer, true
		}
	}
	return leader, found
}

// AreAllIn reports whether every peer is a member of a cluster, and has a leader.
func AreAllIn(id guard.ClusterID, peers []Answer) bool {
	return !slices.ContainsFunc(peers, func(a Answer) bool { return a.Cluster != id || !a.Connected })
}
