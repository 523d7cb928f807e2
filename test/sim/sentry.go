package sim

import (
	"context"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// floorBound is the time within which the floor rises after a write that no follower has.
const floorBound = 2 * time.Second

// answer is what the master's sentry has heard from a follower.
type answer int

const (
	neverAnswered answer = iota
	hasAnswered
	owesAnswer
)

// keepFloor is the master's sentry for that long. It sleeps while nothing is written, and nothing is left to do.
func (w *world) keepFloor() {
	n := w.master()
	if n == nil || !w.sentries || !n.on || n.shell || n.memory.Leading == nil {
		return
	}
	write, isAlone := n.data.writes, w.isAlone(n)
	isAwake := n.judged != n.data
	w.troubled = false
	for began := w.now; n.judged != n.data || n.judgedSB != n.sb || n.again; w.pass(700 * time.Millisecond) {
		if w.now.Sub(began) > floorBound {
			break
		}
		n.judged, n.judgedSB = n.data, n.sb
		// A follower that has answered while the sentry slept is heard of before the next question.
		if n.heard != n.told {
			n.keep()
		}
		n.askFollowers()
		n.keep()
	}
	if isAwake && isAlone && w.isAlone(n) && !w.hasFollowerToCome(n) {
		w.noteUnreplicated(n, write)
	}
}

// keep has the agent judge the floor by what the sentry has heard.
func (n *node) keep() {
	n.told = n.heard
	answered := map[guard.Node]bool{}
	for i, follower := range n.nodes {
		if n.heard[i] != neverAnswered {
			answered[follower.name] = n.heard[i] == hasAnswered
		}
	}
	_, finished := n.act(func(ctx context.Context, a *agent.Agent) (code ocf.Code, err error) {
		n.again, err = a.KeepFloor(ctx, answered)
		return ocf.Success, err
	})
	if !finished {
		n.again, n.troubled = true, true
	}
}

// isAlone reports whether a master has writes that reach no follower.
func (w *world) isAlone(master *node) bool {
	return !slices.ContainsFunc(w.nodes, func(n *node) bool {
		isFrozenUnseen := n.frozen && master.heard[n.number()] == neverAnswered
		isLinked := n.peer == master && !n.isCutOff() && (!n.frozen || isFrozenUnseen)
		return n != master && (n.data.writes.includes(master.data.writes) || isLinked)
	})
}

// hasFollowerToCome reports whether a term is in its first 10 s, and a follower has not told of trying to connect.
func (w *world) hasFollowerToCome(master *node) bool {
	return w.now.Sub(w.promotedAt) < 10*time.Second+2*floorBound && slices.ContainsFunc(w.nodes, func(n *node) bool {
		report := n.report.get(w.now.Add(-2 * floorBound))
		hasTried := report != nil && report.Witness != nil && report.Witness.Term >= master.data.head.Stamp.Term
		return n.role == pacemaker.Unpromoted && !hasTried
	})
}

// askFollowers gets an answer from each follower whose sentry and server work.
func (n *node) askFollowers() {
	for i, follower := range n.nodes {
		if follower.answers(n) {
			n.heard[i] = hasAnswered
		} else if n.heard[i] == hasAnswered {
			n.heard[i] = owesAnswer
		}
	}
}

// answerLate delivers the answer to a question that has waited for the follower.
func (n *node) answerLate() {
	if master := n.peer; master != nil && master.heard[n.number()] == owesAnswer && n.answers(master) {
		master.heard[n.number()] = hasAnswered
	}
}

func (n *node) answers(master *node) bool {
	return n.peer == master && n.memory.Following != nil && !n.isCutOff() && !n.frozen
}
