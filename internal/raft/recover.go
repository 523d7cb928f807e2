package raft

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// Source is what a cluster is created anew from.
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

// Recovery is the plan to create one database's cluster anew.
type Recovery struct {
	Node   Node
	Source Source
	Peers  raftguard.PeerStates
	// HasQuorum says that the database needs no recovery, and is left alone.
	HasQuorum bool
}

// PlanRecovery changes nothing. It fails unless some database may be recovered. Often only one of the two has lost its quorum.
func PlanRecovery(ctx context.Context, nodes []Node, open func(Node) (Source, error), force bool) (plans []Recovery, refusal error) {
	for _, n := range nodes {
		source, err := open(n)
		if err != nil {
			return nil, err
		}
		peers, err := n.PeerStatesWithFile(ctx)
		if err != nil {
			return nil, err
		}
		plan := Recovery{Node: n, Source: source, Peers: peers}
		if err := peers.MayRecreate(n.Describe(source)); err != nil && !force {
			refusal = fmt.Errorf("nothing was changed: %v: %w (--force overrides this)", n.DB, err)
			cluster, _ := raftguard.TrueCluster(raftguard.ClustersIn(peers.Answers), peers.Witnessed)
			if plan.HasQuorum = cluster.HasQuorum(); !plan.HasQuorum {
				return nil, refusal
			}
		}
		plans = append(plans, plan)
	}
	if slices.ContainsFunc(plans, func(plan Recovery) bool { return !plan.HasQuorum }) {
		refusal = nil
	}
	return plans, refusal
}

// Recreate makes this node the only member of a new cluster with a source's rows, UUIDs included.
func (n Node) Recreate(ctx context.Context, source Source) (Replaced, error) {
	// A client shuns a server whose index is below one that it has seen, until it is restarted.
	// The clock in milliseconds is above any that the old cluster can have reached.
	fresh := ovsdb.NewCluster{Index: uint64(time.Now().UnixMilli()), ElectionTimer: n.ElectionTimer}
	if m := source.Membership; m != nil {
		fresh.Index, fresh.ElectionTimer = max(fresh.Index, m.Index+1), cmp.Or(n.ElectionTimer, m.ElectionTimer)
	} else if err := n.Client.WidenConnections(n.DB, source.Database, n.Address); err != nil {
		return Replaced{}, err
	}
	replaced, err := n.replace(ctx, func() error { return n.stageNewCluster(ctx, source.Database, fresh) })
	if err != nil {
		return replaced, err
	}
	n.Log.Record(events.Override, n.Describe(source), "%v: an operator created a new cluster from %s (%s)", n.DB, source.Name, n.DB.Counts(source.Count).Brief())
	created, err := n.read(ctx, nil)
	if err != nil || created == nil || created.Membership == nil {
		return replaced, err
	}
	replaced.Cluster = guard.ClusterID(created.Membership.Cluster)
	return replaced, n.recordCluster(ctx, replaced.Cluster)
}
