package sim

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// oracle holds the truth, and the limits that docs/guarantees.md states.
type oracle struct {
	// tip is the last thing that a serving master wrote.
	tip *content
	// protected is the last write that no promotion may lose. unchecked is the last
	// before the master's previous monitor, and sealed the last before a clean demotion.
	protected, unchecked, sealed *write
	// protectedSB and uncheckedSB are the same for SB, where they bind only while a better copy is in reach.
	protectedSB, uncheckedSB *write
	// promotedAt is when the term began, swappedAt when an agent was swapped, and wentBackAt when the CIB last went back.
	promotedAt, swappedAt, wentBackAt time.Time
	// forgetful says that the CIB has lost what it knew of the cluster.
	forgetful, wentBack bool
	// unguarded says that the shell agent made the last promotion.
	unguarded bool
	// hasShrunkUnseen says that a copy from which rows had vanished was promoted, with nothing to show that.
	hasShrunkUnseen bool
	// accepted is the node that the operator has accepted.
	accepted *node

	// What follows is about the action that is running.
	troubled, needsAcceptance bool
	before                    disk
	judgedAt                  time.Time
	cibBefore                 properties
	writesBefore, sbBefore    *write
}

func (w *world) isMixed() bool {
	return slices.ContainsFunc(w.nodes, func(n *node) bool { return n.shell })
}

func (w *world) forgetPromises() {
	w.protected, w.unchecked, w.sealed, w.promotedAt = nil, nil, nil, w.now
	w.protectedSB, w.uncheckedSB = nil, nil
}

func (w *world) noteCIBWentBack() {
	w.forgetPromises()
	w.wentBack, w.wentBackAt = true, w.now
	w.forgetful = w.cib.witness == nil || w.cib.witness.Lineages != w.tip.head.Lineages
}

// noteRolledBack gives up what no stamp can tell: an image from between two stamps looks as new as the disk was.
func (w *world) noteRolledBack(n *node) {
	witness := w.cib.witness
	if witness == nil || witness.Vouches(n.data.describe()) {
		w.forgetPromises()
		n.vouchedImage, n.lastBeforeRollback = n.data, cmp.Or(w.tip, n.data)
	}
}

func (w *world) noteUnguardedPromotion(n *node) {
	w.forgetPromises()
	w.tip, w.unguarded = n.data, true
	w.hasShrunkUnseen = w.hasShrunkUnseen || n.data.taint == shrunk
}

func (w *world) beginAction(n *node, action string) {
	w.troubled, w.needsAcceptance, w.before, w.cibBefore, w.writesBefore = false, false, n.disk, w.cib, n.data.writes
	w.sbBefore, w.judgedAt = n.sb.writes, w.now
	if action == "demote" {
		for _, follower := range w.nodes {
			follower.missedDrain = follower.source == vip
		}
		w.troubled = n.role != pacemaker.Promoted || !n.active || n.frozen
	}
}

func (w *world) endAction(n *node, action string, ok bool) {
	if action == "promote" && !ok {
		w.result.Refusals++
	}
	if !ok || w.troubled || w.isMixed() || !w.isQuorate() {
		return
	}
	switch {
	case action == "demote":
		w.sealed = n.data.writes
	// Without a sentry, a write is safe after two monitors.
	case action == "monitor" && n.role == pacemaker.Promoted:
		if w.isSettled() && w.unchecked != nil {
			w.protected = w.unchecked
		}
		if w.isSettled() && w.now.Sub(w.promotedAt) > 20*time.Second+agent.SBDelay(n.data.counts()) {
			w.protectedSB = w.uncheckedSB
		}
		w.unchecked, w.uncheckedSB = w.writesBefore, w.sbBefore
		// Only a sentry can tell a frozen follower from one that replicates.
		if slices.ContainsFunc(w.nodes, func(n *node) bool { return n.frozen }) {
			w.unchecked, w.uncheckedSB = nil, nil
		}
	}
}

// isSettled reports whether the master has had the time to hear of a swapped agent, and to mend a CIB that went back.
func (w *world) isSettled() bool {
	return w.now.Sub(w.swappedAt) > 40*time.Second && w.now.Sub(w.wentBackAt) > time.Minute+10*time.Second
}

// noteUnmonitored follows from the same: a node counts as running the shell agent until its first monitor under ours.
func (w *world) noteUnmonitored() {
	if w.maintenance && w.now.Sub(w.swappedAt) <= 40*time.Second {
		w.swappedAt = w.now
	}
}

// noteDrain extends the promise to every write, after a clean demotion whose
// followers could all be told and could all reach the master's own address.
func (w *world) noteDrain() {
	reachable := !slices.ContainsFunc(w.nodes, func(n *node) bool { return n.isBehind() && (n.cut || n.frozen) || n.missedDrain })
	// A node counts as running the shell agent until its first monitor under ours.
	if w.sealed != nil && !w.troubled && reachable && w.now.Sub(w.swappedAt) > 40*time.Second {
		w.protected = w.sealed
	}
	w.sealed = nil
}

// checkPromotion runs when a guarded node opens to clients.
func (w *world) checkPromotion(n *node) {
	if !n.active || n.role == pacemaker.Promoted {
		return
	}
	w.result.Promotions++
	for _, other := range w.nodes {
		if other != n && other.active && other.role == pacemaker.Promoted {
			w.fail("%s and %s are both masters", n.name, other.name)
		}
	}
	before := w.before
	if w.accepted == n {
		w.forgetPromises()
	} else if bad := w.whatIsWrong(n, before); bad != "" {
		w.fail("%s was promoted with a copy that %s: %v", n.name, bad, before.data)
	}
	w.hasShrunkUnseen = w.hasShrunkUnseen || before.data.taint == shrunk && !w.sealStands(n, before.data)
	w.protectedSB, w.uncheckedSB = nil, nil
	// A copy that the witness could not have told from the real one is the real one now.
	n.data = n.data.with(func(c *content) { c.taint = sound })
	w.tip, w.unchecked, w.promotedAt, w.accepted, w.forgetful, w.unguarded = n.data, nil, w.now, nil, false, false
}

func (w *world) whatIsWrong(n *node, before disk) string {
	witness := w.cibBefore.witness
	knowsCluster := witness != nil && !w.forgetful
	data := before.data
	isKnownAsForeign := data.taint == foreign && knowsCluster && witness.Lineages != data.head.Lineages
	hasServedData := w.tip != nil && w.tip.writes != nil && w.cibBefore.lastMaster != ""
	switch {
	case before.damaged:
		return "is damaged"
	case n.badImage && data.writes != nil:
		return "violates the installed schema"
	case data.taint == halfEmpty || data.taint == mismatched || isKnownAsForeign:
		return "is " + string(data.taint)
	case data.taint == shrunk && w.sealStands(n, data):
		return "has shrunk since its seal"
	case data.writes == nil && hasServedData && data.head.Lineages != w.tip.head.Lineages && !w.forgetful:
		return "is empty"
	case data.taint != sound, w.isOfAnotherLine(data), w.isImageAboveFloor(n, data):
		w.forgetPromises()
	case !data.writes.includes(w.protected):
		return "lacks a write beyond the documented bound"
	case w.hasBetterSBInReach(n, before):
		return "has a stale SB, although a better one is in reach"
	}
	return ""
}

// isOfAnotherLine allows for a CIB that went back. It can give a term twice, and the two cannot be told apart.
func (w *world) isOfAnotherLine(data *content) bool {
	return w.wentBack && !w.tip.writes.includes(data.writes)
}

// isImageAboveFloor reports whether no write since a rollback has made a master raise the floor above the image.
func (w *world) isImageAboveFloor(n *node, data *content) bool {
	return data == n.vouchedImage && !data.writes.includes(w.protected) && n.lastBeforeRollback.writes.includes(w.protected)
}

// hasBetterSBInReach looks for a sound peer that has reported the same NB, and bindings that the promoted copy has missed.
func (w *world) hasBetterSBInReach(promoted *node, before disk) bool {
	since := promoted.memory.WaitingSince
	if before.sb.writes.includes(w.protectedSB) || !since.IsZero() && w.now.Sub(since) >= w.config.Policy.Patience {
		return false
	}
	return slices.ContainsFunc(w.nodes, func(n *node) bool {
		report := n.report.get(w.judgedAt)
		isSound := n.data == before.data && !n.damaged && !n.restored && !n.badImage
		isKnown := report != nil && report.Head == n.data.head && report.SBStamp == n.sb.stamp
		// A frozen node cannot take back a report from before its image was mended.
		isKnown = isKnown && (!n.frozen || report.SchemaFault == "")
		return n != promoted && n.on && n.role == pacemaker.Unpromoted && isSound && isKnown && n.sb.writes.includes(w.protectedSB)
	})
}

// sealStands reports whether a copy has the seal, and nothing has overtaken that.
func (w *world) sealStands(holder *node, data *content) bool {
	witness := w.cibBefore.witness
	return witness.SealIsIn(data.head) && w.cibBefore.lastMaster == witness.Master && w.tip.head.Stamp == witness.Seal &&
		!slices.ContainsFunc(w.nodes, func(n *node) bool { return n != holder && n.data.head.Stamp.Term > witness.Term })
}

// checkSaved runs when a guarded node's copy is about to be replaced.
func (w *world) checkSaved(n *node, with *content) {
	own := n.data.writes
	if n.shell || n.pointedByShell || with.writes.includes(own) && !n.damaged {
		return
	}
	if !slices.ContainsFunc(n.snapshots, func(s saved) bool { return s.data.writes.includes(own) }) {
		w.fail("the copy on %s, %v, was overwritten with %v and not saved", n.name, n.data, with)
	}
}

// checkReported runs when a master's copy is to replace it. An acknowledged write must be served, or kept as lost.
func (w *world) checkReported(n, master *node) {
	own := n.data.writes
	if n.shell || n.pointedByShell || master == nil || master.data.writes.includes(own) {
		return
	}
	// The shell agent takes writes under whatever stamp its copy has.
	if own.unguarded && !master.data.head.Stamp.Below(n.data.head.Stamp) && !n.data.head.Stamp.IsZero() {
		return
	}
	// Rows that vanish from a disk without a trace are no writes that a successor never had.
	if n.data.taint == shrunk || w.hasShrunkUnseen {
		return
	}
	if !slices.ContainsFunc(n.snapshots, func(s saved) bool { return s.lost != nil && s.data.writes.includes(own) }) {
		w.fail("%s has writes that %s lacks, and gives them up in silence: %v for %v", n.name, master.name, n.data, master.data)
	}
}

// checkIsLost runs when a node has found its fork. A false alarm is as bad as none.
func (w *world) checkIsLost(n, master *node, count int) {
	if master == nil || w.hasShrunkUnseen {
		return
	}
	if lost := n.data.writes.countBeyond(master.data.writes); count != lost {
		w.fail("%s takes %d of its writes for lost, and %s lacks %d", n.name, count, master.name, lost)
	}
}

// isEveryLossTold reports whether NB tells of every copy that is kept for its lost writes, and no doubt is left.
func (w *world) isEveryLossTold(master *node) bool {
	for _, n := range w.nodes {
		for _, s := range n.snapshots {
			if s.lost != nil && !slices.Contains(master.data.losses, s.lost.ID) {
				return false
			}
		}
	}
	return w.cib.witness != nil && len(w.cib.witness.PossibleLoss) == 0
}

// noteUnreplicated runs once the master's sentry has had its time after a write that no follower has.
func (w *world) noteUnreplicated(master *node, write *write) {
	if !w.troubled && !w.isMixed() && w.isQuorate() && master.active && !master.frozen && w.isSettled() {
		w.protected = write
	}
}

// isTipRefused reports whether the CIB's witness, or the floor on a disk, speaks against the last master's copy.
func (w *world) isTipRefused() bool {
	isAbove := func(witness *guard.Witness) bool { return witness != nil && w.tip.head.Stamp.Below(witness.Floor) }
	isForeign := w.cib.witness != nil && w.tip.head.Lineages.NB != w.cib.witness.Lineages.NB
	return isForeign || isAbove(w.cib.witness) || slices.ContainsFunc(w.nodes, func(n *node) bool { return isAbove(n.witness) })
}

// checkLiveness runs once faults have stopped. If the last master's copy survives
// somewhere, no operator is needed; otherwise one accept is enough.
func (w *world) checkLiveness() {
	good := slices.ContainsFunc(w.nodes, func(n *node) bool {
		data := n.data
		if n.beforeResync != nil {
			data = n.beforeResync
		}
		return data.head == w.tip.head && data.writes == w.tip.writes && data.taint == sound && !n.damaged && !n.restored
	})
	// The shell agent may have promoted a copy that had missed writes or is foreign to the witness, and that stays true of it.
	// So may this agent, while the CIB had gone back and the disk that knew better was away.
	good = good && (!w.unguarded && !w.wentBack || !w.isTipRefused())
	hasOtherCloud := func(n *node) bool { return n.data.head.Lineages != w.tip.head.Lineages && n.data.writes != nil }
	// Without a witness, another cloud's copy cannot be told from this one's.
	ambiguous := w.forgetful || w.cib.witness == nil && slices.ContainsFunc(w.nodes, hasOtherCloud)
	if !w.converges() {
		if w.master() != nil || good && !ambiguous {
			w.fail("the cluster did not recover, although it could have: %v", w.view().Hosts)
		}
		w.result.Accepts++
		if slices.ContainsFunc(w.nodes, (*node).hasEveryWrite) {
			w.result.Needless++
		}
		w.accepted = w.anyNode()
		w.say("the operator accepts %s", w.accepted.name)
		survey, _ := files{w.accepted}.Survey(context.Background())
		acceptance := guard.Acceptance{Node: w.accepted.name, Copy: survey.Copy.Fingerprint()}
		if err := agent.Accept(context.Background(), cluster{w.accepted}, acceptance); err != nil || !w.converges() {
			w.fail("the cluster did not recover after an accept: %v", w.view().Hosts)
		}
	}
}

func (n *node) hasEveryWrite() bool {
	hasTip := n.data.writes == n.tip.writes && n.data.head.Lineages == n.tip.head.Lineages
	return hasTip && n.data.taint == sound && !n.damaged && !n.restored
}

// converges waits for one master with northd, and two eligible followers that have its data.
func (w *world) converges() bool {
	for range 40 {
		w.advance(10 * time.Second)
		master := w.master()
		isUnsettled := func(n *node) bool {
			score := n.score.get(w.now)
			isEligible := score != nil && *score >= 0
			return n.data != master.data || n.sb != master.sb || !isEligible || n != master && (n.peer != master || n.listens)
		}
		isServing := master != nil && master.northdRuns && master.listens
		if isServing && w.isEveryLossTold(master) && !slices.ContainsFunc(w.nodes, isUnsettled) {
			return true
		}
	}
	return false
}
