package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestInspect(t *testing.T) {
	const global = "00000000-0000-4000-8000-000000000001"
	sound := testenv.Record(`{"name":"OVN_Northbound","version":"7.0.0","tables":{"T\u001b[2J":{"columns":{}},"NB_Global":{"columns":{`+
		`"external_ids":{"type":{"key":"string","value":"string","min":0,"max":"unlimited"}}}}}}`) +
		testenv.Record(`{"NB_Global":{"`+global+`":{"external_ids":["map",[["ovndb-ocf:stamp","3.7"]]]}},"T\u001b[2J":{"`+global+`":{}}}`) +
		testenv.Record(`{"NB_Global":{"`+global+`":{"external_ids":["map",[]]}},"_comment":"a client overwrites the stamp"}`)
	file := func(contents string) string { return testenv.WriteFile(t, filepath.Join(t.TempDir(), "db"), contents) }

	got := call("inspect", file(sound+"OVSDB JS"), "--json")
	assert.Equal(t, 0, got.code)
	assert.JSONEq(t, `{"database":"OVN_Northbound","schema_version":"7.0.0","format":"standalone","lineage":"`+global+`",
		"stamp":"3.7","rows":{"NB_Global":1,"T\u001b[2J":1},"damage":null,"torn_bytes":8}`, got.stdout)

	got = call("inspect", file(sound+"garbage\n"))
	assert.Equal(t, 1, got.code)
	assert.Regexp(t, `damage +at byte \d+, there is no OVSDB record header`, got.stdout)
	assert.NotContains(t, got.stdout, "\x1b")

	got = call("inspect", "--json", file(""))
	assert.Equal(t, 1, got.code)
	assert.JSONEq(t, `{"database":null,"schema_version":null,"format":null,"lineage":null,"stamp":null,"rows":{},
		"damage":"at byte 0, no schema: the file is empty","torn_bytes":0}`, got.stdout)
}
