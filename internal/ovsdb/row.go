package ovsdb

import (
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Row holds the columns that differ from their defaults, sorted by name.
type Row []cell

type cell struct {
	field *field
	value Datum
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

// cell is Get for such a field.
func (r Row) cell(f *field) Datum {
	if i, found := r.place(f); found {
		return r[i].value
	}
	return ""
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

func (r Row) appendKey(key []byte, index []string, schema *TableSchema) []byte {
	for _, name := range index {
		key = append(append(key, r.value(schema.Columns[name])...), 0)
	}
	return key
}

// All yields the columns that differ from their defaults.
func (r Row) All() iter.Seq2[*Column, Datum] {
	return func(yield func(*Column, Datum) bool) {
		for _, c := range r {
			if !yield(c.field.Column, c.value) {
				return
			}
		}
	}
}

// Key returns what tells rows apart in one of a table's indexes.
func (r Row) Key(index []string, schema *TableSchema) string {
	return string(r.appendKey(nil, index, schema))
}

// JSON returns the row in OVSDB's notation, with some columns' values replaced.
func (r Row) JSON(replaced map[*Column]Datum) jsontext.Value {
	text := []byte{'{'}
	for column, value := range replaced {
		text = append(value.appendJSON(appendName(text, column.Name), &column.Type), ',')
	}
	for column, value := range r.All() {
		isReplaced := false
		for other := range replaced {
			isReplaced = isReplaced || other.Name == column.Name
		}
		if !isReplaced {
			text = append(value.appendJSON(appendName(text, column.Name), &column.Type), ',')
		}
	}
	return append(trimComma(text), '}')
}

// JSON returns a value of the column in OVSDB's notation.
func (c *Column) JSON(value Datum) jsontext.Value { return value.appendJSON(nil, &c.Type) }
