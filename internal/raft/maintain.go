package raft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

const (
	// A member that has nothing pending is looked at every steadyTick, its file every
	// scrubInterval, its peers every peerAudit, and their rows every rowAudit.
	steadyTick, scrubInterval, peerAudit, rowAudit = 2 * time.Second, 20 * time.Second, 5 * time.Minute, time.Hour
	// joinAudit is how often a server that has no leader asks its peers why.
	joinAudit = 3 * time.Second
	// roundTimeout bounds one round, which may convert or snapshot a very large SB.
	roundTimeout = 15 * time.Minute
	kickPause    = time.Second
)

// maintainer looks after one run of the server.
type maintainer struct {
	*runner
	upgrade upgrade
	// server is the ID that it had at the last round. An operator's command can give it another file.
	server string
	// hasConnected says that it has had a leader under that ID, ready that it has one now, and standsIn that it has the plain listener.
	hasConnected, ready, standsIn bool

	asked, kicked, scrubbed, audited, compared, nextSnapshot time.Time
	// scrubbedFile is the state of the file at the last scrub that found nothing.
	scrubbedFile string
	diverged     *guard.Reason
	// successor is the cluster that a restore has put in the place of the server's.
	successor guard.ClusterID
}

// maintain returns nil when the context ends, or errJoinAgain or errLeft.
func (t *maintainer) maintain(ctx context.Context) error {
	t.asked = time.Now()
	for pause := tick / 5; process.Sleep(ctx, pause) == nil; {
		err := t.round(ctx)
		if t.successor != "" {
			err = errors.Join(err, t.followSuccessor(ctx))
		}
		switch {
		case errors.Is(err, errJoinAgain) || errors.Is(err, errLeft):
			return err
		case err != nil && ctx.Err() == nil && t.server != "":
			t.remind(peerAudit, "%v: %v", t.DB, err)
		}
		switch {
		case t.ready && !t.standsIn:
			pause = steadyTick
		case t.ready || t.provisional != nil && !t.chosen && !t.provisional.Own.Claims:
			pause = steadyTick / 8
		default:
			pause = min(2*pause, tick)
		}
	}
	return nil
}

func (t *maintainer) round(ctx context.Context) error {
	unlock, err := t.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	t.ready = false
	status, err := t.Status(ctx)
	switch {
	case ovsdb.IsRefusal(err) || status.Left:
		return errLeft
	case err != nil || status.Leaving:
		return err
	case status.Joining:
		return t.awaitAdmission(ctx, status)
	case status.Failed && !t.Disk().IsFull():
		t.Log.Warnf("%v: the server has stopped taking part after an error; restarting it", t.DB)
		return errors.Join(errJoinAgain, process.Sleep(ctx, joinAudit))
	case status.Server != t.server:
		t.Log.Infof("%v: running as %.4s in cluster %v", t.DB, status.Server, guard.ClusterID(status.Cluster))
		*t = maintainer{runner: t.runner, server: status.Server, asked: time.Now(), compared: time.Now().Add(scrubInterval - rowAudit)}
		t.joining, t.obstacle, t.provisional = false, "", t.provisionOf(guard.ClusterID(status.Cluster))
		if t.provisional == nil && t.responder != nil {
			t.answerForServer(guard.ClusterID(status.Cluster))
		}
	}
	return t.serveAsMember(ctx, status)
}

func (t *maintainer) serveAsMember(ctx context.Context, status ovsdb.ClusterStatus) error {
	if status.Leader {
		t.createGlobalRow(ctx)
	}
	if t.provisional != nil {
		if err := t.confirm(ctx, status); err != nil || t.provisional != nil {
			return err
		}
	}
	// Until it has a leader, it may be replaying the cluster's history from an empty database, or be of a cluster that has ended.
	if !status.Connected {
		return errors.Join(t.awaitLeader(ctx, status), t.scrub(ctx, status))
	}
	t.hasConnected, t.asked = true, time.Now()
	if err := t.listen(ctx, status); err != nil {
		return err
	}
	t.ready = true
	if time.Since(t.kicked) >= kickPause {
		t.kicked = time.Now()
		t.kickReplaced(ctx, status)
	}
	return errors.Join(t.heedNotes(ctx, status), t.savePeriodically(ctx), t.upgradeIfDue(ctx, status), t.audit(ctx, status), t.scrub(ctx, status))
}

// createGlobalRow does what "ovn-nbctl init" does under ovn-ctl.
func (t *maintainer) createGlobalRow(ctx context.Context) {
	if t.hasConnected {
		return
	}
	if results, err := t.Transact(ctx, ovsdb.Select(t.DB.Global(), "_uuid")); err == nil && len(results[0].Rows) == 0 {
		ctx, cancel := context.WithTimeout(ctx, noteTimeout)
		defer cancel()
		_, _ = t.Transact(ctx, ovsdb.Insert(t.DB.Global(), "global", ovsdb.Columns{})) // a client may have come first
	}
}

// awaitAdmission begins a join afresh if its cluster has been replaced, or lives at none of the addresses that it asks at.
func (t *maintainer) awaitAdmission(ctx context.Context, status ovsdb.ClusterStatus) error {
	if t.joining = true; time.Since(t.asked) < joinAudit {
		return nil
	}
	id, peers := guard.ClusterID(status.Cluster), t.AskPeers(ctx)
	t.asked = time.Now()
	cluster := raftguard.ClusterOf(id, peers)
	if successor := raftguard.SuccessorOf(id, peers); successor != nil {
		return t.giveUpFile("cluster %v does not answer, and %v does", id, successor)
	} else if cluster.HasQuorum() && !slices.ContainsFunc(cluster, func(a raftguard.Answer) bool { return slices.Contains(status.Remotes, t.Raft.Remote(a.Address)) }) {
		return t.giveUpFile("the join asks at %v, and cluster %v answers", status.Remotes, cluster)
	}
	if t.obstacle, t.logEnd = t.whyNoAdmission(ctx, cluster), int(status.Log.Next-1); t.responder != nil {
		t.answerForServer(id)
	}
	t.remind(reminder, "%v is not ready: cluster %v has not admitted it yet; %s", t.DB, id, cmp.Or(t.obstacle, "see: ovndb-ocf raft status"))
	return nil
}

// awaitLeader finds out whether the server was removed. One that was running then stays out, and one that has started since joins again.
func (t *maintainer) awaitLeader(ctx context.Context, status ovsdb.ClusterStatus) error {
	if time.Since(t.asked) < joinAudit {
		return nil
	}
	brief, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	if known, err := t.readNotes(brief); err == nil {
		t.noteSuccessor(status, known)
	}
	own := raftguard.Answer{Cluster: guard.ClusterID(status.Cluster), Server: status.Server}
	wasRemoved := raftguard.WasRemoved(own, status.Log.Next-1, t.AskPeers(ctx))
	switch t.asked = time.Now(); {
	case !wasRemoved:
		return nil
	case t.hasConnected:
		return errLeft
	}
	return t.giveUpFile("its server was removed from cluster %v", own.Cluster)
}

func (t *maintainer) giveUpFile(format string, args ...any) error {
	t.Log.Record(events.Heal, nil, "%v joins afresh: %s", t.DB, fmt.Sprintf(format, args...))
	t.unfit = dbfile.FileID(t.File)
	return errJoinAgain
}
