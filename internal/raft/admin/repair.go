package admin

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// Repair is the plan for one database of a split.
type Repair struct {
	raftguard.Repair
	Node raft.Node
	// OnlyHere holds, as the A side, the rows of a node that rejoins which the
	// true cluster lacks or has otherwise.
	OnlyHere []ovsdb.Difference
}

// PlanRepair changes nothing. Keep holds the operator's choice of cluster, if any. It returns the plans that it got to.
func PlanRepair(ctx context.Context, nodes []raft.Node, keep []string) (plans []Repair, err error) {
	// Where NB is split, its true cluster tells which SB is the true one.
	var trusted raftguard.Cluster
	for _, n := range nodes {
		plan, err := planRepair(ctx, &n, keep, trusted)
		if err != nil {
			return plans, fmt.Errorf("nothing was changed: %v: %w", n.DB, err)
		}
		plan.Node = n
		if n.DB.Side() == ovn.SB {
			trusted = nil
		} else if len(plan.Strays) > 0 {
			trusted = plan.True
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

// LeavesStrays reports whether a stray cluster has other nodes than this one.
func (p Repair) LeavesStrays() bool {
	return slices.ContainsFunc(p.Strays, func(stray raftguard.Cluster) bool { return len(stray) > 1 || !stray.Has(p.Node.Address) })
}

func planRepair(ctx context.Context, n *raft.Node, keep []string, trusted raftguard.Cluster) (plan Repair, err error) {
	states, err := PeerStatesWithFile(ctx, n)
	if err != nil {
		return plan, err
	}
	if raft.IsSmall(states) {
		n.CompareRows(ctx, states)
	}
	plan.Repair, err = states.PlanRepair(n.Address, n.Runs(), keep, trusted)
	if err == nil && plan.Overrides {
		err = mayRecord(ctx, *n)
	}
	if err != nil || !plan.Rejoins {
		return plan, err
	} else if err := CheckReach(ctx, *n); err != nil {
		return plan, err
	}
	own, err := n.Read(ctx, ovsdb.KeepAll)
	if err != nil || own == nil || own.Database == nil {
		return plan, err
	}
	theirs, err := n.Dump(ctx, connected(plan.True, n.Address))
	if err != nil {
		return plan, fmt.Errorf("read cluster %v: %w", plan.True.ID(), err)
	}
	differences := ovsdb.Diff(own.Database, theirs)
	plan.OnlyHere = slices.DeleteFunc(differences, func(d ovsdb.Difference) bool { return !d.InA || d.Table == n.DB.Global() })
	return plan, nil
}

// connected picks a member to read the cluster's rows from, other than this node.
func connected(cluster raftguard.Cluster, self netip.Addr) netip.Addr {
	return cluster[max(slices.IndexFunc(cluster, func(a raftguard.Answer) bool { return a.Connected && a.Address != self }), 0)].Address
}

// CarryOut corrects the witness, sets this node's file aside and joins the true cluster, as far as the plan says.
func (p Repair) CarryOut(ctx context.Context) (replaced Replaced, err error) {
	n := p.Node
	if p.Overrides {
		err = recordCluster(ctx, n, p.True.ID())
	}
	if err != nil || !p.Rejoins {
		return replaced, err
	}
	replaced, err = replace(ctx, n, func() error { return n.StageJoin(ctx, p.True) })
	if err == nil {
		const message = "%v: an operator had this node join cluster %v; its old file is %s"
		n.Log.Record(events.Override, p.True, message, n.DB, p.True, replaced.Aside)
	}
	replaced.Cluster = p.True.ID()
	return replaced, err
}

// HasWorkHere reports whether the plan changes this node's file or the witness.
func (p Repair) HasWorkHere() bool { return p.Rejoins || p.Overrides }
