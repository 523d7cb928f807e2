package ovsdb

import (
	"bufio"
	"crypto/sha1"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// Write writes the database as a compacted standalone file that every OVS
// reads. The database must have been read with KeepAll.
func (db *Database) Write(w io.Writer) error { return db.WriteAs(w, db.Schema) }

// WriteAs is Write in another schema, which the database Fits. A column that
// was never set takes that schema's default, as it does with ovsdb-tool.
func (db *Database) WriteAs(w io.Writer, schema *Schema) error {
	out := bufio.NewWriterSize(w, bufferSize)
	err := writeRecord(out, "JSON", func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "%s\n", schema.JSON())
		return err
	})
	if err == nil && !db.IsEmpty() {
		err = writeRecord(out, "JSON", func(w io.Writer) error { return db.writeRows(w, "\n") })
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

// writeRecord runs body twice, once to learn the header, so that no record has
// to fit in memory.
func writeRecord(w io.Writer, magic string, body func(io.Writer) error) error {
	hash, length := sha1.New(), byteCounter(0)
	if err := body(io.MultiWriter(hash, &length)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "OVSDB %s %d %x\n", magic, length, hash.Sum(nil)); err != nil {
		return err
	}
	return body(w)
}

type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

func (db *Database) writeRows(w io.Writer, suffix string) error {
	text := []byte{'{'}
	for _, name := range sortedKeys(db.tables) {
		table := db.tables[name]
		if table.rows.len == 0 {
			continue
		}
		text = append(appendName(text, name), '{')
		for id, row := range table.rows.all {
			if len(text) > bufferSize {
				if _, err := w.Write(text); err != nil {
					return err
				}
				text = text[:0]
			}
			text = append(id.appendText(append(text, '"')), `":{`...)
			for _, c := range row {
				text = append(c.value.appendJSON(appendName(text, c.field.Name), &c.field.Type), ',')
			}
			text = append(trimComma(text), "},"...)
		}
		text = append(trimComma(text), "},"...)
	}
	_, err := w.Write(append(trimComma(text), "}"+suffix...))
	return err
}

func appendName(dst []byte, name string) []byte {
	dst, _ = jsontext.AppendQuote(dst, name) // it mends invalid UTF-8
	return append(dst, ':')
}
