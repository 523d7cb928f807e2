package ovsdb

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxSchemaSize bounds the only record that is held in memory whole.
const maxSchemaSize = 16 << 20

// Version is a schema's "x.y.z".
type Version string

// Compare orders versions by their numbers.
func (v Version) Compare(other Version) int {
	return slices.CompareFunc(strings.Split(string(v), "."), strings.Split(string(other), "."), func(a, b string) int {
		x, _ := strconv.Atoi(a) // a schema without a version sorts first
		y, _ := strconv.Atoi(b)
		return cmp.Compare(x, y)
	})
}

// Schema describes a database.
type Schema struct {
	Name    string                  `json:"name"`
	Version Version                 `json:"version"`
	Tables  map[string]*TableSchema `json:"tables"`

	text jsontext.Value
}

// TableSchema describes a table.
type TableSchema struct {
	Columns map[string]*Column `json:"columns"`
	MaxRows int                `json:"maxRows"`
	IsRoot  bool               `json:"isRoot"`
	Indexes [][]string         `json:"indexes"`
}

// Column describes a column.
type Column struct {
	Name      string `json:"-"`
	Type      Type   `json:"type"`
	Ephemeral bool   `json:"ephemeral"`
}

// ReadSchema reads an .ovsschema file.
func ReadSchema(path string) (*Schema, error) {
	f, _, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSchemaSize))
	if err != nil {
		return nil, err
	}
	schema, err := ParseSchema(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("%s is not an OVSDB schema: %w", path, err)
	}
	return schema, nil
}

// ParseSchema parses a schema's JSON.
func ParseSchema(text []byte) (*Schema, error) {
	nesting := newScanner(bytes.NewReader(text))
	nesting.skip(0)
	if nesting.err != nil {
		return nil, nesting.err
	}
	s := &Schema{text: bytes.Clone(text)}
	if err := json.Unmarshal(text, s, lenient); err != nil {
		return nil, err
	}
	if s.Name == "" || len(s.Tables) == 0 {
		return nil, errors.New("it has no name or no tables")
	}
	if err := s.text.Compact(lenient); err != nil {
		return nil, err
	}
	for name, table := range s.Tables {
		if err := s.link(table); err != nil {
			return nil, fmt.Errorf("table %q: %w", name, err)
		}
	}
	// Schemas older than "isRoot" keep every row.
	if !slices.ContainsFunc(slices.Collect(maps.Values(s.Tables)), func(t *TableSchema) bool { return t.IsRoot }) {
		for _, table := range s.Tables {
			table.IsRoot = true
		}
	}
	return s, nil
}

// link names a table's columns and checks what they and its indexes point at.
func (s *Schema) link(table *TableSchema) error {
	if table == nil {
		return errors.New("it is null")
	}
	for name, column := range table.Columns {
		if column == nil || column.Type.Key.Kind == "" {
			return fmt.Errorf("column %q has no type", name)
		}
		if plainLength([]byte(name)) < len(name) {
			return fmt.Errorf("%.60q is no name for a column", name)
		}
		column.Name = name
		for _, target := range []string{column.Type.Key.RefTable, column.Type.Value.RefTable} {
			if target != "" && s.Tables[target] == nil {
				return fmt.Errorf("column %q refers to the unknown table %q", name, target)
			}
		}
	}
	for _, name := range slices.Concat(table.Indexes...) {
		if table.Columns[name] == nil {
			return fmt.Errorf("an index names the unknown column %q", name)
		}
	}
	return nil
}

// Equal reports whether two schemas describe the same database, however their
// JSON is spelled.
func (s *Schema) Equal(other *Schema) bool {
	return s.Name == other.Name && s.Version == other.Version && reflect.DeepEqual(s.Tables, other.Tables)
}

// HasColumn reports whether the schema has that column.
func (s *Schema) HasColumn(table, column string) bool {
	return s.Tables[table] != nil && s.Tables[table].Columns[column] != nil
}

// JSON returns the schema on one line.
func (s *Schema) JSON() []byte { return s.text }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
