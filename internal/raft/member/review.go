package member

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// A member that takes clients looks at its peers every reviewInterval, and one that keeps them out every reviewPause.
const reviewInterval, reviewPause = 5 * time.Second, time.Second

// review asks whether clients may reach this member: before the first does, and again for as long as it runs.
func (t *maintainer) review(ctx context.Context, status ovsdb.ClusterStatus, keys LeaderKeys) error {
	interval := reviewPause
	if t.isOpen && t.comparedTerm == status.Log.Term {
		interval = reviewInterval
	}
	if t.since(t.reviewed) < interval {
		return nil
	}
	t.reviewed = t.Clock.Now()
	review, history, isLeaders, err := t.gather(ctx, status, keys)
	if err != nil {
		t.remind(peerAudit, "%v: its log cannot be compared with the leader's: %v", t.DB, err)
	}
	t.peers = review.Peers
	switch plan := review.Decide(); plan.Step {
	case raftguard.Join:
		t.Log.Warnf("%v: %s", t.DB, plan.Why)
		return errJoinAgain
	case raftguard.KeepWaiting:
		t.keptOut = plan.Why
		return nil
	}
	if review.Log != nil && review.Log.Committed >= history.Index && history.IsUpTo(review.Own.Cluster, uint64(status.Log.Term)) {
		t.comparedTerm = status.Log.Term
	}
	t.keptOut = t.whyNotFilled(ctx, status)
	// The held copies may show that the present file has forked, so they stay until that was compared.
	isCompared := isLeaders && t.comparedTerm == status.Log.Term
	if isCompared {
		t.patientSince = t.Clock.Now()
	}
	isOverdue := t.since(t.patientSince) > historyPatience
	if t.since(t.checkFailed) < reminder || !isCompared && !isOverdue {
		return nil
	}
	searchErr := t.searchPresentFile(ctx, status.Log.Term)
	if err := errors.Join(searchErr, t.checkHeld(ctx, status, history, isOverdue)); err != nil {
		t.checkFailed = t.Clock.Now()
		t.remind(peerAudit, "%v: %v", t.DB, err)
	}
	return nil
}

// gather does costly things only for a cause: another cluster, or a new term. It also returns the leader's history, or else the one
// in the member's own rows. If its log has forked, that may be of another branch, which its held copies would agree with.
func (t *maintainer) gather(
	ctx context.Context, status ovsdb.ClusterStatus, keys LeaderKeys,
) (review raftguard.Review, history raftguard.History, isLeaders bool, err error) {
	id := guard.ClusterID(status.Cluster)
	review = raftguard.Review{Peers: t.Network.Glance(ctx), Members: len(status.Members)}
	if raftguard.HasRivals(id, review.Peers) {
		review.Peers, review.Own, review.Witnessed = t.Network.Ask(ctx), t.Server.Answer(ctx), t.witnessed(ctx)
		review.Uncounted = review.Own.Standing != raftguard.Member
	}
	own := &review.Own
	own.Address, own.Standing, own.Cluster, own.Connected, own.Closed = t.Address, raftguard.Member, id, true, !t.isOpen
	history, isLeaders = keys.History, status.Leader
	if leader, hasAnswered := raftguard.LeaderOf(id, review.Peers); hasAnswered && !status.Leader {
		history, isLeaders = leader.History, true
	}
	isNew := t.comparedTerm != status.Log.Term && history.IsUpTo(id, uint64(status.Log.Term))
	if !isNew || !isLeaders {
		return review, history, isLeaders, nil
	}
	log, err := t.Disk.ScanLog(ctx)
	if err != nil {
		t.comparedTerm = status.Log.Term // the scrub mends the file
		return review, history, isLeaders, err
	}
	log.Noted, review.Log = keys.History, &log
	if !status.Leader {
		review.Earlier = t.earlierLogs(ctx, log)
	}
	return review, history, isLeaders, nil
}

// whyNotFilled keeps an empty SB from hypervisors, which would drop their flows. It returns "" if there is no need.
// The leader fills it, since northd writes only there. It does so too if it has clients already, and a peer waits.
func (t *maintainer) whyNotFilled(ctx context.Context, status ovsdb.ClusterStatus) string {
	if t.DB != ovn.SB {
		return ""
	}
	isWaiting := func(a raftguard.Answer) bool { return a.Closed && a.Connected && a.Counts.Datapaths == 0 }
	matters := !t.isOpen || status.Leader && slices.ContainsFunc(t.peers, isWaiting)
	if !matters || t.Server.Answer(ctx).Counts.Datapaths > 0 || !t.Cloud.NBHasSwitches(ctx) {
		t.Cloud.StopFilling()
		return ""
	}
	why := "SB is empty while NB has switches, until the leader has filled it"
	if !status.Leader {
		t.Cloud.StopFilling()
	} else if err := t.Cloud.Fill(ctx); err != nil {
		why = "SB is empty while NB has switches, and cannot be filled: " + err.Error()
	}
	if t.isOpen {
		return ""
	}
	return why
}

// listen opens the server to clients or closes it, as the last review has decided.
// The responder has the client port if the server does not.
func (t *maintainer) listen(ctx context.Context, status ovsdb.ClusterStatus) error {
	cluster := guard.ClusterID(status.Cluster)
	if t.keptOut != "" {
		t.remind(reminder, "%v takes no clients: %s", t.DB, t.keptOut)
		t.isOpen = false
		err := t.Server.CloseListeners(ctx)
		t.answerForServer(cluster)
		return err
	}
	listeners, err := t.Server.PlanListeners(ctx)
	if err != nil {
		return err
	}
	t.isOpen, t.standsIn = true, listeners.StandsIn
	if listeners.TakesPort {
		t.stopResponding()
	} else {
		t.remind(time.Hour, "%v: no Connection row listens on %s, so only peers are answered there", t.DB, listeners.Port)
		t.answerForServer(cluster)
	}
	return t.Server.SetListeners(ctx, listeners)
}
