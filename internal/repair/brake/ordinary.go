package brake

import (
	"maps"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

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
