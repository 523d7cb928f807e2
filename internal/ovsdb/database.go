package ovsdb

import (
	"hash/maphash"
	"io"
	"iter"
	"slices"
)

// Database is a database's contents in memory. It has every row, but only the
// columns that Options.Keep asked for, and those that references and indexes
// need.
type Database struct {
	Schema *Schema
	tables map[string]*Table
	// file has the values that are not in memory, if the database is read for an outline.
	file io.ReaderAt
}

// Table is a table's rows.
type Table struct {
	Name   string
	schema *TableSchema
	fields map[string]*field
	// start stands before the first column of a row.
	start field
	rows  rowSet
	// stored goes by the rows' slots.
	stored []stored
}

// field is a column as one replay sees it.
type field struct {
	*Column
	rank    int // among the table's columns, by name
	kept    bool
	nameSum uint64
	// followers are columns that have come next in a row. Rows mostly list theirs in one order, and leave some out.
	followers          []*field
	keyRefs, valueRefs *Table // the targets of strong references
}

// NewDatabase returns an empty database that keeps every column.
func NewDatabase(schema *Schema) *Database { return newDatabase(schema, KeepAll) }

func newDatabase(schema *Schema, keep func(table, column string) bool) *Database {
	db := &Database{Schema: schema, tables: map[string]*Table{}}
	for name, table := range schema.Tables {
		db.tables[name] = &Table{Name: name, schema: table, fields: map[string]*field{}}
	}
	for _, table := range db.tables {
		indexed := slices.Concat(table.schema.Indexes...)
		for rank, name := range sortedKeys(table.schema.Columns) {
			column := table.schema.Columns[name]
			f := &field{Column: column, rank: rank, nameSum: maphash.String(rowSeed, name) | 1}
			if column.Type.Key.isStrongRef() {
				f.keyRefs = db.tables[column.Type.Key.RefTable]
			}
			if column.Type.Value.isStrongRef() {
				f.valueRefs = db.tables[column.Type.Value.RefTable]
			}
			f.kept = f.hasRefs() || slices.Contains(indexed, name) || keep != nil && keep(table.Name, name)
			table.fields[name] = f
		}
	}
	return db
}

func (f *field) hasRefs() bool { return f.keyRefs != nil || f.valueRefs != nil }

// Count returns the number of rows in a table, and 0 for an unknown table.
func (db *Database) Count(table string) int {
	if t := db.tables[table]; t != nil {
		return t.rows.len
	}
	return 0
}

// Counts returns the number of rows in each table.
func (db *Database) Counts() map[string]int {
	counts := map[string]int{}
	for name, table := range db.tables {
		counts[name] = table.rows.len
	}
	return counts
}

// IsEmpty reports whether no table has a row.
func (db *Database) IsEmpty() bool {
	for _, table := range db.tables {
		if table.rows.len > 0 {
			return false
		}
	}
	return true
}

// Rows yields a table's rows in no particular order.
func (db *Database) Rows(table string) iter.Seq2[UUID, Row] {
	if t := db.tables[table]; t != nil {
		return t.rows.all
	}
	return func(func(UUID, Row) bool) {}
}

// Row returns one row, and whether it exists.
func (db *Database) Row(table string, id UUID) (Row, bool) {
	if t := db.tables[table]; t != nil {
		return t.rows.get(id)
	}
	return nil, false
}

// RowSums returns a sum of each row. It tells the same values from others within one process.
func (db *Database) RowSums(seed maphash.Seed) map[UUID]uint64 {
	sums := map[UUID]uint64{}
	var text []byte
	for _, table := range db.tables {
		for id, row := range table.rows.all {
			text = text[:0]
			for _, c := range row {
				text = append(append(append(text, c.field.Name...), 0), c.value...)
			}
			sums[id] = maphash.Bytes(seed, text)
		}
	}
	return sums
}
