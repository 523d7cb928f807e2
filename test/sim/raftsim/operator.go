package raftsim

import (
	"math"
	"net/netip"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/member"
)

// operate gives one command, once every node runs and none can do more. It reports whether there was one to give.
func (w *world) operate() bool {
	for _, n := range w.nodes {
		// Where logs have forked, two leaders may each take a member for their own, and a second restart would not help.
		if n.peerStates().Answers[n.number].Left && (!w.hasForked || n.restartedWith != n.disk.file.id) {
			w.say("an operator restarts %v", n)
			n.restartedWith = n.disk.file.id
			n.crash()
			n.start()
			return true
		}
	}
	for _, cluster := range raftguard.ClustersIn(w.nodes[0].peerStates().Answers) {
		if cluster.HasQuorum() && !cluster.IsProvisional() {
			// Members whose logs have forked may be too many to rejoin.
			return w.repair(cluster) || w.hasForked && w.recoverCluster()
		}
	}
	return w.recoverCluster()
}

func (n *node) peerStates() raftguard.PeerStates {
	states := raftguard.PeerStates{DB: "nb", Answers: make([]raftguard.Answer, len(n.nodes))}
	for i, peer := range n.nodes {
		n.ask(peer, &states.Answers[i])
	}
	if f := n.disk.file; f != nil && !f.left {
		if states.MembersOf = f.cluster; !f.isJoining() {
			for _, m := range f.last.members {
				states.Members = append(states.Members, raftguard.ListedMember{ID: m.id, Address: netip.MustParseAddr(m.remote)})
			}
		}
	}
	return states
}

func (n *node) replaceFile(staged *file) {
	n.crash()
	if old := n.disk.file; old != nil {
		kind := member.HoldAsItIs
		if _, isProvisional := n.disk.marks[old.cluster]; isProvisional {
			kind = member.HoldProvisional
		}
		n.hold(kind)
		isOldFile := func(h heldFile) bool { return h.Kind == member.HoldToItsEnd && h.FileID == old.inode }
		if i := slices.IndexFunc(n.disk.held, isOldFile); i >= 0 {
			n.holdOverwritten(&n.disk.held[i])
		}
		n.disk.held = slices.DeleteFunc(n.disk.held, isOldFile)
	}
	n.disk.commit(staged)
	n.start()
}

// repair is "raft repair" on every node, with --keep where the guard cannot tell or chooses a cluster without quorum.
func (w *world) repair(cloud raftguard.Cluster) (done bool) {
	for _, n := range w.nodes {
		states := n.peerStates()
		plan, err := states.PlanRepair(n.address, n.server != nil, nil, nil)
		if err != nil {
			w.say("%v: raft repair: %v", n, err)
			plan, err = states.PlanRepair(n.address, n.server != nil, []string{string(cloud.ID())}, nil)
		}
		if err == nil && plan.Rejoins {
			w.say("an operator has %v join cluster %v: %s", n, plan.True.ID(), plan.Why)
			n.replaceFile(n.newJoin(plan.True))
			return true
		}
	}
	// A node that keeps out for its own copy's sake asks for that to be moved away.
	for _, n := range w.nodes {
		if f := n.disk.file; f != nil && f.cluster == "" {
			w.say("an operator moves the standalone copy of %v away", n)
			n.replaceFile(nil)
			done = true
		}
	}
	return done
}

// recoverCluster is "raft recover" on any node whose own file the guard allows. If it allows
// none, the operator finds the fullest file, snapshot or file set aside, and adds --force.
func (w *world) recoverCluster() bool {
	var best *file
	var holder *node
	for _, i := range w.Perm(len(w.nodes)) {
		n := w.nodes[i]
		if n.recoverFromOwnFile() {
			w.endRecovery()
			return true
		}
		for _, f := range append(slices.Clone(n.disk.aside), n.disk.file, n.disk.snapshot) {
			if f != nil && !f.isJoining() && (best == nil || w.worth(f) > w.worth(best)) {
				best, holder = f, n
			}
		}
	}
	if best != nil {
		holder.recreate(best, " --force")
		w.endRecovery()
		return true
	}
	// No disk has any rows, so the deployment begins again.
	for _, n := range w.nodes {
		w.say("an operator deletes the file of %v", n)
		n.spares, n.image = nil, nil
		n.replaceFile(nil)
	}
	return true
}

// worth ranks files as an operator does who knows what the cloud last had.
func (w *world) worth(f *file) int { return 64*(f.last.writes&w.owed).count() + f.last.writes.count() }

// recoverFromOwnFile is "raft recover" with no option, and reports whether the guard allowed it.
func (n *node) recoverFromOwnFile() bool {
	f := n.disk.file
	if f == nil || f.isJoining() {
		return false
	}
	log := f.log()
	source := raftguard.Answer{
		Address: n.address, Standing: raftguard.Member, Cluster: f.cluster, Index: f.last.index,
		Lineage: f.last.lineage, Counts: f.last.writes.counts(), File: log.AsIdle(f.last.lineage, f.last.writes.counts()),
	}
	if err := n.peerStates().MayRecreate(source); err != nil {
		n.say("%v: raft recover: %v", n, err)
		return false
	}
	n.excuseRecoveryFrom(f)
	n.recreate(f, "")
	return true
}

func (n *node) recreate(source *file, options string) {
	states := n.peerStates()
	index := 1000 + 10*n.now // above any that an earlier cluster can have reached
	staged := n.newCluster(source.last.rows, index)
	keys := source.last.noted()
	keys.History = source.log().Successor(staged.cluster, uint64(index), n.disk.heldLogs(), states.Answers, states.MembersOf)
	staged.last.keys = &keys
	n.say("an operator runs raft recover%s on %v, for cluster %v with %d switches", options, n, staged.cluster, source.last.writes.count())
	n.chosenAt[staged.cluster], n.recoveredFrom[staged.cluster] = math.MinInt, source.cluster
	n.replaceFile(staged)
}

// endRecovery is the operator's word that the missing disks are gone for good. In the full mix they may come back all the same.
func (w *world) endRecovery() {
	for _, n := range w.nodes {
		if w.mix == Basic {
			n.spares = nil
		}
		for _, spare := range n.spares {
			spare.isOutdated = true
		}
	}
}
