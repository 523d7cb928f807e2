package raft

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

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

// PlanRepair changes nothing. Keep is the start of a cluster's ID, if an
// operator has chosen. Trusted is the true NB of a split, for SB.
func (n *Node) PlanRepair(ctx context.Context, keep []string, trusted guard.Cluster) (plan Repair, err error) {
	census, err := n.CensusWithFile(ctx)
	if err != nil {
		return plan, err
	}
	clusters := guard.ClustersIn(census.Answers)
	if plan.True, plan.Why, err = choose(clusters, census.Witnessed, keep, trusted); err != nil {
		return plan, err
	}
	plan.Overrides = len(keep) > 0 && census.Witnessed != "" && census.Witnessed != plan.True.ID() && isKept(plan.True, keep)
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

func isKept(cluster guard.Cluster, keep []string) bool {
	return slices.ContainsFunc(keep, func(start string) bool { return strings.HasPrefix(string(cluster.ID()), start) })
}

func choose(clusters []guard.Cluster, witnessed guard.ClusterID, keep []string, trusted guard.Cluster) (guard.Cluster, string, error) {
	if len(clusters) == 0 {
		return nil, "", errors.New("no member answers; see: ovndb-ocf raft status")
	}
	for _, cluster := range clusters {
		if isKept(cluster, keep) {
			return cluster, "an operator chose it", nil
		}
	}
	if len(keep) > 0 && len(clusters) > 1 {
		return nil, "", fmt.Errorf("--keep names neither %v nor %v", clusters[0], clusters[1])
	}
	// northd fills a stray SB as readily as the true one.
	beside := slices.DeleteFunc(slices.Clone(clusters), func(c guard.Cluster) bool {
		return !slices.ContainsFunc(trusted, func(a guard.Answer) bool { return c.Has(a.Address) })
	})
	if len(beside) == 1 && witnessed == "" {
		return beside[0], "it runs where the true NB does", nil
	}
	if cluster, why := guard.TrueCluster(clusters, witnessed); cluster != nil {
		return cluster, why, nil
	}
	return nil, "", fmt.Errorf("the data does not tell whether %v or %v is the cloud's; compare them with ovndb-ocf diff, and name one with --keep", clusters[0], clusters[1])
}

// Rejoin sets this node's file aside, and joins a cluster.
func (n Node) Rejoin(ctx context.Context, cluster guard.Cluster) (Mended, error) {
	mended, err := n.replace(ctx, func() error { return n.stageJoin(ctx, cluster) })
	if err == nil {
		n.Log.Record(events.Override, cluster, "%v: an operator had this node join cluster %v; its old file is %s", n.DB, cluster, mended.Aside)
	}
	return mended, err
}
