package brake

import (
	"maps"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
)

// harmMemory is the longest pause between two transactions whose harm adds up.
const harmMemory = 2 * time.Minute

// tally sums the harm of some transactions to ports that are bound.
type tally struct {
	first *loss.Transaction
	// from is where SB's log stood before the first.
	from mark
	// bound is how many bound ports the cloud had then.
	bound int

	last    time.Time
	anchors []string
	ports   map[string]bool
	steps   []step
}

func newTally(first *loss.Transaction, from mark, bound int) tally {
	return tally{first: first, from: from, bound: bound, ports: map[string]bool{}}
}

func (t *tally) isAlive() bool {
	return t.first != nil && !t.first.HasEnded() && time.Since(t.last) < harmMemory
}

func (t *tally) add(transaction *loss.Transaction, changes []ovsdb.Difference, bound []string) {
	t.last, t.anchors = time.Now(), append(t.anchors, transaction.Anchor().String())
	for _, port := range bound {
		t.ports[port] = true
	}
	t.steps = append(t.steps, stepOf(transaction, changes))
}

// isMostOf reports whether the ports are most of a cloud's bound ones, and new ones have not taken their place.
// A port that is deleted by itself stays bound if its hypervisor is slow or dead, so fewer prove nothing.
func (t *tally) isMostOf(bound int, b *bindings) bool {
	return 2*len(t.ports) > bound && 2*b.countWithout(t.ports) < t.bound
}

func (t *tally) evidence(first string, work ordinary) evidence {
	e := evidence{First: first, From: t.from, Ports: slices.Collect(maps.Keys(t.ports)), Steps: t.steps, Gone: words{}, Touched: words{}}
	taken := wordsOfSteps(t.steps)
	for word, use := range work.uses {
		switch {
		case taken[word]:
		case use.isGone:
			e.Gone[word] = true
		default:
			e.Touched[word] = true
		}
	}
	e.Ports = slices.DeleteFunc(e.Ports, func(port string) bool { return e.Gone[port] })
	return e
}

// northdsLag is how long before a loss a write may have been made, and still be answered together with it.
const northdsLag = time.Minute

// ordinary is the recent work in NB that the brake leaves alone.
type ordinary struct {
	uses   map[string]use
	pruned time.Time
}

type use struct {
	at     time.Time
	isGone bool
}

// add forgets old work, unless a tally may need it.
func (o *ordinary) add(changes []ovsdb.Difference, keepsAll bool) {
	now := time.Now()
	if o.uses == nil {
		o.uses = map[string]use{}
	}
	if !keepsAll && now.Sub(o.pruned) > northdsLag {
		maps.DeleteFunc(o.uses, func(_ string, u use) bool { return now.Sub(u.at) > northdsLag })
		o.pruned = now
	}
	for _, d := range changes {
		isUsers := func(column string) bool { return !ovn.IsNorthdsColumn(d.Table, column, d.A) }
		if !ovn.IsUsersTable(d.Table) || d.InA && d.InB && !slices.ContainsFunc(d.Columns, isUsers) {
			continue
		}
		for _, word := range wordsOfChange(d) {
			o.uses[word] = use{now, !d.InB}
		}
	}
}

// forget is for an undo, which only puts back what SB has kept. Its rows are no tenant's new work.
func (o *ordinary) forget(changes []ovsdb.Difference) {
	for _, d := range changes {
		for _, word := range wordsOfChange(d) {
			if o.uses[word].isGone {
				delete(o.uses, word)
			}
		}
	}
}

func wordsOfChange(d ovsdb.Difference) []string {
	row := d.B
	if !d.InB {
		row = d.A
	}
	found := append(ovn.Addresses(row), hintOf(d.ID), row.Get("name").Text())
	return slices.DeleteFunc(found, func(word string) bool { return word == "" })
}
