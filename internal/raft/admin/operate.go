package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

const (
	// tick is the time between two looks at a server, and kickPause that between two tries to remove a member.
	tick, kickPause = 100 * time.Millisecond, 500 * time.Millisecond
	// pickUp is how long another node's "raft run" has to take up a request. That is five of its rounds.
	pickUp = 10 * time.Second
)

func connectedStatus(ctx context.Context, n raft.Node) (ovsdb.ClusterStatus, error) {
	status, err := n.Status(ctx)
	if err != nil || !status.Connected {
		return status, errors.New("this node is no member with a leader; run this on one, or see: ovndb-ocf raft status")
	}
	return status, nil
}

// StepElectionTimer has the cluster step to a timer, in milliseconds, and shows each step.
func StepElectionTimer(ctx context.Context, n raft.Node, wanted int64, show func(int64)) (err error) {
	status, err := connectedStatus(ctx, n)
	if err != nil || status.Log.ElectionTimer == wanted {
		return err
	} else if status.Log.ElectionTimer == 0 {
		return errors.New("this OVS has no election timer to set")
	} else if err := n.SetGlobalKey(ctx, raft.TimerKey, fmt.Sprint(wanted)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.SetGlobalKey(context.WithoutCancel(ctx), raft.TimerKey, "")) }()
	for last, since := status.Log.ElectionTimer, time.Now(); last != wanted; {
		if status.Leader {
			_ = n.TakeTimerStep(ctx, status, wanted) // the last step may be pending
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

// CompactAll has each member that answers compact its log, one at a time and the leader last. It shows each with its outcome.
func CompactAll(ctx context.Context, n raft.Node, show func(raftguard.Answer, error)) (failure error) {
	status, err := connectedStatus(ctx, n)
	if err != nil {
		return err
	}
	members := raftguard.ClusterOf(guard.ClusterID(status.Cluster), PeerStates(ctx, &n).Answers)
	isLeader := func(a raftguard.Answer) bool { return a.Leader }
	if i := slices.IndexFunc(members, isLeader); i >= 0 {
		members = append(slices.Delete(slices.Clone(members), i, i+1), members[i])
	}
	members = slices.DeleteFunc(members, func(a raftguard.Answer) bool { return !a.Connected })
	for _, member := range members {
		if err := n.AwaitApplied(ctx, members); err != nil {
			return fmt.Errorf("a member has fallen behind, so no other is compacted now: %w", err)
		}
		err := askToCompact(ctx, n, status, member)
		show(member, err)
		if err != nil {
			failure = errors.New("not every member was compacted")
		}
	}
	return failure
}

func askToCompact(ctx context.Context, n raft.Node, status ovsdb.ClusterStatus, member raftguard.Answer) error {
	if member.Server == status.Server && CheckReach(ctx, n) == nil {
		unlock, err := n.Lock(ctx)
		if err != nil {
			return err
		}
		defer unlock()
		return n.Compact(ctx, status)
	}
	id := raft.ShortID(member.Server)
	err := n.SetGlobalKey(ctx, raft.CompactKey, id)
	for began := time.Now(); err == nil; err = process.Sleep(ctx, tick) {
		known, err := n.GlobalKeys(ctx)
		switch value := known.Get(raft.CompactKey); {
		case err != nil || value == "":
			return err
		case value == id && time.Since(began) > pickUp:
			return errors.Join(errors.New(`it does not run "raft run"; run this there`), n.SetGlobalKey(ctx, raft.CompactKey, ""))
		case value != id && value != id+raft.Compacting:
			return errors.Join(errors.New(strings.TrimPrefix(value, id+": ")), n.SetGlobalKey(ctx, raft.CompactKey, ""))
		}
	}
	return err
}
