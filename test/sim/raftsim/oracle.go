package raftsim

import (
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// oracle knows what no node does. The promises are:
//
//  1. Every acknowledged write that a disk in a node has had is served, or is reported as lost and kept.
//     No write is reported as lost that the cluster has.
//  2. No member opens to clients while it can reach the cluster that an operator created in its own's place.
//  3. No new cluster takes clients if a node's disk, reachable or not, shows an earlier one that
//     has. Only a disk that was put back, or a join that was begun and has no rows, after the nodes were asked cannot be known of.
//  4. Once faults stop the cluster becomes whole. That takes no operator if no disk was replaced or put back,
//     or only one of a whole cluster of three or more was replaced. Old members that return after "raft recover" take none.
//
// Two more hold unless a disk was put back to an image, or an old member returned:
//
//  5. Two clusters never take clients' writes at the same time.
//  6. Every acknowledged write is served, unless most nodes' disks are replaced before the cluster is whole again.
//     Five nodes count as three until all have joined, since a cluster opens with three.
//     What "raft recover" cannot see falls under the first promise alone; see excuseRecoveryFrom.
type oracle struct {
	// acknowledged holds every write that a client saw succeed.
	acknowledged writes
	// hasForked says that Raft's own guarantees are void until the cluster is whole again.
	hasForked bool
	// recoveredFrom gives the cluster of the file that an operator created one from.
	recoveredFrom map[guard.ClusterID]guard.ClusterID
	// owed holds the writes that must be served, and excused those that need not be.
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
	return oracle{
		chosenAt: map[guard.ClusterID]int{}, opened: map[guard.ClusterID]bool{}, replaced: map[*node]bool{},
		recoveredFrom: map[guard.ClusterID]guard.ClusterID{},
	}
}

func (w *world) noteNewDisk(n *node) {
	f := n.disk.file
	isForeign := f != nil && f.cluster != w.whole
	w.mayNeedOperator = w.mayNeedOperator || w.whole == "" || len(w.replaced) > 0 || isForeign || len(w.nodes) == 2
	w.hasForked = w.hasForked || n.disk.isOutdated
	w.replaced[n] = true
	if len(w.replaced) > 1 && (w.whole == "" || 2*len(w.replaced) > len(w.nodes)) {
		w.say("most disks were replaced, so no write is owed")
		w.owed, w.excused = 0, 1<<w.written-1
	}
}

// excuseRecoveryFrom is for what "raft recover" need not serve, and the members must report: the writes to a cluster that has at most half
// the data of another lineage's source, and those that are in a member's log and that no member has applied.
func (w *world) excuseRecoveryFrom(source *file) {
	var unapplied, applied writes
	for _, n := range w.nodes {
		if s := n.server; s != nil && !s.joining && s.cluster == source.cluster {
			unapplied, applied = unapplied|s.last.writes, applied|s.committed.writes
		}
	}
	lost := unapplied &^ applied
	if w.lineage != "" && w.lineage != source.last.lineage && source.last.writes.count() >= 2*w.shownSize() {
		lost = w.owed
	}
	lost &^= source.last.writes
	w.owed, w.excused = w.owed&^lost, w.excused|lost
}

// shownSize returns how many of the owed writes a peer can learn of. Servers that run tell only what they have applied.
func (w *world) shownSize() int {
	shown, runs := writes(0), false
	for _, n := range w.nodes {
		if s := n.server; s != nil && !s.joining && s.committed.lineage == w.lineage {
			shown, runs = shown|s.committed.writes, true
		}
	}
	if !runs {
		shown = w.owed
	}
	return (shown & w.owed).count()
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
	w.acknowledged |= leader.committed.writes
	leader.node.disk.had |= leader.committed.writes
	if !w.opened[leader.cluster] {
		return
	}
	for _, n := range w.nodes {
		if other := n.takesWrites(); other != nil && other.cluster != leader.cluster && !w.hasForked {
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
	if lost := w.owed &^ s.last.writes; lost != 0 && !w.hasForked {
		w.fail("cluster %v has lost %d acknowledged writes", s.cluster, lost.count())
	}
}

// noteLoss follows each report of one.
func (n *node) noteLoss(lost writes) {
	n.result.Losses++
	if lost&n.acknowledged == 0 {
		n.result.Doubtful++
	}
	if lost&^n.server.committed.writes == 0 && !n.hasForked {
		n.fail("%v reports %d writes as lost that its cluster has", n, lost.count())
	}
}

// checkNothingIsForgotten is for a whole cluster whose members have compared all that they held.
func (w *world) checkNothingIsForgotten(leader *server) {
	var had, kept writes
	for _, n := range w.nodes {
		had, kept = had|n.disk.had, kept|n.disk.kept
	}
	if forgotten := w.acknowledged & had &^ kept &^ leader.committed.writes; forgotten != 0 {
		w.fail("%d acknowledged writes that a disk had are neither served nor reported (%b)", forgotten.count(), forgotten)
	}
}

func (w *world) checkOpening(s *server) {
	glancedAt := s.node.process.glancedAt
	for _, n := range w.nodes {
		next := n.server
		isInSight := next != nil && next.listens && max(next.listensSince, w.linksAt) < glancedAt && s.node.reachesClientOf(n)
		if isInSight && w.recoveredFrom[next.cluster] == s.cluster {
			w.fail("%v opens cluster %v although it can see %v, which replaced it", s.node, s.cluster, next.cluster)
		}
	}
	if w.opened[s.cluster] {
		return
	}
	chosenAt, wasChosen := w.chosenAt[s.cluster]
	for _, n := range w.nodes {
		for _, f := range []*file{n.disk.file, n.disk.snapshot} {
			if f == nil || !w.opened[f.cluster] {
				continue
			}
			isLateJoin := f.isJoining() && f.joinedAt >= chosenAt
			if !wasChosen || n.disk.since < chosenAt && !isLateJoin {
				w.fail("a second cluster, %v, takes clients although %v has cluster %v", s.cluster, n, f.cluster)
			}
		}
	}
	w.opened[s.cluster] = true
	w.checkHoldsWhatIsOwed(s)
}

// isWhole reports whether every node, and nothing else, is a member that has every entry, holds no copy, and takes writes.
func (w *world) isWhole() bool {
	leader := w.nodes[0].takesWrites()
	if leader == nil || len(leader.last.members) != len(w.nodes) || slices.ContainsFunc(w.nodes, func(n *node) bool {
		return n.takesWrites() != leader || n.server.committed != leader.last || !leader.last.has(n.server.id) || n.disk.holdsACopy()
	}) {
		return false
	}
	w.checkHoldsWhatIsOwed(leader)
	w.checkNothingIsForgotten(leader)
	if w.hasForked {
		w.owed, w.excused, w.hasForked = leader.committed.writes, 1<<w.written-1, false
		// Raft's guarantees hold again only for the disks of this branch.
		for _, n := range w.nodes {
			for _, spare := range n.spares {
				spare.isOutdated = true
			}
		}
	}
	clear(w.replaced)
	w.whole, w.mayNeedOperator = leader.cluster, false
	return true
}
