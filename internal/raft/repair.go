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
	guard.Repair
	// OnlyHere holds, as the A side, the rows of a node that rejoins which the
	// true cluster lacks or has otherwise.
	OnlyHere []ovsdb.Difference
}

// PlanRepair changes nothing. See guard.Census.PlanRepair for keep and trusted.
func (n *Node) PlanRepair(ctx context.Context, keep []string, trusted guard.Cluster) (plan Repair, err error) {
	census, err := n.CensusWithFile(ctx)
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
