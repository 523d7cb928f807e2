package raft

import (
	"context"
	"errors"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Compacting follows a server's ID in CompactKey while it compacts.
const Compacting = " is compacting"

// TakeTimerStep is the leader's.
func (n Node) TakeTimerStep(ctx context.Context, status ovsdb.ClusterStatus, wanted int64) error {
	if status.Log.ElectionTimer == wanted {
		return n.SetGlobalKey(ctx, TimerKey, "")
	}
	next := raftguard.NextElectionTimer(status.Log.ElectionTimer, wanted)
	_, err := n.Control(ctx, "cluster/change-election-timer", n.DB.Name(), fmt.Sprint(next))
	if ovsdb.IsRefusal(err) {
		return nil // the last step is pending
	}
	return err
}

// Compact has the server write its file anew from memory. The first write gives it an entry to compact, without which it refuses.
func (n Node) Compact(ctx context.Context, status ovsdb.ClusterStatus) error {
	id := ShortID(status.Server)
	if fault := n.FileFault(ctx); fault != "" {
		return errors.Join(n.Mend(ctx, fault), n.SetGlobalKey(ctx, CompactKey, ""))
	} else if err := n.SetGlobalKey(ctx, CompactKey, id+Compacting); err != nil {
		return err
	}
	if err := n.Do(ctx, "compact"); err != nil {
		return errors.Join(err, n.SetGlobalKey(ctx, CompactKey, fmt.Sprintf("%s: %.200v", id, err)))
	}
	return n.SetGlobalKey(ctx, CompactKey, "")
}
