package ovsdb

import (
	"fmt"
	"io"
)

// WriteWithRow writes a standalone file whose only row is a new one in a table, with every column at its default.
func WriteWithRow(w io.Writer, schema *Schema, table string) error {
	if err := NewDatabase(schema).Write(w); err != nil {
		return err
	}
	id := RandomUUID()
	return writeRecord(w, "JSON", func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "{%s{\"%v\":{}}}\n", appendName(nil, table), id)
		return err
	})
}
