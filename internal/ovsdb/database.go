package ovsdb

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/maphash"
	"iter"
	"maps"
	"slices"
	"strings"
)

// Database is a database's contents in memory. It has every row, but only the
// columns that Options.Keep asked for, and those that references and indexes
// need.
type Database struct {
	Schema *Schema
	tables map[string]*Table
}

// Table is a table's rows.
type Table struct {
	Name   string
	schema *TableSchema
	fields map[string]*field
	// start stands before the first column of a row.
	start field
	rows  map[UUID]Row
	refs  map[UUID]int // strong references to each row that has any
}

// field is a column as one replay sees it.
type field struct {
	*Column
	rank int // among the table's columns, by name
	kept bool
	// follower is the column that came next in the last row. Rows mostly list theirs in one order.
	follower           *field
	keyRefs, valueRefs *Table // the targets of strong references
}

// Row holds the columns that differ from their defaults, sorted by name.
type Row []cell

type cell struct {
	field *field
	value Datum
}

// NewDatabase returns an empty database that keeps every column.
func NewDatabase(schema *Schema) *Database { return newDatabase(schema, KeepAll) }

func newDatabase(schema *Schema, keep func(table, column string) bool) *Database {
	db := &Database{Schema: schema, tables: map[string]*Table{}}
	for name, table := range schema.Tables {
		db.tables[name] = &Table{Name: name, schema: table, fields: map[string]*field{}, rows: map[UUID]Row{}, refs: map[UUID]int{}}
	}
	for _, table := range db.tables {
		indexed := slices.Concat(table.schema.Indexes...)
		for rank, name := range sortedKeys(table.schema.Columns) {
			column := table.schema.Columns[name]
			f := &field{Column: column, rank: rank}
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
		return len(t.rows)
	}
	return 0
}

// Counts returns the number of rows in each table.
func (db *Database) Counts() map[string]int {
	counts := map[string]int{}
	for name, table := range db.tables {
		counts[name] = len(table.rows)
	}
	return counts
}

// IsEmpty reports whether no table has a row.
func (db *Database) IsEmpty() bool {
	for _, table := range db.tables {
		if len(table.rows) > 0 {
			return false
		}
	}
	return true
}

// Rows yields a table's rows in no particular order.
func (db *Database) Rows(table string) iter.Seq2[UUID, Row] {
	if t := db.tables[table]; t != nil {
		return maps.All(t.rows)
	}
	return func(func(UUID, Row) bool) {}
}

// Get returns a column's value, which is empty if the column has its default.
func (r Row) Get(column string) Datum {
	if i, found := r.find(column); found {
		return r[i].value
	}
	return ""
}

func (r Row) find(column string) (int, bool) {
	return slices.BinarySearchFunc(r, column, func(c cell, name string) int { return strings.Compare(c.field.Name, name) })
}

// place is find for a field of the row's own table, and compares no text.
func (r Row) place(f *field) (i int, found bool) {
	for i < len(r) && r[i].field.rank < f.rank {
		i++
	}
	return i, i < len(r) && r[i].field == f
}

// value is Get with the default spelled out.
func (r Row) value(column *Column) Datum {
	if i, found := r.find(column.Name); found {
		return r[i].value
	}
	return column.Type.zero
}

func (r Row) with(f *field, value Datum) Row {
	i, found := r.place(f)
	switch isDefault := value == f.Type.zero; {
	case found && isDefault:
		return slices.Delete(r, i, i+1)
	case found:
		r[i].value = value
	case !isDefault:
		return slices.Insert(r, i, cell{f, value})
	}
	return r
}

// Digest sums the kept columns of the chosen tables. It does not depend on the
// order of writes, on compaction, or on columns that a schema adds.
func (db *Database) Digest(include func(table string) bool) string {
	var sum [12]byte
	var text []byte
	for name, table := range db.tables {
		if !include(name) {
			continue
		}
		for id, row := range table.rows {
			text = append(append(text[:0], name...), id[:]...)
			for _, c := range row {
				text = append(append(append(append(text, 0), c.field.Name...), 0), c.value...)
			}
			hash := sha256.Sum256(text)
			for i := range sum {
				sum[i] ^= hash[i]
			}
		}
	}
	return hex.EncodeToString(sum[:])
}

// dropDanglingWeakRefs does what the server does in memory but, when the
// referring row changes in the same transaction, may leave out of the file.
func (db *Database) dropDanglingWeakRefs(table *Table) {
	dangles := func(atom string, base *Base) bool { return base.Weak && !db.has(base.RefTable, atom) }
	for _, f := range table.fields {
		if !f.kept || !f.Type.Key.Weak && !f.Type.Value.Weak {
			continue
		}
		for id, row := range table.rows {
			var gone []string
			for line := range strings.Lines(string(row.Get(f.Name))) {
				if key, value, _ := strings.Cut(line[:len(line)-1], "\t"); dangles(key, &f.Type.Key) || dangles(value, &f.Type.Value) {
					gone = append(gone, line)
				}
			}
			if value := row.Get(f.Name); len(gone) > 0 && value.Len()-len(gone) >= f.Type.Min {
				table.rows[id] = row.with(f, value.withDiff(Datum(strings.Join(gone, "")), func(Datum, int) {}))
			}
		}
	}
}

// has reports whether a table has the row that an atom names.
func (db *Database) has(table, atom string) (exists bool) {
	if t := db.tables[table]; t != nil {
		id, _ := parseUUID(atom) // atoms are canonical
		_, exists = t.rows[id]
	}
	return exists
}

// checkIndexes finds two rows that one of a schema's indexes cannot tell apart.
func (t *Table) checkIndexes(schema *TableSchema) error {
	// Rows seldom clash, so their keys are summed in one pass, and only compared if two sums are equal.
	seed, sums := maphash.MakeSeed(), make([][]uint64, len(schema.Indexes))
	var key []byte
	if len(sums) > 0 {
		for _, row := range t.rows {
			for i, index := range schema.Indexes {
				key = row.appendKey(key[:0], index, schema)
				sums[i] = append(sums[i], maphash.Bytes(seed, key))
			}
		}
	}
	for i, index := range schema.Indexes {
		if slices.Sort(sums[i]); len(slices.Compact(sums[i])) == len(t.rows) {
			continue
		}
		seen := make(map[string]struct{}, len(t.rows))
		for _, row := range t.rows {
			key = row.appendKey(key[:0], index, schema)
			if _, taken := seen[string(key)]; taken {
				return fmt.Errorf("two %s rows have the same %s", t.Name, strings.Join(index, " and "))
			}
			seen[string(key)] = struct{}{}
		}
	}
	return nil
}

func (r Row) appendKey(key []byte, index []string, schema *TableSchema) []byte {
	for _, name := range index {
		key = append(append(key, r.value(schema.Columns[name])...), 0)
	}
	return key
}

func (t *Table) sortedIDs() []UUID {
	return slices.SortedFunc(maps.Keys(t.rows), func(a, b UUID) int { return bytes.Compare(a[:], b[:]) })
}
