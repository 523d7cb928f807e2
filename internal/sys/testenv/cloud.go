package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
)

// Cloud writes an NB and an SB that agree, with one port on each switch, into a
// directory. Clouds with the same name have the same lineages.
func Cloud(t testing.TB, dir string, name, switches int) (nb, sb string) {
	t.Helper()
	return CloudIn(t, NBSchema, SBSchema, dir, name, switches)
}

// CloudIn is Cloud with other schemas than the installed ones.
func CloudIn(t testing.TB, nbSchema, sbSchema, dir string, name, switches int) (nb, sb string) {
	t.Helper()
	id := func(kind, i int) string { return fmt.Sprintf("%08x-0000-4000-8%03x-%012x", name, kind, i) }
	rows := func(kind int, row func(i int) string) string {
		var members []string
		for i := 1; i <= switches; i++ {
			members = append(members, fmt.Sprintf("%q:%s", id(kind, i), row(i)))
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	nbRows := fmt.Sprintf(`{"NB_Global":{%q:{}},"Logical_Switch":%s,"Logical_Switch_Port":%s}`, id(0, 0),
		rows(1, func(i int) string { return fmt.Sprintf(`{"name":"s%d","ports":["uuid",%q]}`, i, id(2, i)) }),
		rows(2, func(i int) string { return fmt.Sprintf(`{"name":"p%d"}`, i) }))
	nb = Create(t, filepath.Join(dir, "ovnnb_db.db"), nbSchema, nbRows)
	sbRows := fmt.Sprintf(`{"SB_Global":{%q:{}},"Datapath_Binding":%s,"Port_Binding":%s}`, id(3, 0),
		rows(4, func(i int) string {
			return fmt.Sprintf(`{"tunnel_key":%d,"external_ids":["map",[["logical-switch",%q]]]}`, i, id(1, i))
		}),
		rows(5, func(i int) string {
			return fmt.Sprintf(`{"logical_port":"p%d","tunnel_key":1,"datapath":["uuid",%q]}`, i, id(4, i))
		}))
	sb = Create(t, filepath.Join(dir, "ovnsb_db.db"), sbSchema, sbRows)
	return nb, sb
}

// Create writes a database with ovsdb-tool, appends records, and returns its path.
func Create(t testing.TB, path, schema string, records ...string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.RemoveAll(path))
	Run(t, "ovsdb-tool", "create", path, schema)
	contents := ReadFile(t, path)
	for _, record := range records {
		contents += Record(record)
	}
	return WriteFile(t, path, contents)
}

// Schema is a schema's JSON, for deriving an older or a newer one.
type Schema map[string]any

// Table returns a table's JSON.
func (s Schema) Table(name string) map[string]any {
	return s["tables"].(map[string]any)[name].(map[string]any)
}

// Columns returns a table's columns.
func (s Schema) Columns(table string) map[string]any {
	return s.Table(table)["columns"].(map[string]any)
}

// DeriveSchema returns the JSON of an installed schema with another version and some changes.
func DeriveSchema(installed, version string, change func(Schema)) (string, error) {
	text, err := os.ReadFile(installed)
	var schema Schema
	if err == nil {
		err = json.Unmarshal(text, &schema)
	}
	if err != nil {
		return "", err
	}
	schema["version"] = version
	delete(schema, "cksum")
	change(schema)
	text, err = json.Marshal(schema, json.Deterministic(true))
	return string(text), err
}

// SchemaFile is DeriveSchema into a temporary file.
func SchemaFile(t testing.TB, installed, version string, change func(Schema)) string {
	t.Helper()
	text, err := DeriveSchema(installed, version, change)
	require.NoError(t, err)
	return WriteFile(t, filepath.Join(Dir(t), "derived.ovsschema"), text)
}

// AddColumn is a change that every database survives.
func AddColumn(s Schema) {
	s.Columns("Connection")["novelty"] = map[string]any{"type": "string"}
}

// UniqueAddresses is a change to NB that two ports with the same addresses violate.
func UniqueAddresses(s Schema) {
	s.Table("Logical_Switch_Port")["indexes"] = [][]string{{"name"}, {"addresses"}}
}
