// Package cure finds the commands that end each difference between NB and Neutron. It runs none of them.
package cure

import (
	"context"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// Cure ends some differences.
type Cure struct {
	// Advice is one or two sentences on what the commands do.
	Advice string
	// Where completes "On". Commands are lines for a shell, which hold no text from a tenant or a client of NB.
	Where    string
	Commands []string

	Differences []neutron.Difference
}

// Find puts each difference of a live NB into one cure, and sorts those in the order in which to run them.
// It reads NB's journal only if that may help. If that fails, it returns the error beside the cures that need no journal.
func Find(ctx context.Context, c neutron.Comparison, journal history.Opener) (cures []Cure, err error) {
	if c.Suspicion != "" && c.Inventory.IsBlank {
		return []Cure{{Advice: blankAdvice, Differences: c.Differences}}, nil
	}
	var found findings
	if c.Suspicion != "" || c.Count(neutron.Missing) > 0 {
		found, err = search(ctx, c, journal)
	}
	if found.callsForRestore(c) {
		return []Cure{found.restore(c)}, nil
	}
	rest := slices.DeleteFunc(slices.Clone(c.Differences), found.hasDeletion)
	surplus, rest := split(rest, func(d neutron.Difference) bool { return d.State == neutron.Surplus })
	// A surplus row may have the name or the address that another needs.
	cures = slices.Concat([]Cure{deleteRows(surplus, c.Suspicion != "")}, found.undos(), rewrites(rest))
	return slices.DeleteFunc(cures, func(cure Cure) bool { return len(cure.Differences) == 0 }), err
}

const blankAdvice = "Leave NB alone, and do not run neutron-ovn-db-sync-util, which would empty it. " +
	"Check that Neutron's configuration names the right database, or else restore that database."

func split(all []neutron.Difference, isFirst func(neutron.Difference) bool) (first, rest []neutron.Difference) {
	for _, d := range all {
		if isFirst(d) {
			first = append(first, d)
		} else {
			rest = append(rest, d)
		}
	}
	return first, rest
}
