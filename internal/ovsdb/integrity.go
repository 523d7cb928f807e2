package ovsdb

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
)

// dropDanglingWeakRefs does what the server does in memory but, when the
// referring row changes in the same transaction, may leave out of the file.
func (db *Database) dropDanglingWeakRefs(table *Table) (err error) {
	dangles := func(atom string, base *Base) bool { return base.Weak && !db.has(base.RefTable, atom) }
	for _, f := range table.fields {
		if !f.kept || !f.Type.Key.Weak && !f.Type.Value.Weak {
			continue
		}
		for id, row := range table.rows.all {
			var gone []string
			value := row.cell(f)
			for line := range strings.Lines(string(value)) {
				if key, value, _ := strings.Cut(line[:len(line)-1], "\t"); dangles(key, &f.Type.Key) || dangles(value, &f.Type.Value) {
					gone = append(gone, line)
				}
			}
			if len(gone) > 0 && value.Len()-len(gone) >= f.Type.Min {
				readErr := table.makeWhole(db.file, table.rows.find(id))
				err = cmp.Or(err, readErr)
				row, _ = table.rows.get(id)
				table.rows.put(id, slices.Clone(row).with(f, value.withDiff(Datum(strings.Join(gone, "")), func(Datum, int) {})))
			}
		}
	}
	return err
}

// has reports whether a table has the row that an atom names.
func (db *Database) has(table, atom string) (exists bool) {
	if t := db.tables[table]; t != nil {
		id, _ := parseUUID(atom) // atoms are canonical
		_, exists = t.rows.get(id)
	}
	return exists
}

// checkIndexes finds two rows that one of a schema's indexes cannot tell apart.
func (t *Table) checkIndexes(schema *TableSchema) error {
	// Rows seldom clash, so their keys are summed in one pass, and only compared if two sums are equal.
	seed, sums := maphash.MakeSeed(), make([][]uint64, len(schema.Indexes))
	var key []byte
	if len(sums) > 0 {
		for _, row := range t.rows.all {
			for i, index := range schema.Indexes {
				key = row.appendKey(key[:0], index, schema)
				sums[i] = append(sums[i], maphash.Bytes(seed, key))
			}
		}
	}
	for i, index := range schema.Indexes {
		slices.Sort(sums[i])
		if len(slices.Compact(sums[i])) == t.rows.len {
			continue
		}
		seen := make(map[string]struct{}, t.rows.len)
		for _, row := range t.rows.all {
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
	if schema.MaxRows > 0 && t.rows.len > schema.MaxRows {
		return fmt.Errorf("%s has %d rows, but at most %d are allowed", t.Name, t.rows.len, schema.MaxRows)
	}
	return nil
}
