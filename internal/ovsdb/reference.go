package ovsdb

import (
	"iter"
	"strings"
)

// Reference is an element of a column that names a row.
type Reference struct {
	Element Datum
	Table   string
	ID      UUID
	Weak    bool
}

// ElementFor returns the element as it would be if it named another row.
func (r Reference) ElementFor(id UUID) Datum {
	return Datum(strings.Replace(string(r.Element), r.ID.String(), id.String(), 1))
}

// HasReferences reports whether the column's elements name rows.
func (c *Column) HasReferences() bool {
	return c.Type.Key.RefTable != "" || c.Type.Value.RefTable != ""
}

// References yields those in a value of the column.
func (c *Column) References(value Datum) iter.Seq[Reference] {
	return func(yield func(Reference) bool) {
		if !c.HasReferences() {
			return
		}
		for element := range value.Elements() {
			base := &c.Type.Key
			atom, mapped, _ := strings.Cut(string(element[:len(element)-1]), "\t")
			if base.RefTable == "" {
				base, atom = &c.Type.Value, mapped
			}
			if id, ok := parseUUID(atom); ok && !yield(Reference{element, base.RefTable, id, base.Weak}) {
				return
			}
		}
	}
}
