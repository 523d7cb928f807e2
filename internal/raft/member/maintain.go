package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

const (
	// A member that has nothing pending is looked at every steadyTick, its file every
	// scrubInterval, its peers' counts every peerAudit, and their rows every rowAudit.
	steadyTick, scrubInterval, peerAudit, rowAudit = 2 * time.Second, 20 * time.Second, 5 * time.Minute, time.Hour
	// joinAudit is how often a server that has no leader asks its peers why.
	joinAudit = 3 * time.Second
	// roundTimeout bounds one round, which may convert or snapshot a very large SB.
	roundTimeout = 15 * time.Minute
	kickPause    = time.Second
)

// maintainer looks after one run of the server.
type maintainer struct {
	*Runner
	// server is the ID that it had at the last round. An operator's command can give it another file.
	server string
	// hasConnected says that it has had a leader under that ID, and isHeld that the file was held since it last had one.
	hasConnected, isHeld bool
	// heldNext is where the log ended then.
	heldNext int64
	// isOpen says that clients may reach it, ready that it has nothing to wait for, and standsIn that it has the plain listener.
	isOpen, ready, standsIn bool
	// comparedTerm is the last term in which its log was found to be the leader's, and searchedTerm the last
	// in which its file was searched for overwritten entries.
	comparedTerm, searchedTerm int64
	// listPause grows while a server does not heed the list of members.
	listPause time.Duration
	// peers are the answers at the last review.
	peers []raftguard.Answer

	// patientSince is when it found its present leader, or last knew its log to be the leader's.
	patientSince time.Time

	asked, kicked, reviewed, listed, checkFailed, toldLosses, nextSnapshot time.Time
}

// maintain returns nil when the context ends, or errJoinAgain or errLeft.
func (t *maintainer) maintain(ctx context.Context) error {
	t.asked = t.Clock.Now()
	for pause := tick / 5; t.Clock.Sleep(ctx, pause) == nil; {
		switch err := t.round(ctx); {
		case errors.Is(err, errJoinAgain) || errors.Is(err, errLeft):
			return err
		case err != nil && ctx.Err() == nil && t.server != "":
			t.remind(peerAudit, "%v: %v", t.DB, err)
		}
		switch {
		case t.ready && !t.standsIn:
			pause = steadyTick
		case t.ready || t.keptOut != "" || t.provisional != nil && !t.chosen && !t.provisional.Claims:
			pause = steadyTick / 8
		default:
			pause = min(2*pause, tick)
		}
	}
	return nil
}

func (t *maintainer) round(ctx context.Context) error {
	unlock, err := t.Disk.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	ctx, cancel := t.Clock.WithTimeout(ctx, roundTimeout)
	defer cancel()
	t.ready = false
	t.holdPresentFile()
	status, err := t.Server.Status(ctx)
	switch {
	case err != nil && ovsdb.IsRefusal(err) || status.Left:
		return errLeft
	case err != nil || status.Leaving:
		return err
	case status.Joining:
		return t.awaitAdmission(ctx, status)
	case status.Failed && !t.Disk.IsFull():
		t.Log.Warnf("%v: the server has stopped taking part after an error; restarting it", t.DB)
		return errors.Join(errJoinAgain, t.Clock.Sleep(ctx, joinAudit))
	case status.Server != t.server:
		t.beginAs(status)
	}
	return t.serveAsMember(ctx, status)
}

func (t *maintainer) beginAs(status ovsdb.ClusterStatus) {
	cluster := guard.ClusterID(status.Cluster)
	t.Log.Infof("%v: running as %.4s in cluster %v", t.DB, status.Server, cluster)
	*t = maintainer{Runner: t.Runner, server: status.Server, isHeld: !t.joining, asked: t.Clock.Now()}
	t.joining, t.obstacle, t.keptOut, t.provisional = false, "", "", t.provisionOf(cluster)
	if t.provisional == nil && t.responds {
		t.answerForServer(cluster)
	}
}

func (t *maintainer) serveAsMember(ctx context.Context, status ovsdb.ClusterStatus) error {
	if status.Leader && !t.hasConnected {
		t.Server.CreateGlobalRow(ctx)
	}
	t.holdIfLeaderless(status)
	if t.provisional != nil {
		err := t.confirm(ctx, status)
		if err != nil || t.provisional != nil {
			return err
		}
	}
	// Until it has a leader, it may be replaying the cluster's history from an empty database, or be of a cluster that has ended.
	if !status.Connected {
		return errors.Join(t.awaitLeader(ctx, status), t.keepUp(ctx, status))
	}
	t.hasConnected, t.asked = true, t.Clock.Now()
	keys, err := t.Server.LeaderKeys(ctx)
	if err != nil {
		return err
	}
	if err := t.review(ctx, status, keys); err != nil {
		return err
	}
	if err := t.listen(ctx, status); err != nil {
		return err
	}
	t.ready = t.isOpen
	if t.since(t.kicked) >= kickPause {
		t.kicked = t.Clock.Now()
		t.kickGhosts(ctx, status)
	}
	return errors.Join(t.lead(ctx, status, keys), t.savePeriodically(ctx), t.tellLosses(ctx), t.keepUp(ctx, status))
}

func (t *maintainer) keepUp(ctx context.Context, status ovsdb.ClusterStatus) error {
	outcome, err := t.Server.Upkeep(ctx, status)
	if outcome.IsBusy {
		t.ready = false
	}
	if outcome.Unfit != "" {
		t.hold(HoldDiverged)
		return t.giveUpFile("%s", outcome.Unfit)
	}
	return err
}

// savePeriodically takes the first snapshot at once: it is how the node remembers the cluster if it loses its file.
func (t *maintainer) savePeriodically(ctx context.Context) error {
	now := t.Clock.Now()
	if !t.nextSnapshot.IsZero() && (t.SnapshotInterval == 0 || now.Before(t.nextSnapshot)) {
		return nil
	}
	t.nextSnapshot = now.Add(t.SnapshotInterval)
	if err := t.Disk.Save(ctx, snapshot.Periodic); err != nil {
		t.nextSnapshot = t.Clock.Now().Add(min(t.SnapshotInterval, peerAudit))
		return fmt.Errorf("no snapshot: %w", err)
	}
	return nil
}

// kickGhosts removes the members that had this node's address before it, and
// reports whether none is left. It names them by ID: an address is ambiguous
// while there is such a member, and names this very server once there is none.
func (r *Runner) kickGhosts(ctx context.Context, status ovsdb.ClusterStatus) (gone bool) {
	gone = true
	for _, member := range status.Members {
		if member.Self || !r.Network.IsOwn(ctx, member.Address) {
			continue
		}
		// The reply proves nothing, so the next look at the members decides.
		if r.Server.Kick(ctx, member.ID) == nil {
			r.Log.Record(events.Heal, member, "%v: removing the dead member %s, which had this node's address", r.DB, member.ID)
		}
		gone = false
	}
	return gone
}

// awaitAdmission begins a join afresh if its cluster has been replaced, or lives at none of the addresses that it asks at.
func (t *maintainer) awaitAdmission(ctx context.Context, status ovsdb.ClusterStatus) error {
	t.joining = true
	if t.since(t.asked) < joinAudit {
		return nil
	}
	if status.Log.Next > 1 {
		// It counts toward quorum from when it has the log.
		t.hold(HoldAsItIs)
	}
	id, peers := guard.ClusterID(status.Cluster), t.Network.Ask(ctx)
	t.asked = t.Clock.Now()
	if successor := raftguard.SuccessorOf(id, peers); successor != nil && t.mayForsake(ctx, id, peers) {
		return t.giveUpFile("cluster %v has made way for %v", id, successor)
	}
	cluster := raftguard.ClusterOf(id, peers)
	isAsked := func(a raftguard.Answer) bool { return slices.Contains(status.Remotes, t.Network.Remote(a.Address)) }
	if cluster.HasQuorum() && !slices.ContainsFunc(cluster, isAsked) {
		return t.giveUpFile("the join asks at %v, and cluster %v answers", status.Remotes, cluster)
	}
	t.obstacle, t.logEnd = t.Network.WhyNoAdmission(ctx, cluster), int(status.Log.Next-1)
	if t.responds {
		t.answerForServer(id)
	}
	why := cmp.Or(t.obstacle, "see: ovndb-ocf raft status")
	t.remind(reminder, "%v is not ready: cluster %v has not admitted it yet; %s", t.DB, id, why)
	return nil
}

// mayForsake is false for a cluster that is merely silent once the server has its log, since it may then count toward quorum.
func (t *maintainer) mayForsake(ctx context.Context, id guard.ClusterID, peers []raftguard.Answer) bool {
	if raftguard.ReplacementOf(id, peers) != nil {
		return true
	}
	status, err := t.Server.Status(ctx)
	return err == nil && status.Joining && status.Log.Next <= 1
}

// awaitLeader finds out whether the cluster was replaced, or the server removed from it.
// A removed server that was running then stays out, and one that has started since joins again.
func (t *maintainer) awaitLeader(ctx context.Context, status ovsdb.ClusterStatus) error {
	if t.since(t.asked) < joinAudit {
		return nil
	}
	own := raftguard.Answer{Cluster: guard.ClusterID(status.Cluster), Server: status.Server}
	peers := t.Network.Glance(ctx)
	t.asked = t.Clock.Now()
	if successor := raftguard.ReplacementOf(own.Cluster, peers); successor != nil && t.witnessed(ctx) != own.Cluster {
		t.Log.Warnf("%v: an operator has replaced cluster %v with %v", t.DB, own.Cluster, successor.ID())
		return errJoinAgain
	}
	switch {
	case !raftguard.WasRemoved(own, status.Log.Next-1, peers):
		return nil
	case t.hasConnected:
		return errLeft
	}
	return t.giveUpFile("its server was removed from cluster %v", own.Cluster)
}

func (t *maintainer) giveUpFile(format string, args ...any) error {
	t.Log.Record(events.Heal, nil, "%v joins afresh: %s", t.DB, fmt.Sprintf(format, args...))
	t.unfit = t.Disk.FileID()
	return errJoinAgain
}
