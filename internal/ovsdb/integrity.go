package ovsdb

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
)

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

func (t *Table) checkMaxRows(schema *TableSchema) error {
	if schema.MaxRows > 0 && len(t.rows) > schema.MaxRows {
		return fmt.Errorf("%s has %d rows, but at most %d are allowed", t.Name, len(t.rows), schema.MaxRows)
	}
	return nil
}
