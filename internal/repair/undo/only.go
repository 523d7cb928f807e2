package undo

import (
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
)

// Only leaves the chosen rows with all that they hold or use, and what holds them: a port needs its switch, and its groups with their ACLs.
func (w Work) Only(only dbfile.Selection) Work {
	if len(only) == 0 {
		return w
	}
	c := chooser{
		byRow:  map[ovsdb.UUID][]merge.Change{},
		isBack: map[ovsdb.UUID]bool{},
		chosen: map[ovsdb.UUID]bool{},
		whole:  map[ovsdb.UUID]bool{},
	}
	for _, change := range w.changes {
		c.byRow[change.ID] = append(c.byRow[change.ID], change)
		c.isBack[change.ID] = c.isBack[change.ID] || change.Kind == merge.Insert
	}
	c.schema = w.names.Schema
	w.chooseNamed(&c, only)
	for before := 0; before < len(c.chosen); {
		before = len(c.chosen)
		c.chooseHolders()
	}
	changes := w.changes
	w.changes = nil
	for _, change := range changes {
		switch {
		case c.whole[change.ID] || c.chosen[change.ID] && change.Kind == merge.Insert:
		case change.Kind == merge.Update:
			change = onlyReferences(change, func(id ovsdb.UUID) bool { return c.chosen[id] })
		default:
			continue
		}
		w.changes = append(w.changes, change)
	}
	return w
}

// chooseNamed also chooses the rows that stay, to which a change refers.
func (w Work) chooseNamed(c *chooser, only dbfile.Selection) {
	for _, change := range w.changes {
		row := change.Row
		for _, edit := range change.Edits {
			row = row.With(edit.Column, edit.To)
		}
		now, exists := w.names.Row(change.Table, change.ID)
		if only.Has(change.Table, change.ID, row) || exists && only.Has(change.Table, change.ID, now) {
			c.choose(change.ID, false)
		}
		for _, to := range change.References() {
			if port, exists := w.names.Row(to.Table, to.ID); exists && to.Table == portTable && only.Has(to.Table, to.ID, port) {
				c.choose(to.ID, false)
			}
		}
	}
}

const portTable, groupTable = "Logical_Switch_Port", "Port_Group"

type chooser struct {
	schema *ovsdb.Schema
	byRow  map[ovsdb.UUID][]merge.Change
	// isBack has the rows that come back. A chosen row is whole unless it is there only to hold another.
	isBack, chosen, whole map[ovsdb.UUID]bool
}

func (c *chooser) isRoot(table string) bool {
	return c.schema.Tables[table] != nil && c.schema.Tables[table].IsRoot
}

func (c *chooser) choose(id ovsdb.UUID, isHolder bool) {
	if c.whole[id] || isHolder && c.chosen[id] {
		return
	}
	c.chosen[id], c.whole[id] = true, !isHolder
	for _, change := range c.byRow[id] {
		for column, to := range change.References() {
			if c.isBack[to.ID] && (c.isRoot(to.Table) || !to.Weak && (!isHolder || column.Name != "ports")) {
				c.choose(to.ID, false)
			}
		}
	}
}

func (c *chooser) chooseHolders() {
	for id, changes := range c.byRow {
		for _, change := range changes {
			for _, to := range change.References() {
				if c.isBack[id] && c.chosen[to.ID] && !c.isRoot(to.Table) {
					c.choose(id, true)
				}
			}
		}
	}
}
