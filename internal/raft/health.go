package raft

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"os"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// tick is the time between two looks at the members.
const tick = 100 * time.Millisecond

// smallSize is the most networks and ports that are compared row by row without a cause. Each look stalls a server.
const smallSize = 5000

// FileFault says why the file would not bring the running server back, or returns "". The server
// itself goes on from memory, and says nothing.
func (n Node) FileFault(ctx context.Context) string {
	status, err := n.Status(ctx)
	if err != nil || status.Joining {
		return ""
	}
	file, info, err := ovsdb.Open(n.File)
	if err != nil {
		return causeOf(err)
	}
	defer file.Close()
	switch m, err := ovsdb.ScanCluster(ctx, file, info.Size()); {
	case ctx.Err() != nil:
	case err != nil:
		return err.Error()
	case m.Server != status.Server:
		return "another server's file has taken its place"
	case int64(m.Index) < status.Log.Committed():
		return fmt.Sprintf("it ends at entry %d, and the server holds more", m.Index)
	}
	return ""
}

// Fault returns the gravest of what would keep a member from serving, now or after a restart, or nil.
func (n Node) Fault(fileFault, served string) *guard.Reason {
	reason := func(code guard.Code, format string, args ...any) *guard.Reason {
		return &guard.Reason{Code: code, Message: fmt.Sprintf(format, args...)}
	}
	disk := n.Disk()
	installed, noSchema := ovsdb.ReadSchema(n.Schema)
	switch {
	case disk.IsFull():
		return reason(disk.Code(), "the disk is full, so its file takes no writes; free some space there")
	case fileFault != "":
		return reason(guard.Damaged, "the file is damaged (%s); a compaction writes it again from the server's memory", fileFault)
	case n.Schema != "" && n.Credentials().Check(time.Now()) != nil:
		return reason(raftguard.Credentials, "TLS would fail after a restart: %v", n.Credentials().Check(time.Now()))
	case noSchema == nil && !n.NoUpgrade && ovsdb.Version(served).Compare(installed.Version) < 0:
		const message = "schema %s is installed, and %s is served; the conversion is under way or has failed"
		return reason(guard.Schema, message, installed.Version, served)
	case disk.State == guard.DiskLow:
		return reason(disk.Code(), "the disk is nearly full; free some space there")
	}
	return nil
}

// Disk judges the disk of the file.
func (n Node) Disk() guard.Disk {
	var size int64
	if info, err := os.Stat(n.File); err == nil {
		size = info.Size()
	}
	return dbfile.DiskOf(n.File, size)
}

// IsSmall reports whether a database is cheap to compare row by row.
func IsSmall(states raftguard.PeerStates) bool {
	return !slices.ContainsFunc(states.Answers, func(a raftguard.Answer) bool { return a.Counts.Size() > smallSize })
}

// CompareRows gives a fault to each member whose rows differ from its peers'. It reports whether it could tell.
func (n Node) CompareRows(ctx context.Context, states raftguard.PeerStates) (compared bool) {
	cluster, _ := raftguard.TrueCluster(raftguard.ClustersIn(states.Answers), states.Witnessed)
	cannotBeCompared := func(a raftguard.Answer) bool { return !a.Connected || a.Closed && a.Address != n.Address }
	members := slices.DeleteFunc(slices.Clone(cluster), cannotBeCompared)
	if len(members) < 2 {
		return true
	}
	seed := maphash.MakeSeed()
	first, err := n.sumRows(ctx, members, seed)
	if err != nil || len(raftguard.OddMembers(first, first)) == 0 {
		return err == nil
	}
	if n.AwaitApplied(ctx, members) != nil {
		return false
	}
	second, err := n.sumRows(ctx, members, seed)
	if err != nil {
		return false
	}
	odd := raftguard.OddMembers(first, second)
	for _, i := range odd {
		fault := &guard.Reason{
			Code:    raftguard.Diverged,
			Message: "the rows differ from those of most members, at the same point of the log",
		}
		if len(odd) > 1 {
			fault.Message = "the rows differ from another member's, and no majority tells which are right; compare them with ovndb-ocf diff"
		}
		at := slices.IndexFunc(states.Answers, func(a raftguard.Answer) bool { return a.Server == members[i].Server })
		states.Answers[at].Fault = fault
	}
	return true
}

// sumRows stalls one member at a time.
func (n Node) sumRows(ctx context.Context, members raftguard.Cluster, seed maphash.Seed) (sums []raftguard.Rows[ovsdb.UUID], err error) {
	for _, member := range members {
		rows, err := n.Dump(ctx, member.Address)
		if err != nil {
			return nil, err
		}
		sums = append(sums, rows.RowSums(seed))
	}
	return sums, nil
}

// AwaitApplied waits until each of some members has applied all that any of them has now.
func (n Node) AwaitApplied(ctx context.Context, members raftguard.Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, AskTimeout)
	defer cancel()
	for wanted := 0; ; {
		now := raftguard.ClusterOf(members.ID(), append(n.AskPeers(ctx), n.AskServer(ctx)))
		now = slices.DeleteFunc(now, func(a raftguard.Answer) bool { return !members.Has(a.Address) })
		if len(now) == len(members) {
			wanted = cmp.Or(wanted, now[0].Index)
			if now[len(now)-1].Index >= wanted {
				return nil
			}
		}
		if err := process.Sleep(ctx, tick); err != nil {
			return err
		}
	}
}
