package merge_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/repairtest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

type rows = []string

var base = rows{
	`Logical_Switch 1 {"name": "blue", "ports": <2>}`,
	`Logical_Switch_Port 2 {"name": "p", "addresses": "02:00:00:00:00:01 10.0.0.5"}`,
	`Logical_Router 3 {"name": "r"}`,
	`Logical_Router 4 {"name": "other"}`,
}

const (
	floatingIP = `{"type": "dnat_and_snat", "external_ip": "192.0.2.9", "logical_ip": "10.0.0.5"}`
	noPort     = `Logical_Switch_Port 2 null`
	emptyBlue  = `Logical_Switch 1 {"name": "blue"}`
)

func revised(revision int, rest string) string {
	keys := fmt.Sprintf(`["map", [["neutron:revision_number", "%d"]]]`, revision)
	return fmt.Sprintf(`Logical_Switch_Port 2 {"name": "p", "external_ids": %s%s}`, keys, rest)
}

// mergeCase has each state as what it changes of the base.
type mergeCase struct {
	from, to, live rows
	options        merge.Options
	want           rows
	conflict       string
}

var cases = map[string]mergeCase{
	"a row comes back to its place": {
		from: rows{emptyBlue, noPort}, live: rows{emptyBlue, noPort},
		want: rows{"+Logical_Switch_Port 2", "Logical_Switch 1 ports - +2"},
	},
	"a value that was written since stays": {
		to: rows{`Logical_Router 3 {"name": "wanted"}`}, live: rows{`Logical_Router 3 {"name": "newer"}`},
		conflict: "its name has been written since",
	},
	"so does one that was written again as it was": {
		to:       rows{`Logical_Router 3 {"name": "wanted"}`},
		options:  merge.Options{WasWritten: func(ovsdb.UUID, string, ovsdb.Datum) bool { return true }},
		conflict: "its name has been written since",
	},
	"and one that Neutron has revised": {
		from: rows{revised(1, "")}, to: rows{revised(1, `, "addresses": "unknown"`)}, live: rows{revised(2, "")},
		conflict: "its addresses has been written since",
	},
	"a map is merged key by key": {
		to:   rows{`Logical_Router 3 {"name": "r", "options": ["map", [["a", "1"], ["b", "1"]]]}`},
		live: rows{`Logical_Router 3 {"name": "r", "options": ["map", [["b", "2"], ["c", "2"]]]}`},
		want: rows{`Logical_Router 3 options - +"a"="1"`}, conflict: "its options has been written since",
	},
	"a port's addresses are merged whole": {
		from: rows{`Logical_Switch_Port 2 {"name": "p"}`}, live: rows{`Logical_Switch_Port 2 {"name": "p", "addresses": "unknown"}`},
		conflict: "its addresses has been written since",
	},
	"a row that was changed since is not deleted": {
		to: rows{emptyBlue, noPort}, live: rows{`Logical_Switch_Port 2 {"name": "p", "addresses": "unknown"}`},
		conflict: "so it is not deleted",
	},
	"a row that a client has made anew gets what the old one held": {
		from: rows{`Logical_Switch 1 null`, noPort}, live: rows{`Logical_Switch 1 null`, noPort, `Logical_Switch 9 {"name": "blue"}`},
		want: rows{"+Logical_Switch_Port 2", "Logical_Switch 9 ports - +2"},
	},
	"a rule that a client has made anew is not doubled": {
		to:   rows{`Logical_Router 3 {"name": "r", "nat": <5>}`, `NAT 5 ` + floatingIP},
		live: rows{`Logical_Router 3 {"name": "r", "nat": <9>}`, `NAT 9 ` + floatingIP},
	},
	"a load balancer of another protocol is another": {
		to:   rows{`Load_Balancer 5 {"name": "lb", "protocol": "tcp"}`},
		live: rows{`Load_Balancer 9 {"name": "lb", "protocol": "udp"}`},
		want: rows{"+Load_Balancer 5"},
	},
	"an older namesake replaces nothing": {
		to: rows{`Logical_Router 5 {"name": "r"}`}, options: merge.Options{IsNewer: func(ovsdb.UUID) bool { return false }},
		want: rows{"+Logical_Router 5"},
	},
	"a floating IP that is on another router now stays there": {
		to:       rows{`Logical_Router 3 {"name": "r", "nat": <5>}`, `NAT 5 ` + floatingIP},
		live:     rows{`Logical_Router 4 {"name": "other", "nat": <9>}`, `NAT 9 ` + floatingIP},
		conflict: "its address 192.0.2.9 is taken",
	},
	"a name that is taken in another switch": {
		from:     rows{emptyBlue, noPort},
		live:     rows{emptyBlue, noPort, `Logical_Switch 8 {"name": "green", "ports": <9>}`, `Logical_Switch_Port 9 {"name": "p"}`},
		conflict: "its name is taken",
	},
	"a row whose holder is gone stays out": {
		from: rows{emptyBlue, noPort}, live: rows{`Logical_Switch 1 null`, noPort},
		conflict: "the row that held it is gone",
	},
	"a reference to a row that is gone is left out": {
		from: rows{`Port_Group 5 {"name": "g"}`}, to: rows{`Port_Group 5 {"name": "g", "ports": <2>}`},
		live: rows{`Port_Group 5 {"name": "g"}`, emptyBlue, noPort},
	},
}

func stateOf(t *testing.T, own rows) *ovsdb.Database {
	return repairtest.State(t, testenv.NBSchema, slices.Concat(base, own)...)
}

func (c mergeCase) merge(t *testing.T, live *ovsdb.Database) merge.Result {
	var changes []merge.Change
	for _, d := range ovsdb.Diff(stateOf(t, c.from), stateOf(t, c.to)) {
		changes = append(changes, merge.ChangeOf(d))
	}
	return merge.Merge(live, changes, c.options)
}

func TestMergeChangesOnlyWhatStillHasTheFirstValue(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			result := c.merge(t, stateOf(t, c.live))

			assert.Equal(t, c.want, repairtest.Describe(result.Changes))
			if c.conflict == "" {
				assert.Empty(t, result.Conflicts)
			} else if assert.Len(t, result.Conflicts, 1) {
				assert.Contains(t, result.Conflicts[0].Why, c.conflict)
			}
		})
	}
}

func TestRowThatTheSchemaHasNoPlaceForStaysOut(t *testing.T) {
	older := testenv.SchemaFile(t, testenv.NBSchema, "1.0.0", func(s testenv.Schema) { delete(s.Columns("Logical_Router"), "enabled") })
	c := mergeCase{to: rows{`Logical_Router 5 {"name": "new", "enabled": true}`}}

	result := c.merge(t, repairtest.State(t, older, base...))

	assert.Empty(t, result.Changes)
	assert.Len(t, result.Conflicts, 1)
}

func TestGuardsNameWhatTheMergeDependsOn(t *testing.T) {
	c := mergeCase{to: rows{`Logical_Router 3 {"name": "wanted"}`, `Logical_Router 5 {"name": "new"}`}}

	guards := fmt.Sprintf("%s", slices.Collect(c.merge(t, stateOf(t, nil)).Guards()))

	assert.Contains(t, guards, `[name == "r"]`)
	assert.Contains(t, guards, `[name == new]`)
}
