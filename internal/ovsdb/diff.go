package ovsdb

import (
	"cmp"
	"slices"
	"strings"
)

// Difference is a row that two databases do not share.
type Difference struct {
	Table string
	ID    UUID
	// A and B are the row on either side, where InA and InB say that it exists.
	A, B     Row
	InA, InB bool
	// Columns are those that differ, if both sides have the row.
	Columns []string
}

// Diff compares two databases that were read with KeepAll, whatever their
// schemas. It leaves out ephemeral columns, which never reach a standalone file.
func Diff(a, b *Database) (differences []Difference) {
	for name, table := range a.tables {
		other := cmp.Or(b.tables[name], new(Table))
		for id, row := range table.rows.all {
			twin, shared := other.rows.get(id)
			if !shared {
				differences = append(differences, Difference{Table: name, ID: id, A: row, InA: true})
			} else if columns := differingColumns(row, twin, table, other); len(columns) > 0 {
				differences = append(differences, Difference{name, id, row, twin, true, true, columns})
			}
		}
	}
	for name, table := range b.tables {
		other := cmp.Or(a.tables[name], new(Table))
		for id, row := range table.rows.all {
			if _, shared := other.rows.get(id); !shared {
				differences = append(differences, Difference{Table: name, ID: id, B: row, InB: true})
			}
		}
	}
	return SortDifferences(differences)
}

// DifferenceOf describes two states of one row in one log.
func DifferenceOf(table string, id UUID, a Row, inA bool, b Row, inB bool) Difference {
	d := Difference{table, id, a, b, inA, inB, nil}
	if inA && inB {
		for _, c := range slices.Concat(a, b) {
			if name := c.field.Name; !c.field.Ephemeral && a.Get(name) != b.Get(name) && !slices.Contains(d.Columns, name) {
				d.Columns = append(d.Columns, name)
			}
		}
		slices.Sort(d.Columns)
	}
	return d
}

// Reversed returns the difference with its sides swapped.
func (d Difference) Reversed() Difference {
	d.A, d.InA, d.B, d.InB = d.B, d.InB, d.A, d.InA
	return d
}

// AsBefore shows a visitor the rows as they were before the last transaction, which had some changes.
func (db *Database) AsBefore(changes []Difference, visit func()) {
	for _, d := range changes {
		db.show(d.Reversed())
	}
	visit()
	for _, d := range changes {
		db.show(d)
	}
}

// show turns side A into side B, and leaves the counts of references alone.
func (db *Database) show(d Difference) {
	switch table := db.tables[d.Table]; {
	case table == nil:
	case d.InB:
		table.rows.put(d.ID, d.B)
	case d.InA:
		table.rows.remove(table.rows.find(d.ID))
	}
}

// Net sums the changes of several transactions.
type Net map[UUID]Difference

// Add adds those of the next one.
func (n Net) Add(changes []Difference) {
	for _, d := range changes {
		if first, known := n[d.ID]; known {
			d.A, d.InA = first.A, first.InA
		}
		n[d.ID] = d
	}
}

// Differences compares each row before the first transaction and after the last.
func (n Net) Differences() (differences []Difference) {
	for id, d := range n {
		d = DifferenceOf(d.Table, id, d.A, d.InA, d.B, d.InB)
		if d.InA != d.InB || len(d.Columns) > 0 {
			differences = append(differences, d)
		}
	}
	return SortDifferences(differences)
}

// SortDifferences puts them in the order of their tables and UUIDs.
func SortDifferences(differences []Difference) []Difference {
	slices.SortFunc(differences, func(x, y Difference) int {
		return cmp.Or(strings.Compare(x.Table, y.Table), slices.Compare(x.ID[:], y.ID[:]))
	})
	return differences
}

func differingColumns(a, b Row, aTable, bTable *Table) (columns []string) {
	if slices.EqualFunc(a, b, func(x, y cell) bool { return x.value == y.value && x.field.Name == y.field.Name }) {
		return nil
	}
	compare := func(row, twin Row, twinTable *Table) {
		for _, c := range row {
			f := twinTable.fields[c.field.Name]
			if c.field.Ephemeral || f != nil && (f.Ephemeral || twin.Value(f.Column) == c.value) {
				continue
			}
			columns = append(columns, c.field.Name)
		}
	}
	compare(a, b, bTable)
	compare(b, a, aTable)
	slices.Sort(columns)
	return slices.Compact(columns)
}

// Undo returns the operations that turn side A of some differences into side B, in a server that has A
// under a schema. A row that comes back gets its old UUID, which needs OVS 2.13. Values that the schema has no column for are left out.
func Undo(schema *Schema, differences []Difference) (operations []Operation) {
	for _, d := range differences {
		table := schema.Tables[d.Table]
		if table == nil {
			continue
		}
		row := Columns{}
		for name, column := range table.Columns {
			if !d.InA && d.B.Get(name) != "" || slices.Contains(d.Columns, name) {
				row[name] = column.JSON(d.B.Value(column))
			}
		}
		switch id := d.ID.String(); {
		case !d.InB:
			operations = append(operations, Delete(d.Table, Is(id)))
		case !d.InA:
			operations = append(operations, InsertAs(d.Table, d.ID, mustEncode(row)))
		default:
			operations = append(operations, Update(d.Table, Is(id), row))
		}
	}
	return operations
}
