package raft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// pickUp is how long another node's "raft run" has to take up a request.
const pickUp = 5 * steadyTick

// busy follows a server's ID in compactKey while it compacts.
const busy = " is compacting"

// Ready says why this node's server is not fit for clients, or returns nil. It asks no peer.
func (n Node) Ready(ctx context.Context, orProvisional bool) error {
	switch status, err := n.Status(ctx); {
	case err != nil || status.Left || status.Leaving:
		return errors.New("its server does not run, or has left its cluster")
	case status.Joining:
		return errors.New("its server has not been admitted yet")
	case !status.Connected:
		return errors.New("its server has no leader")
	case n.IsProvisional(status) && orProvisional:
	case n.IsProvisional(status):
		return errors.New("its cluster is provisional, and takes no network client")
	default:
		if listeners, err := n.Listeners(ctx); err != nil || len(listeners) == 0 {
			return cmp.Or(err, errors.New("its server takes no clients yet"))
		}
	}
	return nil
}

func (n Node) connectedStatus(ctx context.Context) (ovsdb.ClusterStatus, error) {
	status, err := n.Status(ctx)
	if err != nil || !status.Connected {
		return status, errors.New("this node is no member with a leader; run this on one, or see: ovndb-ocf raft status")
	}
	return status, nil
}

// StepElectionTimer has the cluster step to a timer, in milliseconds, and shows each step.
func (n Node) StepElectionTimer(ctx context.Context, wanted int64, show func(int64)) (err error) {
	status, err := n.connectedStatus(ctx)
	if err != nil || status.Log.ElectionTimer == wanted {
		return err
	} else if status.Log.ElectionTimer == 0 {
		return errors.New("this OVS has no election timer to set")
	} else if err := n.note(ctx, timerKey, fmt.Sprint(wanted)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.note(context.WithoutCancel(ctx), timerKey, "")) }()
	for last, since := status.Log.ElectionTimer, time.Now(); last != wanted; {
		if status.Leader {
			_ = n.takeTimerStep(ctx, status, wanted) // the last step may be pending
		}
		if err := process.Sleep(ctx, tick); err != nil {
			return err
		} else if status, err = n.Status(ctx); err != nil {
			return err
		}
		// A follower hears that a step is committed with the next heartbeat.
		if status.Log.ElectionTimer != last {
			last, since = status.Log.ElectionTimer, time.Now()
			show(last)
		} else if time.Since(since) > pickUp+time.Duration(last)*time.Millisecond {
			return fmt.Errorf(`the timer stays at %d ms, since the leader does not run "raft run"; `+
				`run this on the leader, which ovndb-ocf raft status names`, last)
		}
	}
	return nil
}

// takeTimerStep is the leader's.
func (n Node) takeTimerStep(ctx context.Context, status ovsdb.ClusterStatus, wanted int64) error {
	if status.Log.ElectionTimer == wanted {
		return n.note(ctx, timerKey, "")
	}
	next := raftguard.NextElectionTimer(status.Log.ElectionTimer, wanted)
	_, err := n.Control(ctx, "cluster/change-election-timer", n.DB.Name(), fmt.Sprint(next))
	if ovsdb.IsRefusal(err) {
		return nil // the last step is pending
	}
	return err
}

// CompactAll has each member that answers compact its log, one at a time and the leader last. It shows each with its outcome.
func (n Node) CompactAll(ctx context.Context, show func(raftguard.Answer, error)) (failure error) {
	status, err := n.connectedStatus(ctx)
	if err != nil {
		return err
	}
	members := raftguard.ClusterOf(guard.ClusterID(status.Cluster), n.PeerStates(ctx).Answers)
	isLeader := func(a raftguard.Answer) bool { return a.Leader }
	if i := slices.IndexFunc(members, isLeader); i >= 0 {
		members = append(slices.Delete(slices.Clone(members), i, i+1), members[i])
	}
	members = slices.DeleteFunc(members, func(a raftguard.Answer) bool { return !a.Connected })
	for _, member := range members {
		if err := n.awaitApplied(ctx, members); err != nil {
			return fmt.Errorf("a member has fallen behind, so no other is compacted now: %w", err)
		}
		err := n.askToCompact(ctx, status, member)
		show(member, err)
		if err != nil {
			failure = errors.New("not every member was compacted")
		}
	}
	return failure
}

func (n Node) askToCompact(ctx context.Context, status ovsdb.ClusterStatus, member raftguard.Answer) error {
	if member.Server == status.Server && n.CheckReach(ctx) == nil {
		unlock, err := n.lock(ctx)
		if err != nil {
			return err
		}
		defer unlock()
		return n.compact(ctx, status)
	}
	id := shortID(member.Server)
	err := n.note(ctx, compactKey, id)
	for began := time.Now(); err == nil; err = process.Sleep(ctx, tick) {
		known, err := n.readNotes(ctx)
		switch value := known.get(compactKey); {
		case err != nil || value == "":
			return err
		case value == id && time.Since(began) > pickUp:
			return errors.Join(errors.New(`it does not run "raft run"; run this there`), n.note(ctx, compactKey, ""))
		case value != id && value != id+busy:
			return errors.Join(errors.New(strings.TrimPrefix(value, id+": ")), n.note(ctx, compactKey, ""))
		}
	}
	return err
}

// compact has the server write its file anew from memory. The first note also gives it an entry to compact, without which it refuses.
func (n Node) compact(ctx context.Context, status ovsdb.ClusterStatus) error {
	id := shortID(status.Server)
	if fault := n.fileFault(ctx); fault != "" {
		return errors.Join(n.mend(ctx, fault), n.note(ctx, compactKey, ""))
	} else if err := n.note(ctx, compactKey, id+busy); err != nil {
		return err
	}
	if err := n.Do(ctx, "compact"); err != nil {
		return errors.Join(err, n.note(ctx, compactKey, fmt.Sprintf("%s: %.200v", id, err)))
	}
	return n.note(ctx, compactKey, "")
}

// mend keeps a damaged file, and has the server write a sound one from its memory.
func (n Node) mend(ctx context.Context, fault string) error {
	status, err := n.Status(ctx)
	if err != nil {
		return err
	}
	kept, err := n.file().KeepAs("damaged")
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(n.File), 0o755)); err != nil {
		return fmt.Errorf("keep the damaged file: %w", err)
	}
	if status.Connected {
		key := faultKey + shortID(status.Server)
		damaged := guard.Reason{Code: guard.Damaged, Message: "the file is damaged, and is being written again"}
		// The server refuses to compact a log without a new entry.
		_ = n.note(ctx, key, versioned.Encode(damaged))
		defer n.note(ctx, key, "") //nolint:errcheck // the next scrub publishes what is left
	}
	if err := n.Do(ctx, "compact"); err != nil {
		return err
	} else if left := n.fileFault(ctx); left != "" {
		return fmt.Errorf("the file is still not sound: %s", left)
	}
	dbfile.Mended.Set(kept)
	const message = "the file of %v was damaged (%s); kept it as %s, and wrote a sound one from the server's memory, so nothing is lost"
	n.Log.Record(events.Damage, nil, message, n.DB, fault, cmp.Or(kept, "nothing, since it was gone"))
	return nil
}
