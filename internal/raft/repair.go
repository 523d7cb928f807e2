package raft

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Repair is the plan for one database of a split.
type Repair struct {
	// True is the cloud's cluster, and Why says how that is known.
	True   guard.Cluster
	Why    string
	Strays []guard.Cluster
	// Overrides says that the operator's choice is not the witness's.
	Overrides bool
	// Rejoins says that this node must leave what it has. OnlyHere then holds, as
	// the A side, its rows that the true cluster lacks or has otherwise.
	Rejoins  bool
	OnlyHere []ovsdb.Difference
}

// PlanRepair changes nothing. See guard.Census.Choose for keep and trusted.
func (n *Node) PlanRepair(ctx context.Context, keep []string, trusted guard.Cluster) (plan Repair, err error) {
	census, err := n.CensusWithFile(ctx)
	if err != nil {
		return plan, err
	}
	clusters := guard.ClustersIn(census.Answers)
	if plan.True, plan.Why, err = census.Choose(keep, trusted); err != nil {
		return plan, err
	}
	plan.Overrides = census.Witnessed != "" && census.Witnessed != plan.True.ID() && plan.True.IsAmong(keep)
	plan.Strays = slices.DeleteFunc(clusters, func(c guard.Cluster) bool { return c.ID() == plan.True.ID() })
	isCutOff := slices.ContainsFunc(census.Answers, func(a guard.Answer) bool { return a.Address == n.Address && a.Standing == guard.Member && !a.Connected })
	plan.Rejoins = census.SeatsOf != "" && census.SeatsOf != plan.True.ID() || isCutOff && n.Server().IsAlive() && plan.True.HasQuorum()
	switch {
	case (plan.Rejoins || len(plan.Strays) > 0) && !plan.True.HasQuorum():
		return plan, fmt.Errorf("the true cluster %v has no quorum, so nothing can join it; start its members, or first run on %v: ovndb-ocf raft recover --db %s",
			plan.True, plan.True[0].Address, n.DB.Short())
	case !plan.Rejoins:
		return plan, nil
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

func connected(cluster guard.Cluster) netip.Addr {
	return cluster[slices.IndexFunc(cluster, func(a guard.Answer) bool { return a.Connected })].Address
}

// Rejoin sets this node's file aside, and joins a cluster.
func (n Node) Rejoin(ctx context.Context, cluster guard.Cluster) (Mended, error) {
	mended, err := n.replace(ctx, func() error { return n.stageJoin(ctx, cluster) })
	if err == nil {
		n.Log.Record(events.Override, cluster, "%v: an operator had this node join cluster %v; its old file is %s", n.DB, cluster, mended.Aside)
	}
	return mended, err
}
