package brake

import (
	"maps"
	"slices"
	"time"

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

	// last is when the latest came, and heard where SB's log stood then.
	last    time.Time
	heard   mark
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
