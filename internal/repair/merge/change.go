// Package merge applies the change from one state to another to a live database, wherever that still has the first state's value.
// Scalars are compared whole, and sets and maps member by member. It does no I/O.
package merge

import (
	"cmp"
	"iter"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Kind is what a change does to its row.
type Kind int

// The kinds.
const (
	Update Kind = iota
	Insert
	Delete
)

// Change is what is to happen to one row.
type Change struct {
	Kind  Kind
	Table string
	ID    ovsdb.UUID
	// Row is whole for an insert and a deletion. For an update it has only the columns that name the row, as they were before.
	Row   ovsdb.Row
	Edits []Edit
}

// Edit is the change to one column. Of a set or a map it has only the members that differ, since some have thousands.
type Edit struct {
	Column   *ovsdb.Column
	From, To ovsdb.Datum
}

// namingColumns tell people which row is meant.
var namingColumns = []string{"name", "logical_port", "match", "external_ids", "external_ip", "logical_ip", "ip_prefix", "networks"}

// isWhole is true of scalars, and of the sets that clients always write whole: a member of each of two values would be wrong.
func isWhole(table string, column *ovsdb.Column) bool {
	isPort := table == "Logical_Switch_Port" || table == "Logical_Router_Port" || table == "Port_Binding"
	return column.Type.Max == 1 || isPort && !column.HasReferences() && !column.IsMap()
}

// ChangeOf returns the change from side A of a difference to side B.
func ChangeOf(d ovsdb.Difference) Change {
	switch {
	case !d.InA:
		return Change{Kind: Insert, Table: d.Table, ID: d.ID, Row: d.B}
	case !d.InB:
		return Change{Kind: Delete, Table: d.Table, ID: d.ID, Row: d.A}
	}
	c := Change{Table: d.Table, ID: d.ID, Row: d.A.Only(namingColumns)}
	for _, name := range d.Columns {
		column := cmp.Or(d.A.Column(name), d.B.Column(name))
		from, to := d.A.Value(column), d.B.Value(column)
		if !isWhole(d.Table, column) {
			from, to = from.Without(to), to.Without(from)
		}
		c.Edits = append(c.Edits, Edit{column, from, to})
	}
	return c
}

// Reversed returns the change that takes this one back.
func (c Change) Reversed() Change {
	switch c.Kind {
	case Insert:
		c.Kind = Delete
	case Delete:
		c.Kind = Insert
	case Update:
		c.Edits = slices.Clone(c.Edits)
		for i, edit := range c.Edits {
			c.Edits[i].From, c.Edits[i].To = edit.To, edit.From
		}
	}
	return c
}

// IsEmpty reports whether it changes nothing.
func (c Change) IsEmpty() bool { return c.Kind == Update && len(c.Edits) == 0 }

// Without returns the change without the members that a function chooses. A column that is compared whole has the one member "".
func (c Change) Without(isLeft func(column *ovsdb.Column, member ovsdb.Datum, isAdded bool) bool) Change {
	edits := c.Edits
	c.Edits = nil
	for _, edit := range edits {
		if isWhole(c.Table, edit.Column) {
			if !isLeft(edit.Column, "", true) {
				c.Edits = append(c.Edits, edit)
			}
			continue
		}
		edit.From = edit.From.Where(func(member ovsdb.Datum) bool { return !isLeft(edit.Column, member, false) })
		edit.To = edit.To.Where(func(member ovsdb.Datum) bool { return !isLeft(edit.Column, member, true) })
		if edit.From != "" || edit.To != "" {
			c.Edits = append(c.Edits, edit)
		}
	}
	return c
}

// References yields those that the change adds.
func (c Change) References() iter.Seq2[*ovsdb.Column, ovsdb.Reference] {
	return func(yield func(*ovsdb.Column, ovsdb.Reference) bool) {
		if c.Kind == Insert {
			c.Row.References()(yield)
			return
		}
		for _, edit := range c.Edits {
			for to := range edit.Column.References(edit.To) {
				if !yield(edit.Column, to) {
					return
				}
			}
		}
	}
}

// Needs chooses the columns of the live database that a merge of some changes reads, beside those of references and indexes.
func Needs(changes []Change) func(table, column string) bool {
	isChanged, isInserted := map[string]bool{}, map[string]bool{}
	for _, c := range changes {
		isInserted[c.Table] = isInserted[c.Table] || c.Kind == Insert
		isChanged[c.Table] = isChanged[c.Table] || c.Kind != Insert
	}
	return func(table, column string) bool {
		// Ports are many, and their keys are most of NB.
		if table == "Logical_Switch_Port" && !isChanged[table] {
			return column == "addresses" && isInserted[table]
		}
		return isChanged[table] || isInserted[table] || column == "name" || column == "networks"
	}
}
