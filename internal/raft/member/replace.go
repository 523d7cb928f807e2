package member

import (
	"context"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// An operator's command that replaces a member's file takes the same steps as the member's own process, which may not run.

// Commit holds the node's file for a search for lost writes, sets it aside, and puts the staged one in its place.
func Commit(ctx context.Context, n raft.Node) (aside string, err error) {
	old, _ := hostDisk{n}.ScanLog(ctx) // a file that is no member's is of no cluster
	return runnerOn(n, Service{}, nil).commit(ctx, old.Cluster)
}

// HeldLogs describes the copies that the node has yet to compare with its cluster.
func HeldLogs(ctx context.Context, n raft.Node) (logs []raftguard.Log) {
	disk := hostDisk{n}
	for _, held := range disk.Held() {
		log, _, _ := disk.ReadHeld(ctx, held) // one that cannot be read is of no cluster
		logs = append(logs, log)
	}
	return logs
}

// KickGhosts removes the dead members that had the node's address, and reports whether none is left.
func KickGhosts(ctx context.Context, n raft.Node, status ovsdb.ClusterStatus) (gone bool) {
	return runnerOn(n, Service{}, nil).kickGhosts(ctx, status)
}

// ReportLosses is for a server that ovn-ctl has started. "raft run" looks again at what is left.
func ReportLosses(ctx context.Context, n raft.Node, status ovsdb.ClusterStatus) {
	known, err := n.GlobalKeys(ctx)
	if err == nil {
		err = runnerOn(n, Service{}, nil).checkHeld(ctx, status, known.History(), false)
	}
	if err != nil {
		n.Log.Warnf("%v: %v", n.DB, err)
	}
}
