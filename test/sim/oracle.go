package sim

import (
	"context"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// oracle holds the truth, and the limits that docs/guarantees.md states.
type oracle struct {
	// tip is the last thing that a serving master wrote.
	tip *content
	// protected is the last write that no promotion may lose. unchecked is the last
	// before the master's previous monitor, and sealed the last before a clean demotion.
	protected, unchecked, sealed *write
	// promotedAt is when the term began, or the CIB last went back.
	promotedAt, swappedAt time.Time
	// forgetful says that the CIB has lost what it knew of the cluster.
	forgetful, wentBack bool
	// unguarded says that the shell agent made the last promotion.
	unguarded bool
	// accepted is the node that the operator has accepted.
	accepted *node

	// What follows is about the action that is running.
	troubled, needsAcceptance bool
	before                    disk
	cibBefore                 properties
	writesBefore              *write

	promotions, refusals int
}

func (w *world) isMixed() bool {
	return slices.ContainsFunc(w.nodes, func(n *node) bool { return n.shell })
}

func (w *world) forgetPromises() {
	w.protected, w.unchecked, w.sealed, w.promotedAt = nil, nil, nil, w.now
}

func (w *world) noteCIBWentBack() {
	w.forgetPromises()
	w.wentBack = true
	w.forgetful = w.cib.witness == nil || w.cib.witness.Lineages != w.tip.head.Lineages
}

func (w *world) noteUnguardedPromotion(n *node) {
	w.forgetPromises()
	w.tip, w.unguarded = n.data, true
}

func (w *world) beginAction(n *node, action string) {
	w.troubled, w.needsAcceptance, w.before, w.cibBefore, w.writesBefore = false, false, n.disk, w.cib, n.data.writes
	if action == "demote" {
		for _, follower := range w.nodes {
			follower.missedDrain = follower.source == vip
		}
		w.troubled = n.role != pacemaker.Promoted || !n.active || n.frozen
	}
}

func (w *world) endAction(n *node, action string, ok bool) {
	if action == "promote" && !ok {
		w.refusals++
	}
	if !ok || w.troubled || w.isMixed() || !w.isQuorate() {
		return
	}
	switch {
	case action == "demote":
		w.sealed = n.data.writes
	// A write is safe after two monitors, once the term is a minute old.
	case action == "monitor" && n.role == pacemaker.Promoted:
		if w.now.Sub(w.promotedAt) > time.Minute+10*time.Second && w.unchecked != nil {
			w.protected = w.unchecked
		}
		w.unchecked = w.writesBefore
	}
}

// noteDrain extends the promise to every write, after a clean demotion whose
// followers could all be told and could all reach the master's own address.
func (w *world) noteDrain() {
	reachable := !slices.ContainsFunc(w.nodes, func(n *node) bool { return n.isBehind() && n.cut || n.missedDrain })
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
	w.promotions++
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
	// A copy that the witness could not have told from the real one is the real one now.
	n.data = n.data.with(func(c *content) { c.taint = sound })
	w.tip, w.unchecked, w.promotedAt, w.accepted, w.forgetful, w.unguarded = n.data, nil, w.now, nil, false, false
}

func (w *world) whatIsWrong(n *node, before disk) string {
	witness := w.cibBefore.witness
	knowsCluster := witness != nil && !w.forgetful
	switch data := before.data; {
	case before.damaged:
		return "is damaged"
	case n.badImage && data.writes != nil:
		return "violates the installed schema"
	case data.taint == halfEmpty || data.taint == mismatched || data.taint == foreign && knowsCluster && witness.Lineages != data.head.Lineages:
		return "is " + string(data.taint)
	case data.taint == shrunk && w.sealStands(n, data):
		return "has shrunk since its seal"
	case data.writes == nil && w.tip != nil && w.tip.writes != nil && w.cibBefore.lastMaster != "" && data.head.Lineages != w.tip.head.Lineages && !w.forgetful:
		return "is empty"
	// A CIB that went back can give a term twice, and the two cannot be told apart.
	case data.taint != sound, w.wentBack && !w.tip.writes.includes(data.writes):
		w.forgetPromises()
	case !data.writes.includes(w.protected):
		return "lacks a write beyond the documented bound"
	}
	return ""
}

// sealStands reports whether a copy has the seal, and nothing has overtaken that.
func (w *world) sealStands(holder *node, data *content) bool {
	witness := w.cibBefore.witness
	return witness.SealIsIn(data.head) && w.cibBefore.lastMaster == witness.Master && w.tip.head.Stamp == witness.Seal &&
		!slices.ContainsFunc(w.nodes, func(n *node) bool { return n != holder && n.data.head.Stamp.Term > witness.Term })
}

// checkOverwrite runs when a guarded node's copy is about to be replaced.
func (w *world) checkOverwrite(n *node, with *content) {
	own := n.data.writes
	if n.shell || n.pointedByShell || with.writes.includes(own) && !n.damaged {
		return
	}
	if !slices.ContainsFunc(n.snapshots, func(s saved) bool { return s.data.writes.includes(own) }) {
		w.fail("the copy on %s, %v, was overwritten with %v and not saved", n.name, n.data, with)
	}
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
	if witness := w.cib.witness; witness != nil && w.unguarded && (w.tip.head.Stamp.Below(witness.Floor) || w.tip.head.Lineages.NB != witness.Lineages.NB) {
		good = false
	}
	// Without a witness, another cloud's copy cannot be told from this one's.
	ambiguous := w.forgetful || w.cib.witness == nil && slices.ContainsFunc(w.nodes, func(n *node) bool { return n.data.head.Lineages != w.tip.head.Lineages && n.data.writes != nil })
	if !w.converges() {
		if w.master() != nil || good && !ambiguous {
			w.fail("the cluster did not recover, although it could have: %v", w.view().Hosts)
		}
		w.accepted = w.anyNode()
		w.say("the operator accepts %s", w.accepted.name)
		survey, _ := files{w.accepted}.Survey(context.Background())
		if err := agent.Accept(context.Background(), cluster{w.accepted}, w.accepted.name, survey.Copy); err != nil || !w.converges() {
			w.fail("the cluster did not recover after an accept: %v", w.view().Hosts)
		}
	}
}

// converges waits for one master with northd, and two eligible followers that have its data.
func (w *world) converges() bool {
	for range 40 {
		w.advance(10 * time.Second)
		master := w.master()
		if master != nil && master.northdRuns && master.listens && !slices.ContainsFunc(w.nodes, func(n *node) bool {
			score := n.score.get(w.now)
			return n.data != master.data || score == nil || *score < 0 || n != master && (n.peer != master || n.listens)
		}) {
			return true
		}
	}
	return false
}
