package raft

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// Source is what a cluster is founded anew from.
type Source struct {
	Name string
	*dbfile.Contents
}

// OpenSource reads a database file, which is the node's own if the path is empty.
func (n Node) OpenSource(ctx context.Context, path string) (Source, error) {
	n.File = cmp.Or(path, n.File)
	contents, err := n.read(ctx, ovsdb.KeepAll)
	if err != nil {
		return Source{}, err
	}
	return n.source(n.File, contents)
}

// OpenSnapshot reads one database of a snapshot.
func (n Node) OpenSnapshot(ctx context.Context, from snapshot.Snapshot) (Source, error) {
	contents, err := dbfile.ReadSource(ctx, from.Source(ctx, n.DB))
	if err != nil {
		return Source{}, err
	}
	return n.source("snapshot "+from.ID, contents)
}

func (n Node) source(name string, contents *dbfile.Contents) (Source, error) {
	if contents == nil || contents.Database == nil || contents.IsEmpty() {
		return Source{}, fmt.Errorf("%s holds no %v; run this on a survivor, or see: ovndb-ocf snapshot list", name, n.DB)
	}
	return Source{name, contents}, nil
}

// Describe returns what this node would answer as a member that holds a source.
func (n Node) Describe(s Source) raftguard.Answer {
	answer := raftguard.Answer{Address: n.Address, Standing: raftguard.Member, Lineage: s.Lineage, Counts: n.DB.Counts(s.Count)}
	if m := s.Membership; m != nil {
		answer.Cluster, answer.Index = guard.ClusterID(m.Cluster), int(m.Index)
	}
	return answer
}

// Recreate makes this node the only member of a new cluster with a source's rows, UUIDs included.
func (n Node) Recreate(ctx context.Context, source Source) (Replaced, error) {
	// A client shuns a server whose index is below one that it has seen, until it is restarted.
	// The clock in milliseconds is above any that the old cluster can have reached.
	founding := ovsdb.NewCluster{Index: uint64(time.Now().UnixMilli()), ElectionTimer: n.ElectionTimer}
	if m := source.Membership; m != nil {
		founding.Index, founding.ElectionTimer = max(founding.Index, m.Index+1), cmp.Or(n.ElectionTimer, m.ElectionTimer)
	} else if err := n.Client.WidenConnections(n.DB, source.Database, n.Address); err != nil {
		return Replaced{}, err
	}
	mended, err := n.replace(ctx, func() error { return n.stageNewCluster(ctx, source.Database, founding) })
	if err != nil {
		return mended, err
	}
	n.Log.Record(events.Override, n.Describe(source), "%v: an operator founded a new cluster from %s (%s)", n.DB, source.Name, n.DB.Counts(source.Count).Brief())
	founded, err := n.read(ctx, nil)
	if founded != nil && founded.Membership != nil {
		mended.Created = guard.ClusterID(founded.Membership.Cluster)
	}
	return mended, err
}

// Repair is the plan for one database of a split.
type Repair struct {
	raftguard.Repair
	// OnlyHere holds, as the A side, the rows of a node that rejoins which the
	// true cluster lacks or has otherwise.
	OnlyHere []ovsdb.Difference
}

// PlanRepair changes nothing. See guard.Census.PlanRepair for keep and trusted.
func (n *Node) PlanRepair(ctx context.Context, keep []string, trusted raftguard.Cluster) (plan Repair, err error) {
	census, err := n.PeerStatesWithFile(ctx)
	if err != nil {
		return plan, err
	}
	if plan.Repair, err = census.PlanRepair(n.Address, n.Process().IsAlive(), keep, trusted); err != nil || !plan.Rejoins {
		return plan, err
	}
	own, err := n.read(ctx, ovsdb.KeepAll)
	if err != nil || own == nil || own.Database == nil {
		return plan, err
	}
	theirs, err := n.dump(ctx, connected(plan.True))
	if err != nil {
		return plan, fmt.Errorf("read cluster %v: %w", plan.True.ID(), err)
	}
	plan.OnlyHere = slices.DeleteFunc(ovsdb.Diff(own.Database, theirs), func(d ovsdb.Difference) bool { return !d.InA || d.Table == n.DB.Global() })
	return plan, nil
}

func connected(cluster raftguard.Cluster) netip.Addr {
	return cluster[slices.IndexFunc(cluster, func(a raftguard.Answer) bool { return a.Connected })].Address
}

// Rejoin sets this node's file aside, and joins a cluster.
func (n Node) Rejoin(ctx context.Context, cluster raftguard.Cluster) (Replaced, error) {
	mended, err := n.replace(ctx, func() error { return n.stageJoin(ctx, cluster) })
	if err == nil {
		n.Log.Record(events.Override, cluster, "%v: an operator had this node join cluster %v; its old file is %s", n.DB, cluster, mended.Aside)
	}
	return mended, err
}
