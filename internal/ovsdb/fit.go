package ovsdb

import (
	"errors"
	"fmt"
	"slices"
)

type rowRef struct {
	table *Table
	id    UUID
}

// Fits returns nil if converting the database to target would keep every row
// and value, and otherwise the first obstacle. The database must have been
// read with KeepAll.
func (db *Database) Fits(target *Schema) error {
	held := map[rowRef]bool{} // rows with a strong reference under target
	for _, name := range sortedKeys(db.tables) {
		table, schema := db.tables[name], target.Tables[name]
		if table.rows.len == 0 {
			continue
		}
		if schema == nil {
			return fmt.Errorf("table %s and its %d rows would be dropped", name, table.rows.len)
		}
		if err := errors.Join(table.checkMaxRows(schema), table.checkIndexes(schema)); err != nil {
			return err
		}
		for _, column := range sortedKeys(table.fields) {
			if err := db.columnFits(table, table.fields[column], schema.Columns[column], held); err != nil {
				return fmt.Errorf("%s.%s: %w", name, column, err)
			}
		}
	}
	for _, name := range sortedKeys(db.tables) {
		for id := range db.tables[name].rows.all {
			if !target.Tables[name].IsRoot && !held[rowRef{db.tables[name], id}] {
				return fmt.Errorf("%s rows that nothing refers to would be dropped", name)
			}
		}
	}
	return nil
}

func (db *Database) columnFits(table *Table, from *field, to *Column, held map[rowRef]bool) error {
	for _, row := range table.rows.all {
		if to == nil {
			if row.Get(from.Name) != "" {
				return errors.New("the column and its values would be dropped")
			}
			continue
		}
		// A column that was never set stays so, unless it must now have a value.
		value := row.Get(from.Name)
		if to.Type.Min > 0 {
			value = row.Value(from.Column)
		}
		if from.Type.Key.Kind != to.Type.Key.Kind || from.Type.Value.Kind != to.Type.Value.Kind {
			if value != "" {
				return errors.New("the column changes its type")
			}
		}
		if err := to.Type.allowsCount(value.Len()); err != nil {
			return err
		}
		for key, value := range value.pairs() {
			if err := errors.Join(db.atomFits(key, &to.Type.Key, held), db.atomFits(value, &to.Type.Value, held)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (db *Database) atomFits(atom string, to *Base, held map[rowRef]bool) error {
	if to.RefTable == "" {
		return to.allows([]byte(atom))
	}
	if !db.has(to.RefTable, atom) {
		return fmt.Errorf("%s is no row of %s", atom, to.RefTable)
	}
	id, _ := parseUUID(atom)
	if !to.Weak {
		held[rowRef{db.tables[to.RefTable], id}] = true
	}
	return nil
}

// TablesUnknownTo lists the tables that have rows and that schema lacks.
func (db *Database) TablesUnknownTo(schema *Schema) []string {
	return slices.DeleteFunc(sortedKeys(db.tables), func(name string) bool {
		return db.Count(name) == 0 || schema.Tables[name] != nil
	})
}

// ColumnsMissingFrom lists, as "Table.column", the columns that other lacks.
func (s *Schema) ColumnsMissingFrom(other *Schema) (missing []string) {
	for _, table := range sortedKeys(s.Tables) {
		for _, column := range sortedKeys(s.Tables[table].Columns) {
			if !other.HasColumn(table, column) {
				missing = append(missing, table+"."+column)
			}
		}
	}
	return missing
}

// SameRows returns nil if other has exactly this database's rows and values,
// whatever the two schemas are, and otherwise a difference. Both must have been
// read with KeepAll.
func (db *Database) SameRows(other *Database) error {
	for _, name := range slices.Concat(sortedKeys(db.tables), sortedKeys(other.tables)) {
		if have, got := db.Count(name), other.Count(name); have != got {
			return fmt.Errorf("%s has %d rows instead of %d", name, got, have)
		}
	}
	for name, table := range db.tables {
		for id, row := range table.rows.all {
			twin, exists := other.tables[name].rows.get(id)
			if !exists {
				return fmt.Errorf("%s row %s is missing", name, id)
			}
			if columns := differingColumns(row, twin, table, other.tables[name]); len(columns) > 0 {
				return fmt.Errorf("%s row %s differs in %s", name, id, columns[0])
			}
		}
	}
	return nil
}
