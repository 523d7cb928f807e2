package raft

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// tick is the time between two looks at the members.
const tick = 100 * time.Millisecond

// smallSize is the most networks and ports that are compared row by row without a cause. Each look stalls a server.
const smallSize = 5000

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
