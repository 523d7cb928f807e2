package undo

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/progress"
)

// neutronsPatience is how long an undo waits for Neutron's database, before it does without.
const neutronsPatience = 15 * time.Second

// Answer is what Neutron says of the rows of an undo.
type Answer struct {
	// Doubt says why its word counts for nothing. The other fields are then empty.
	Doubt string `json:"doubt,omitzero"`
	// Confirmed counts the rows that it still has, and Surplus those that come back although it lacks them.
	Confirmed int `json:"confirmed"`
	Surplus   int `json:"-"`
	// Contested counts the rows that lost writes would delete or spoil, although Neutron has them. Those writes were a fault.
	Contested int `json:"contested,omitzero"`
	// Projects has those of the confirmed rows.
	Projects map[string]bool `json:"-"`
	// LeftOut has the rows that it has deleted since, and Gone what they stood for.
	LeftOut []Row             `json:"left_out"`
	Gone    []neutron.Subject `json:"-"`

	inventory *neutron.Inventory
}

// ask also returns the work without what Neutron has deleted, if its word counts.
// It reads NB first. Neutron commits a revision before NB gets it, so in this order no row seems to be ahead.
func (u *Undo) ask(ctx context.Context) (Work, *Answer, error) {
	defer progress.Begin(ctx, "asking Neutron").End()
	nb, err := u.databases.DumpOf(ctx, ovn.NB, neutron.Keep)
	if err != nil {
		return Work{}, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, neutronsPatience)
	defer cancel()
	inventory, err := u.request.Neutron.Read(ctx)
	if err != nil {
		return u.work, &Answer{Doubt: err.Error()}, nil // an undo works without Neutron
	}
	if doubt := neutron.Compare(inventory, nb).SuspicionWith(u.work.returningTo(nb)); doubt != "" {
		return u.work, &Answer{Doubt: doubt}, nil
	}
	work, answer := u.work.asNeutronHasIt(inventory, u.request.WasSurplus)
	if answer.Doubt != "" {
		return u.work, &Answer{Doubt: answer.Doubt}, nil
	}
	return work, &answer, nil
}

// heeding applies the last answer to other work than the plan's.
func (u *Undo) heeding(work Work) Work {
	if u.Neutron == nil || u.Neutron.Doubt != "" {
		return work
	}
	work, _ = work.asNeutronHasIt(u.Neutron.inventory, u.request.WasSurplus)
	return work
}

// askAgain leaves out what Neutron has deleted while the operator read the plan.
func (u *Undo) askAgain(ctx context.Context) error {
	if u.Neutron == nil || u.Neutron.Doubt != "" {
		return nil
	}
	work, answer, err := u.ask(ctx)
	switch {
	case err != nil:
		return err
	case answer.Doubt != "" && u.request.Unattended != nil:
		return fmt.Errorf("nothing was changed: %s", answer.Doubt)
	case answer.Doubt != "" || slices.Equal(answer.LeftOut, u.Neutron.LeftOut):
		return nil
	}
	u.Neutron = answer
	u.Plan, err = u.plan(ctx, work)
	return err
}

// returningTo yields the rows that would come back into a state.
func (w Work) returningTo(nb *ovsdb.Database) iter.Seq2[string, ovsdb.Row] {
	return func(yield func(string, ovsdb.Row) bool) {
		for _, c := range w.changes {
			_, exists := nb.Row(c.Table, c.ID)
			if c.Kind == merge.Insert && !exists && !yield(c.Table, c.Row) {
				return
			}
		}
	}
}
