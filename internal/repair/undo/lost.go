package undo

import (
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
)

// WorkOfLost returns the writes that a failover has lost. If their fork was not found, what the lost copy merely
// lacks may be later work, so nothing is then taken away.
func WorkOfLost(writes []ovsdb.Difference, isForkKnown bool, schema *ovsdb.Schema) Work {
	w := Work{names: ovsdb.NewDatabase(schema), revisions: map[ovsdb.UUID]int{}}
	for _, d := range writes {
		c := merge.ChangeOf(d)
		if c.Kind == merge.Update && ovn.Revision(d.B) > ovn.Revision(d.A) {
			w.revisions[c.ID] = ovn.Revision(d.B)
		}
		takes := c.Kind == merge.Delete
		if !isForkKnown {
			c = c.Without(func(column *ovsdb.Column, _ ovsdb.Datum, isAdded bool) bool {
				takes = takes || !isAdded && !column.HasReferences() && !column.IsMap()
				return !isAdded && !column.IsMap()
			})
		}
		if takes && !isForkKnown {
			const cause = "the lost copy lacks it, or a part of it, but that may be later work, so it stays"
			w.refused = append(w.refused, rowOf(d.Table, d.ID, d.A, cause))
		}
		if isForkKnown || c.Kind != merge.Delete {
			w.changes = append(w.changes, c)
		}
	}
	return w
}
