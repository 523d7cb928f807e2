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
	// A row has few, and most names differ in length, so this is faster than find.
	for _, c := range r {
		if c.field.Name == column {
			return c.value
		}
	}
	return ""
}

func (r Row) find(column string) (int, bool) {
	return slices.BinarySearchFunc(r, column, func(c cell, name string) int { return strings.Compare(c.field.Name, name) })
}

// indexOf is find for a field of the row's own table, and compares no text.
func (r Row) indexOf(f *field) (i int, found bool) {
	for i < len(r) && r[i].field.rank < f.rank {
		i++
	}
	return i, i < len(r) && r[i].field == f
}

// cell is Get for such a field.
func (r Row) cell(f *field) Datum {
	if i, found := r.indexOf(f); found {
		return r[i].value
	}
	return ""
}

// Value is Get with the default spelled out.
func (r Row) Value(column *Column) Datum {
	if i, found := r.find(column.Name); found {
		return r[i].value
	}
	return column.Type.zero
}

func (r Row) with(f *field, value Datum) Row {
	i, found := r.indexOf(f)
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

// Column describes one of its columns, or is nil if that has its default.
func (r Row) Column(name string) *Column {
	if i, found := r.find(name); found {
		return r[i].field.Column
	}
	return nil
}

// With returns a copy in which a column has another value.
func (r Row) With(column *Column, value Datum) Row {
	i, found := r.find(column.Name)
	rest := r[i:]
	if found {
		rest = rest[1:]
	}
	if value == column.Type.zero || value == "" {
		return slices.Concat(r[:i], rest)
	}
	return slices.Concat(r[:i], Row{{&field{Column: column}, value}}, rest)
}

// Only returns a copy with some of its columns.
func (r Row) Only(columns []string) (part Row) {
	for _, c := range r {
		if slices.Contains(columns, c.field.Name) {
			part = append(part, c)
		}
	}
	return part
}

// References yields those in all of its columns.
func (r Row) References() iter.Seq2[*Column, Reference] {
	return func(yield func(*Column, Reference) bool) {
		for _, c := range r {
			for to := range c.field.References(c.value) {
				if !yield(c.field.Column, to) {
					return
				}
			}
		}
	}
}

func (r Row) appendKey(key []byte, index []string, schema *TableSchema) []byte {
	for _, name := range index {
		key = append(append(key, r.Value(schema.Columns[name])...), 0)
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

// JSON returns the row in OVSDB's notation.
func (r Row) JSON() jsontext.Value {
	text := []byte{'{'}
	for column, value := range r.All() {
		text = append(value.appendJSON(appendName(text, column.Name), &column.Type), ',')
	}
	return append(trimComma(text), '}')
}

// IsMap reports whether the column's elements have values.
func (c *Column) IsMap() bool { return c.Type.isMap() }

// JSON returns a value of the column in OVSDB's notation.
func (c *Column) JSON(value Datum) jsontext.Value { return value.appendJSON(nil, &c.Type) }
