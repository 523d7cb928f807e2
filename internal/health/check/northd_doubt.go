package check

import (
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/backlog"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

const (
	// doubtTime is how long northd must have written nothing after a change, before anything is written to ask it.
	doubtTime = 10 * time.Second
	// quickAnswer is how long a ping is waited for while no verdict is due. A later run finds a later answer in NB's log.
	quickAnswer = 300 * time.Millisecond
	// pingShare is the part of a change's time that a ping gets when a verdict is due. It covers a round of northd's loop.
	pingShare = 5
)

// resolveDoubt asks northd about a change that it has written nothing for, and reports whether it has warned.
// A ping or a marker that stays unanswered is a change that SB lacks, and later runs judge it as any other.
func (c northd) resolveDoubt(ctx context.Context, n *Node, r *Report, local daemon.Northd, doubt backlog.Doubt) (hasWarned bool) {
	waited, allowed := n.Now.Sub(latest(doubt.Since, n.settled())), allowedWait(n)
	if waited < doubtTime || !hasNorthdEverRun(n) {
		return false
	}
	state := local.Ask(ctx)
	if isAtWork(n, local, state) && waited < busyPatience {
		return false
	}
	isDue, answerTime := waited >= allowed && !r.HasProblem(), quickAnswer
	if isDue {
		answerTime = allowed / pingShare
	}
	if !isSilent(ctx, n, doubt, answerTime) || !isDue {
		return false
	}
	cause, advice := c.cause(n, local, state, false)
	r.Problem(status.Warning, advice, "NB's changes may not reach SB: %s has waited %v, and northd does not answer; %s",
		doubt.What, n.Now.Sub(doubt.Since).Round(time.Second), cause)
	return true
}

// isSilent reports whether a ping has gone unanswered for some time. After an answer, it writes the marker.
// If NB takes no writes, it reports false: that is for others to name.
func isSilent(ctx context.Context, n *Node, doubt backlog.Doubt, answerTime time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, answerTime+askTimeout)
	defer cancel()
	nb, err := n.Dial(ctx, ovn.NB)
	if err != nil {
		return false
	}
	defer nb.Close()
	switch {
	case !doubt.Pinged.IsZero():
		answerTime -= max(n.Now.Sub(latest(doubt.Pinged, n.settled())), 0)
	case !doubt.IsNorthdAlive:
		_, err = nb.Transact(ctx, ovn.NB.Name(), backlog.Ping()...)
	}
	if err != nil {
		return false
	}
	_, err = nb.Transact(ctx, ovn.NB.Name(), backlog.AwaitAnswer(answerTime))
	// A northd that answers an earlier run's ping only now was at work, perhaps on this change. The next run sees what it has written.
	if err == nil && doubt.Pinged.IsZero() {
		_, _ = nb.Transact(ctx, ovn.NB.Name(), doubt.Mark(n.Now)...) // the next run tries again
	}
	return ovsdb.IsRefusal(err)
}
