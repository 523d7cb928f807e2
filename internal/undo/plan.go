package undo

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Row is one row of a plan.
type Row struct {
	Table string `json:"table"`
	UUID  string `json:"uuid"`
	Name  string `json:"name"`
	// Why says what keeps it from coming back.
	Why string `json:"why,omitzero"`
}

// Table is what a plan does in one table.
type Table struct {
	Table     string `json:"table"`
	ComesBack int    `json:"comes_back"`
	Cannot    int    `json:"cannot"`
	// Stays counts the rows that are there now, and Newer those of them that were created since the window began.
	Stays int `json:"stays"`
	Newer int `json:"newer"`
}

// Plan is one transaction that undoes some deletions.
type Plan struct {
	Tables    []Table `json:"tables"`
	Conflicts []Row   `json:"conflicts"`
	// Replaced has the rows that a client has made anew. Those stay, and get what the deleted ones held.
	Replaced []Row `json:"replaced"`
	// Rows counts those that come back, and Links the places in other rows' sets that they get back.
	Rows  int `json:"rows"`
	Links int `json:"links"`

	// operations makes them anew each time, since they take more memory than the rows do.
	operations iter.Seq[ovsdb.Operation]
}

type planner struct {
	*Deletions
	now *ovsdb.Database
	// back has the rows that come back, as far as is known, and conflicts the reason for each that does not.
	back      map[ovsdb.UUID]*past
	conflicts map[ovsdb.UUID]string
	// replaced has, for a deleted row, the newer one that stays in its place.
	replaced map[ovsdb.UUID]ovsdb.UUID
}

// Plan changes nothing. Now has the live rows, with their names and references.
func (d *Deletions) Plan(now *ovsdb.Database, only dbfile.Selection) Plan {
	p := planner{d, now, map[ovsdb.UUID]*past{}, map[ovsdb.UUID]string{}, map[ovsdb.UUID]ovsdb.UUID{}}
	for id, row := range d.rows {
		if row.deletion > 0 && !p.isLive(row.table, id) {
			p.back[id] = row
		}
	}
	if len(only) > 0 {
		p.narrow(only)
	}
	p.findReplaced()
	p.refuseMisfits()
	for p.refuseOrphans() {
	}
	return p.plan()
}

func (p planner) isLive(table string, id ovsdb.UUID) bool {
	_, exists := p.now.Row(table, id)
	return exists
}

func (p planner) isRoot(table string) bool {
	return p.now.Schema.Tables[table] != nil && p.now.Schema.Tables[table].IsRoot
}

// narrow leaves the chosen rows with all that they hold or use, and what holds them: a port needs its switch, and its groups with their ACLs.
func (p planner) narrow(only dbfile.Selection) {
	chosen := map[ovsdb.UUID]*past{}
	var choose func(id ovsdb.UUID, isParent bool)
	whole := map[ovsdb.UUID]bool{}
	choose = func(id ovsdb.UUID, isParent bool) {
		row := p.back[id]
		if row == nil || whole[id] || isParent && chosen[id] != nil {
			return
		}
		chosen[id], whole[id] = row, !isParent
		for column, to := range row.references(p.now.Schema) {
			if p.isRoot(to.Table) || !to.Weak && (!isParent || column.Name != "ports") {
				choose(to.ID, false)
			}
		}
	}
	for id, row := range p.back {
		if only.Has(row.table, id, row.first) || only.Has(row.table, id, row.last) {
			choose(id, false)
		}
	}
	for before := 0; before < len(chosen); {
		before = len(chosen)
		for id, row := range p.back {
			for _, to := range row.references(p.now.Schema) {
				if chosen[to.ID] != nil && !p.isRoot(to.Table) {
					choose(id, true)
				}
			}
		}
	}
	maps.DeleteFunc(p.back, func(id ovsdb.UUID, _ *past) bool { return chosen[id] == nil })
}

func (p planner) refuse(id ovsdb.UUID, format string, args ...any) {
	delete(p.back, id)
	p.conflicts[id] = fmt.Sprintf(format, args...)
}

// indexesOf adds the name to those of a table such as Logical_Switch, where clients take it to be unique and the schema does not.
func indexesOf(table *ovsdb.TableSchema) (indexes [][]string, isNameOwn bool) {
	if isNameOwn = table.IsRoot && len(table.Indexes) == 0 && table.Columns["name"] != nil; isNameOwn {
		return [][]string{{"name"}}, true
	}
	return table.Indexes, false
}

// refuseMisfits finds the rows that the schema has no place for, and those whose name is taken. Of two with one name, the later comes back.
func (p planner) refuseMisfits() {
	type key struct {
		table string
		index int
		value string
	}
	taken := map[key]ovsdb.UUID{}
	for name, table := range p.now.Schema.Tables {
		indexes, _ := indexesOf(table)
		for id, row := range p.now.Rows(name) {
			for i, index := range indexes {
				if k := (key{name, i, row.Key(index, table)}); !p.isNewer(taken[k]) {
					taken[k] = id
				}
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(p.back), func(a, b ovsdb.UUID) int { return p.back[b].deletion - p.back[a].deletion }) {
		row := p.back[id]
		table := p.now.Schema.Tables[row.table]
		if misfit := misfitOf(row, table); misfit != "" {
			p.refuse(id, "the schema no longer has %s", misfit)
			continue
		}
		indexes, isNameOwn := indexesOf(table)
		for i, index := range indexes {
			k := key{row.table, i, row.image().Key(index, table)}
			if other, isTaken := taken[k]; !isTaken {
				taken[k] = id
			} else if !isNameOwn || row.image().Get("name") != "" && p.isNewer(other) && (p.back[other] == nil || p.back[other].deletion != row.deletion) {
				p.refuse(id, "its %s is taken, by %.8s", strings.Join(index, " and "), other)
			}
		}
	}
}

func (p planner) isNewer(id ovsdb.UUID) bool {
	_, isLater := p.later[id]
	return isLater || p.rows[id] != nil && p.rows[id].isNew
}

func misfitOf(row *past, table *ovsdb.TableSchema) string {
	if table == nil {
		return "its table"
	}
	for column := range row.image().All() {
		if table.Columns[column.Name] == nil {
			return "its column " + column.Name
		}
	}
	return ""
}

// refuseOrphans finds the rows that nothing would hold, which the server would drop at once, and those that
// lack a row which they need. It reports whether there was any.
func (p planner) refuseOrphans() (found bool) {
	held := make(map[ovsdb.UUID]bool, len(p.back))
	for id, row := range p.rows {
		for column, value := range p.referencesOf(id, row) {
			for to := range column.References(value) {
				held[to.ID] = held[to.ID] || !to.Weak
			}
			if p.back[id] != nil && value.Len() < column.Type.Min {
				p.refuse(id, "the row in its column %s is gone", column.Name)
				found = true
			}
		}
	}
	for id, row := range p.back {
		if !held[id] && !p.isRoot(row.table) {
			p.refuse(id, "the row that held it is gone, or holds another")
			found = true
		}
	}
	return found
}

// referencesOf returns the whole columns of references of a row that comes back, and for a live row what it gains.
func (p planner) referencesOf(id ovsdb.UUID, row *past) map[*ovsdb.Column]ovsdb.Datum {
	present, isLive := p.now.Row(row.table, p.standIn(id))
	if !isLive && p.back[id] == nil {
		return nil
	}
	var parts map[*ovsdb.Column][]ovsdb.Datum
	add := func(column *ovsdb.Column, element ovsdb.Datum) {
		if parts == nil {
			parts = map[*ovsdb.Column][]ovsdb.Datum{}
		}
		parts[column] = append(parts[column], element)
	}
	for _, image := range []ovsdb.Row{row.image(), row.last} {
		for old, value := range image.All() {
			if column := p.now.Schema.Tables[row.table].Columns[old.Name]; !isLive && column != nil && column.HasReferences() {
				add(column, "")
				for to := range column.References(value) {
					if p.back[to.ID] != nil || p.isLive(to.Table, to.ID) {
						add(column, to.Element)
					}
				}
			}
		}
	}
	for column, to := range row.references(p.now.Schema) {
		if p.back[to.ID] != nil {
			add(column, to.Element)
		} else if by, isReplaced := p.replaced[to.ID]; isReplaced && !isLive && (to.Weak || p.isRoot(to.Table)) {
			add(column, to.ElementFor(by))
		}
	}
	if parts == nil {
		return nil
	}
	values := map[*ovsdb.Column]ovsdb.Datum{}
	for column, elements := range parts {
		have := present.Get(column.Name)
		if value := ovsdb.Union(append([]ovsdb.Datum{have}, elements...)...); value.Len() <= column.Type.Max {
			values[column] = value.Without(have)
		} else if !isLive {
			values[column] = cmp.Or(elements...)
		}
	}
	return values
}
