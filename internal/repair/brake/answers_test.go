package brake

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/repairtest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

type rows = []string

func flow(number, hint int, where string) string {
	ids := fmt.Sprintf(`["map", [["stage-hint", %q]]]`, hintOf(repairtest.ID(hint)))
	return fmt.Sprintf(`Logical_Flow %d {"pipeline": "ingress", "match": "m%d", "external_ids": %s, %s}`, number, hint, ids, where)
}

func binding(number int, name, rest string) string {
	return fmt.Sprintf(`Port_Binding %d {"logical_port": %q, "datapath": <1>, "tunnel_key": %d%s}`, number, name, number, rest)
}

const onFirst = `"logical_datapath": <1>`

// In NB, the port "victim" is row 102, the port "other" row 103, and a rule row 104.
var served = rows{
	`Datapath_Binding 1 {"tunnel_key": 1}`, binding(2, "victim", ""), binding(3, "other", ""),
	flow(12, 102, onFirst), flow(13, 103, onFirst), flow(14, 104, onFirst),
}

var (
	victimGoes    = rows{`Port_Binding 2 null`, `Logical_Flow 12 null`}
	victimReturns = rows{"+Logical_Flow m102", "+Port_Binding 2"}
	victim        = step{{Hint: hintOf(repairtest.ID(102)), Name: "victim", IsDeleted: true}}
)

func wordsFor(name string, number int) words {
	return words{name: true, hintOf(repairtest.ID(number)): true}
}

// reverterAfter has read some transactions of SB.
func reverterAfter(t *testing.T, e evidence, start rows, transactions ...rows) *reverter {
	brake := Brake{Socket: func() string { return filepath.Join(t.TempDir(), "sb.sock") }}
	v := &reverter{running: brake.newRunning(journal.Journal{}), evidence: e, isAnswered: map[int]bool{}, isToLoss: map[int]bool{}}
	all := slices.Concat(served, start)
	v.sb = repairtest.State(t, testenv.SBSchema, all...)
	for _, transaction := range transactions {
		all = append(all, transaction...)
		before := v.sb
		v.sb = repairtest.State(t, testenv.SBSchema, all...)
		v.answers = append(v.answers, answerIn(v.sb, history.Entry{Record: ovsdb.Record{Changes: ovsdb.Diff(before, v.sb)}}))
	}
	return v
}

// planned names a flow that comes back by its match, since its UUID is new.
func planned(v *reverter) (lines []string) {
	for _, c := range v.plan().Changes {
		if c.Table == flowTable && c.Kind == merge.Insert {
			lines = append(lines, "+Logical_Flow "+c.Row.Get("match").Text())
		} else {
			lines = append(lines, repairtest.Describe([]merge.Change{c})...)
		}
	}
	slices.Sort(lines)
	return lines
}

func TestRevertTakesBackOnlyTheAnswerToTheLoss(t *testing.T) {
	with := func(more ...string) []rows { return []rows{slices.Concat(victimGoes, more)} }
	for name, c := range map[string]struct {
		evidence     evidence
		start        rows
		transactions []rows
		more         rows
	}{
		"an earlier and a later deletion stay": {
			transactions: []rows{{`Logical_Flow 14 null`}, victimGoes, {`Port_Binding 3 null`, `Logical_Flow 13 null`}},
		},
		"so does an earlier change to the same port": {
			start: rows{flow(15, 102, onFirst+`, "priority": 5`)}, transactions: []rows{{`Logical_Flow 15 null`}, victimGoes},
		},
		"a rule that was revoked with it stays revoked": {
			evidence: evidence{Gone: wordsFor("", 104)}, transactions: with(`Logical_Flow 14 null`),
		},
		"a port that was deleted with it stays deleted": {
			evidence: evidence{Gone: wordsFor("other", 103)}, transactions: with(`Port_Binding 3 null`),
		},
		"a port that was changed with it stays changed": {
			evidence: evidence{Touched: wordsFor("other", 103)}, transactions: with(binding(3, "other", `, "mac": "new"`)),
		},
		"a port that was created with it keeps its binding, flow and group": {
			evidence: evidence{Touched: wordsFor("new", 105)}, start: rows{`Port_Group 6 {"name": "1_g"}`},
			transactions: with(binding(5, "new", ""), flow(15, 105, onFirst), `Port_Group 6 {"name": "1_g", "ports": "new"}`),
		},
		"a network that was created with it keeps its flows": {
			transactions: with(`Datapath_Binding 5 {"tunnel_key": 2}`, flow(15, 105, `"logical_datapath": <5>`)),
		},
		"what hypervisors have written stays": {
			start:        rows{`MAC_Binding 5 {"logical_port": "other", "datapath": <1>}`},
			transactions: with(binding(3, "other", `, "up": true`), `MAC_Binding 5 null`),
		},
		"a flow that the answer added goes": {transactions: with(flow(15, 105, onFirst)), more: rows{"-Logical_Flow 15"}},
		"a tunnel key that is taken gives way to another": {
			transactions: []rows{victimGoes, {`Port_Binding 5 {"logical_port": "new", "datapath": <1>, "tunnel_key": 2}`}},
		},
		"an answer in two transactions is whole": {transactions: []rows{{`Port_Binding 2 null`}, {`Logical_Flow 12 null`}}},
	} {
		t.Run(name, func(t *testing.T) {
			c.evidence.Steps = []step{victim}

			got := planned(reverterAfter(t, c.evidence, c.start, c.transactions...))

			assert.ElementsMatch(t, slices.Concat(victimReturns, c.more), got)
		})
	}
}

func TestOrdinaryWorkIsNotTakenForAnAnswerThatNorthdNeverGave(t *testing.T) {
	rule := func(number int) takenRow { return takenRow{Hint: hintOf(repairtest.ID(number)), IsDeleted: true} }
	for name, s := range map[string]step{
		"rows that are deleted": {rule(102), rule(103), rule(104)},
		"rows that stay":        {{Name: "victim"}, {Name: "other"}},
	} {
		v := reverterAfter(t, evidence{Steps: []step{s}}, nil, rows{`Logical_Flow 14 null`, binding(3, "other", `, "mac": "new"`)})

		assert.Empty(t, planned(v), name)
	}
}

func TestRevertThatLeavesMostOfAStepMissingIsNoticed(t *testing.T) {
	v := reverterAfter(t, evidence{}, nil, victimGoes)

	assert.True(t, tracesOf(wordsOfSteps([]step{victim}), v.sb, v.answers).lacksMost(victim))
}
