package undo

import (
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// findReplaced finds the switches, routers and groups that a client has made anew under their old names.
// Neutron does that to some within five minutes of a wipe, and leaves them all but empty.
func (p planner) findReplaced() {
	type key struct {
		table string
		name  ovsdb.Datum
	}
	newer := map[key]ovsdb.UUID{}
	for table, schema := range p.now.Schema.Tables {
		for id, row := range p.now.Rows(table) {
			if name := row.Get("name"); schema.IsRoot && name != "" && p.isNewer(id) {
				newer[key{table, name}] = id
			}
		}
	}
	for id, row := range p.back {
		if by, found := newer[key{row.table, row.image().Get("name")}]; found {
			p.replace(id, by)
		}
	}
}

// replace lets a live row hold what a deleted one held, apart from what it has been given anew.
func (p planner) replace(id, by ovsdb.UUID) {
	row := p.back[id]
	delete(p.back, id)
	p.replaced[id] = by
	type key struct{ column, identity string }
	held := map[key]ovsdb.UUID{}
	present, _ := p.now.Row(row.table, by)
	for column, value := range present.All() {
		for to := range column.References(value) {
			if !p.isRoot(to.Table) && !to.Weak && p.isNewer(to.ID) {
				held[key{column.Name, p.identity(to.Table, p.newerRow(to.ID))}] = to.ID
			}
		}
	}
	for column, to := range row.references(p.now.Schema) {
		if old := p.back[to.ID]; old != nil && len(held) > 0 {
			if namesake, found := held[key{column.Name, p.identity(to.Table, old.image())}]; found {
				p.replace(to.ID, namesake)
			}
		}
	}
}

// identity tells apart the rows in one set: by their name, or for such as NAT rules and routes, by what they do.
func (p planner) identity(table string, row ovsdb.Row) string {
	schema := p.now.Schema.Tables[table]
	if len(schema.Indexes) > 0 {
		return row.Key(schema.Indexes[0], schema)
	}
	var columns []string
	for name, column := range schema.Columns {
		if !column.HasReferences() && name != "external_ids" && name != "options" {
			columns = append(columns, name)
		}
	}
	slices.Sort(columns)
	return row.Key(columns, schema)
}

func (p planner) newerRow(id ovsdb.UUID) ovsdb.Row {
	if row, isLater := p.later[id]; isLater {
		return row
	}
	return p.rows[id].last
}

// standIn returns the row that has replaced a deleted one, or else that one.
func (p planner) standIn(id ovsdb.UUID) ovsdb.UUID {
	if by, isReplaced := p.replaced[id]; isReplaced {
		return by
	}
	return id
}
