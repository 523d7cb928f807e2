package guard

import (
	"fmt"
	"net/netip"
	"slices"
)

// Repair is the guard's plan for one node of a split.
type Repair struct {
	// True is the cloud's cluster, and Why says how that is known.
	True   Cluster
	Why    string
	Strays []Cluster
	// Overrides says that the operator's choice is not the witness's.
	Overrides bool
	// Rejoins says that the node must leave what it has, and join True.
	Rejoins bool
}

// PlanRepair decides for the node at self, whose server runs or not. Keep holds
// the operator's choice, if any. For SB, trusted is the true NB of a split.
func (c Census) PlanRepair(self netip.Addr, runs bool, keep []string, trusted Cluster) (plan Repair, err error) {
	if plan.True, plan.Why, err = c.choose(keep, trusted); err != nil {
		return plan, err
	}
	id := plan.True.ID()
	plan.Overrides = c.Witnessed != "" && c.Witnessed != id && plan.True.isAmong(keep)
	plan.Strays = RivalsOf(id, c.Answers)
	isCutOff := slices.ContainsFunc(c.Answers, func(a Answer) bool { return a.Address == self && a.Standing == Member && !a.Connected })
	plan.Rejoins = c.SeatsOf != "" && c.SeatsOf != id || isCutOff && runs && plan.True.HasQuorum()
	if (plan.Rejoins || len(plan.Strays) > 0) && !plan.True.HasQuorum() {
		return plan, fmt.Errorf("the true cluster %v has no quorum, so nothing can join it; start its members, or first run on %v: ovndb-ocf raft recover --db %s",
			plan.True, plan.True[0].Address, c.DB)
	}
	return plan, nil
}
