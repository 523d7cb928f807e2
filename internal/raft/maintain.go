package raft

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

const (
	// A member that has nothing pending is looked at every steadyTick, and its peers every peerAudit.
	steadyTick, peerAudit = 2 * time.Second, 5 * time.Minute
	// joinAudit is how often a server that has not been admitted checks that its cluster still exists.
	joinAudit = 3 * time.Second
	// roundTimeout bounds one round, which may convert or snapshot a very large SB.
	roundTimeout = 15 * time.Minute
	kickPause    = time.Second
)

// maintainer looks after one run of the server.
type maintainer struct {
	*runner
	upgrade         upgrade
	cluster         string
	audited, kicked time.Time
	nextSnapshot    time.Time
	hasServed       bool
	// ready says that the server is a connected member, and standsIn that it has the plain listener.
	ready, standsIn bool
}

// maintain returns nil when the context ends, or errJoinAgain.
func (t *maintainer) maintain(ctx context.Context) error {
	t.audited = time.Now()
	for pause := tick / 5; process.Sleep(ctx, pause) == nil; {
		err := t.round(ctx)
		switch {
		case errors.Is(err, errJoinAgain):
			return err
		case err != nil && ctx.Err() == nil && t.hasServed:
			t.remind(peerAudit, "%v: %v", t.DB, err)
		}
		if pause = min(2*pause, tick); t.ready && t.standsIn {
			pause = steadyTick / 8
		} else if t.ready {
			pause = steadyTick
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
	status, err := t.Status(ctx)
	switch {
	case errors.As(err, new(ovsdb.ServerError)) || status.Left:
		t.Log.Warnf("%v: this server is no longer a member of its cluster", t.DB)
		return errJoinAgain
	case err != nil:
		return err
	case status.Joining:
		t.ready = false
		return t.awaitAdmission(ctx, guard.ClusterID(status.Cluster))
	}
	if status.Cluster != t.cluster {
		t.Log.Infof("%v: running as %.4s in cluster %v", t.DB, status.Server, guard.ClusterID(status.Cluster))
		t.cluster, t.audited, t.nextSnapshot, t.upgrade = status.Cluster, time.Time{}, time.Time{}, upgrade{}
	}
	// A server that was just admitted has caught up once it has a leader.
	if t.joining && !status.Connected {
		return nil
	}
	t.joining, t.hasServed = false, true
	if err := t.listen(ctx, status); err != nil || !status.Connected {
		return err
	}
	t.ready = true
	return t.doPeriodicWork(ctx, status)
}

// awaitAdmission gives up a join only for another cluster that has taken the place of this one.
func (t *maintainer) awaitAdmission(ctx context.Context, cluster guard.ClusterID) error {
	if t.joining = true; time.Since(t.audited) < joinAudit {
		return nil
	}
	successor := raftguard.SuccessorOf(cluster, t.AskPeers(ctx))
	if t.audited = time.Now(); successor != nil {
		t.Log.Warnf("%v: cluster %v does not answer, and %v does", t.DB, cluster, successor)
		t.abandoned = cluster
		return errJoinAgain
	}
	t.remind(reminder, "%v is not ready: cluster %v has not admitted it yet; see: ovndb-ocf raft status", t.DB, cluster)
	return nil
}

// listen opens the listeners of the Connection rows. RBAC exists only through
// those rows, so a plain listener stands in while there is not one, and no longer.
func (t *maintainer) listen(ctx context.Context, status ovsdb.ClusterStatus) error {
	results, err := t.Transact(ctx, ovsdb.Select(t.DB.Global(), "_uuid"), ovsdb.Select("Connection", "target"))
	if err != nil {
		return err
	}
	if len(results[0].Rows) == 0 && status.Leader {
		// If northd has come first, this fails, and the next round finds its row.
		if _, err := t.Transact(ctx, ovsdb.Insert(t.DB.Global(), "global", ovsdb.Columns{})); err != nil {
			return err
		}
	}
	t.standsIn = len(results[1].Rows) == 0 && !t.NoConnections && !t.PlainListener.IsValid()
	wanted := map[string]bool{t.DB.ConnectionsRemote(): !t.NoConnections, t.Client.Listener(t.Address): t.standsIn}
	if t.PlainListener.IsValid() {
		wanted[daemon.Endpoint{Port: t.Client.Port}.Listener(t.PlainListener)] = true
	}
	if t.standsIn || t.PlainListener.IsValid() || !t.NoConnections && slices.ContainsFunc(results[1].Rows, func(row map[string]ovsdb.Datum) bool {
		return t.Client.IsReachedBy(row["target"].Text(), t.Address)
	}) {
		t.responder.close()
		t.responder = nil
	} else {
		t.remind(time.Hour, "%v: no Connection row listens on %s, so only peers are answered there", t.DB, t.Client.Remote(t.Address))
		if err := t.answerPeers(func() raftguard.Answer { return t.askServer(context.WithoutCancel(ctx)) }); err != nil {
			t.remind(time.Hour, "%v: peers cannot ask this node: %v", t.DB, err)
		}
	}
	open, err := t.Listeners(ctx)
	for remote, want := range wanted {
		switch isOpen := slices.Contains(open, remote); {
		case err != nil:
			return err
		case want && !isOpen:
			err = t.Do(ctx, "add-remote", remote)
		case !want && isOpen:
			err = t.Do(ctx, "remove-remote", remote)
		}
	}
	return err
}

// doPeriodicWork are for a member that has a leader.
func (t *maintainer) doPeriodicWork(ctx context.Context, status ovsdb.ClusterStatus) error {
	if time.Since(t.kicked) >= kickPause {
		t.kicked = time.Now()
		t.kickReplaced(ctx, status)
	}
	if t.nextSnapshot.IsZero() || t.SnapshotInterval > 0 && time.Now().After(t.nextSnapshot) {
		// The first comes at once: it is how the node remembers the cluster if it loses its file.
		t.nextSnapshot = time.Now().Add(t.SnapshotInterval)
		defer debug.FreeOSMemory()
		if err := t.save(ctx, snapshot.Periodic); err != nil {
			t.nextSnapshot = time.Now().Add(min(t.SnapshotInterval, peerAudit))
			return fmt.Errorf("no snapshot: %w", err)
		}
	}
	if time.Since(t.audited) >= peerAudit {
		t.audited = time.Now()
		t.audit(ctx, status)
	}
	return t.upgradeIfDue(ctx, status)
}

// audit only warns: a member never leaves its cluster on its own judgement.
func (t *maintainer) audit(ctx context.Context, status ovsdb.ClusterStatus) {
	peers := t.AskPeers(ctx)
	for _, rival := range raftguard.RivalsOf(guard.ClusterID(status.Cluster), peers) {
		t.remind(0, "%v is split: cluster %v runs beside this one; see: ovndb-ocf raft status", t.DB, rival)
	}
	if len(status.Members) != len(peers)+1 {
		t.remind(time.Hour, "%v has %d members, and the list of peers has %d; see: ovndb-ocf raft status", t.DB, len(status.Members), len(peers)+1)
	}
}
