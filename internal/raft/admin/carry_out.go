package admin

import (
	"context"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

// Progress tells an operator's command how its plans go, one database after another.
type Progress struct {
	// Begin is called before a database's turn, and what it returns after that turn, even one that fails.
	Begin func(ovn.DB) (end func())
	// Replaced is called for each database whose file has been replaced.
	Replaced func(ovn.DB, Replaced)
}

// CarryOutRecoveries creates each cluster anew that has no quorum, and stops at the first failure.
// With overridesTimer, a node's configured election timer takes the place of the old cluster's.
func CarryOutRecoveries(ctx context.Context, plans []Recovery, overridesTimer bool, progress Progress) error {
	for _, plan := range plans {
		if plan.HasQuorum {
			continue
		}
		var timer uint64
		if overridesTimer {
			timer = plan.Node.ElectionTimer
		}
		end := progress.Begin(plan.Node.DB)
		replaced, err := plan.Recreate(ctx, timer)
		end()
		if err != nil {
			return fmt.Errorf("%v: %w", plan.Node.DB, err)
		}
		progress.Replaced(plan.Node.DB, replaced)
	}
	return nil
}

// CarryOutRepairs carries out each plan, and stops at the first failure.
func CarryOutRepairs(ctx context.Context, plans []Repair, progress Progress) error {
	for _, plan := range plans {
		end := progress.Begin(plan.Node.DB)
		replaced, err := plan.CarryOut(ctx)
		end()
		if err != nil {
			return fmt.Errorf("%v: %w", plan.Node.DB, err)
		}
		if plan.Rejoins {
			progress.Replaced(plan.Node.DB, replaced)
		}
	}
	return nil
}

// CarryOutRemovals drops each member and shows that, and stops at the first failure.
func CarryOutRemovals(ctx context.Context, plans []Removal, show func(Removal)) error {
	for _, plan := range plans {
		if err := remove(ctx, plan.Node, plan.Member); err != nil {
			return fmt.Errorf("%v: %w", plan.Node.DB, err)
		}
		show(plan)
	}
	return nil
}

// CarryOutLeaving takes this node out of each cluster and shows that, and stops at the first failure.
func CarryOutLeaving(ctx context.Context, plans []Removal, show func(Removal)) error {
	for _, plan := range plans {
		if err := leave(ctx, plan.Node); err != nil {
			return fmt.Errorf("%v: %w", plan.Node.DB, err)
		}
		show(plan)
	}
	return nil
}
