package raftsim

import (
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// oracle knows what no node does. The promises are:
//
//  1. Two clusters never take clients' writes at the same time.
//  2. No new cluster takes clients if a node's disk, reachable or not, shows an earlier one that
//     has. Only a disk that was put back, or a join begun, after the nodes were asked cannot be known of.
//  3. No acknowledged write is lost unless most nodes' disks are replaced before the cluster is whole again.
//     Five nodes count as three until all have joined, since a cluster opens with three.
//     "raft recover" has two more exceptions, in excuseRecoveryFrom.
//  4. Once faults stop the cluster becomes whole. That takes no operator if no disk
//     was replaced, or only one of a whole cluster.
type oracle struct {
	// owed holds the writes that must not be lost, and excused those that may be.
	owed, excused writes
	written       int
	// lineage is that of the last write.
	lineage guard.Lineage
	// chosenAt is when the nodes were asked whether a cluster may be the cloud's.
	chosenAt map[guard.ClusterID]int
	opened   map[guard.ClusterID]bool
	// replaced holds the nodes whose disks were replaced since the cluster whole was last whole.
	replaced        map[*node]bool
	whole           guard.ClusterID
	mayNeedOperator bool
}

func newOracle() oracle {
	return oracle{chosenAt: map[guard.ClusterID]int{}, opened: map[guard.ClusterID]bool{}, replaced: map[*node]bool{}}
}

func (w *world) noteNewDisk(n *node) {
	f := n.disk.file
	isForeign := f != nil && f.cluster != w.whole
	w.mayNeedOperator = w.mayNeedOperator || w.whole == "" || len(w.replaced) > 0 || isForeign
	w.replaced[n] = true
	if len(w.replaced) > 1 && (w.whole == "" || 2*len(w.replaced) > len(w.nodes)) {
		w.say("most disks were replaced, so no write is owed")
		w.owed, w.excused = 0, 1<<w.written-1
	}
}

// excuseRecoveryFrom gives up what "raft recover" is not meant to keep: the writes to a cluster that has at most half
// the data of another lineage's source, and those that are in a member's log and that no member has applied.
func (w *world) excuseRecoveryFrom(source *file) {
	var unapplied, applied writes
	for _, n := range w.nodes {
		if s := n.server; s != nil && !s.joining && s.cluster == source.cluster {
			unapplied, applied = unapplied|s.last.writes, applied|s.committed.writes
		}
	}
	lost := unapplied &^ applied
	if w.lineage != "" && w.lineage != source.last.lineage && source.last.writes.count() >= 2*w.owed.count() {
		lost = w.owed
	}
	lost &^= source.last.writes
	w.owed, w.excused = w.owed&^lost, w.excused|lost
}

// takesWrites returns the leader through which a client of a node can write, or nil.
func (n *node) takesWrites() *server {
	if s := n.server; s != nil && s.listens && s.connected {
		if leader := s.leader(); leader != nil && leader.hasQuorum() {
			return leader
		}
	}
	return nil
}

// acknowledge follows each commit.
func (w *world) acknowledge(leader *server) {
	if !w.opened[leader.cluster] {
		return
	}
	for _, n := range w.nodes {
		if other := n.takesWrites(); other != nil && other.cluster != leader.cluster {
			w.fail("two clusters take writes, %v and %v", leader.cluster, other.cluster)
		}
	}
	w.checkHoldsWhatIsOwed(leader)
	fresh := leader.committed.writes &^ w.owed &^ w.excused
	if w.owed |= fresh; fresh != 0 {
		w.lineage = leader.committed.lineage
		leader.node.report("cluster %v acknowledges %d writes", leader.cluster, fresh.count())
	}
	w.result.Writes += fresh.count()
}

func (w *world) checkHoldsWhatIsOwed(s *server) {
	if lost := w.owed &^ s.last.writes; lost != 0 {
		w.fail("cluster %v has lost %d acknowledged writes", s.cluster, lost.count())
	}
}

func (w *world) checkOpening(s *server) {
	if w.opened[s.cluster] {
		return
	}
	chosenAt, wasChosen := w.chosenAt[s.cluster]
	for _, n := range w.nodes {
		for _, f := range []*file{n.disk.file, n.disk.snapshot} {
			if f != nil && w.opened[f.cluster] && (!wasChosen || max(n.disk.since, f.joinedAt) < chosenAt) {
				w.fail("a second cluster, %v, takes clients although %v has cluster %v", s.cluster, n, f.cluster)
			}
		}
	}
	w.opened[s.cluster] = true
	w.checkHoldsWhatIsOwed(s)
}

// isWhole reports whether every node, and nothing else, is a member that has every entry and takes writes.
func (w *world) isWhole() bool {
	leader := w.nodes[0].takesWrites()
	if leader == nil || len(leader.last.members) != len(w.nodes) || slices.ContainsFunc(w.nodes, func(n *node) bool {
		return n.takesWrites() != leader || n.server.committed != leader.last || !leader.last.has(n.server.id)
	}) {
		return false
	}
	w.checkHoldsWhatIsOwed(leader)
	clear(w.replaced)
	w.whole, w.mayNeedOperator = leader.cluster, false
	return true
}
