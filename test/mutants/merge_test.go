package mutants

import "testing"

func TestMerge(t *testing.T) {
	kill(t, "internal/repair/merge", []string{"./internal/repair/merge"}, []mutant{
		{"a value must be the first state's", "columns.go", "case value != edit.From || ", "case "},
		{"a member must be the first state's", "columns.go", "case value != from[key] || ", "case "},
		{"a value that was written again stays", "columns.go", "return m.WasWritten != nil &&", "return false &&"},
		{"a revised row stays", "columns.go", "isRewritten := m.WasWritten == nil &&", "isRewritten := false &&"},
		{"a changed row is not deleted", "columns.go", "if !hasOnlyLost &&", "if false && !hasOnlyLost &&"},
		{"a row that is spared keeps its place", "references.go", "if m.spared[to.ID] {", "if false {"},
		{"a port's sets are whole", "change.go", "|| isPort &&", "|| false && isPort &&"},
		{"a row that was made anew is merged into", "identity.go", "[identity]; isFound {", "[identity]; false && isFound {"},
		{"a held row is not doubled", "identity.go", "if len(back) > 0 &&", "if false &&"},
		{"a protocol is part of an identity", "identity.go", `{"name", "protocol"}`, `{"name"}`},
		{"only a newer row replaces", "merge.go", "return m.IsNewer == nil ||", "return true ||"},
		{"a taken name is a conflict", "claims.go", "range schema.Indexes {", "range schema.Indexes[:0] {"},
		{"a taken address is a conflict", "claims.go", `if scope != "" {`, "if false {"},
		{"a row needs a holder", "references.go", "if !isHeld[r.id] &&", "if false &&"},
		{"a reference needs its row", "references.go", "m.get(to.Table, to.ID); exists {", "m.get(to.Table, to.ID); exists || true {"},
		{"a row must fit the schema", "merge.go", "\tm.refuseMisfits()\n", ""},
		{"an update is guarded", "operations.go", "case isWhole(c.Table, edit.Column):", "case false:"},
		{"a name is guarded", "operations.go", `if name == "" {`, "if true {"},
	})
}
