package main

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestCheck(t *testing.T) {
	testenv.NeedOVN(t)
	nb, sb := testenv.Cloud(t, t.TempDir(), 1, 20)
	_, otherSB := testenv.Cloud(t, t.TempDir(), 2, 20)
	emptyNB, emptySB := testenv.Create(t, nb+".empty", testenv.NBSchema), testenv.Create(t, sb+".empty", testenv.SBSchema)
	contents := testenv.ReadFile(t, nb)
	damaged := testenv.WriteFile(t, nb+".damaged", strings.Replace(contents, `"p7"`, `"q7"`, 1))
	torn := testenv.WriteFile(t, nb+".torn", contents+testenv.Record(`{"Logical_Switch":{}}`)[:60]+"\x00\x00")
	schema := func(version string, change func(testenv.Schema)) string {
		return " --nb-schema " + testenv.SchemaFile(t, testenv.NBSchema, version, change)
	}
	withoutMirrors := func(s testenv.Schema) {
		delete(s["tables"].(map[string]any), "Mirror")
		delete(s.Columns("Logical_Switch_Port"), "mirror_rules")
	}
	mirrored := testenv.WriteFile(t, nb+".mirrored", contents+testenv.Record(
		`{"Mirror":{"00000000-0000-4000-8000-000000000099":{"name":"m","filter":"to-lport","type":"gre"}}}`))

	for name, c := range map[string]struct {
		nb, sb, flags string
		code          guard.Code
		message       string
	}{
		"a sound pair":            {nb, sb, " --nb-schema " + testenv.NBSchema + " --sb-schema " + testenv.SBSchema, "", ""},
		"a torn tail":             {torn, sb, "", "", ""},
		"a lossless upgrade":      {nb, sb, schema("99.0.0", testenv.AddColumn), "", ""},
		"a newer file that fits":  {nb, sb, schema("1.0.0", withoutMirrors), "", ""},
		"an empty pair":           {emptyNB, emptySB, "", guard.Empty, "NB is empty"},
		"an empty NB":             {emptyNB, sb, "", guard.Empty, "SB has 20 datapaths"},
		"an empty SB":             {nb, emptySB, "", guard.Empty, "NB has 20 switches"},
		"a missing file":          {nb + ".missing", sb, "", guard.Empty, ".missing does not exist"},
		"one bad byte":            {damaged, sb, "", guard.Damaged, "checksum"},
		"swapped files":           {sb, nb, "", guard.Damaged, "not OVN_Northbound"},
		"another cloud's SB":      {nb, otherSB, "", guard.Inconsistent, "20 of SB's 20 datapaths"},
		"a violated schema":       {nb, sb, schema("99.0.0", testenv.UniqueAddresses), guard.Schema, "same addresses"},
		"tables that OVN ignores": {mirrored, sb, schema("1.0.0", withoutMirrors), guard.Schema, "would ignore Mirror"},
		"a column that OVN needs": {nb, sb, schema("1.0.0", testenv.AddColumn), guard.Schema, "lacks Connection.novelty"},
	} {
		t.Run(name, func(t *testing.T) {
			got := call(strings.Fields("check --json --nb " + c.nb + " --sb " + c.sb + c.flags)...)

			var result checkResult
			require.NoError(t, json.Unmarshal([]byte(got.stdout), &result), got.stderr)
			if c.code == "" {
				assert.Equal(t, 0, got.code)
				assert.Regexp(t, `"verdict": "promote",\s+"reasons": \[\]`, got.stdout)
				return
			}
			assert.Equal(t, 1, got.code)
			require.Equal(t, guard.Refuse, result.Verdict)
			assert.Equal(t, c.code, result.Reasons[0].Code)
			assert.Contains(t, result.Reasons[0].Message, c.message)
		})
	}
}
