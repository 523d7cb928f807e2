package mutants

import "testing"

func TestBrakesDetector(t *testing.T) {
	kill(t, "internal/repair/brake", []string{"./internal/repair/brake", "-run", "Trip"}, []mutant{
		{"off is off", "detector.go", "if !state.On ||", "if"},
		{"by default only Neutron's ports", "detector.go", "port.IsNeutrons && t.IsSurelyBeyond", "t.IsSurelyBeyond"},
		{"by default only what the API cannot do", "detector.go", "port.IsNeutrons && t.IsSurelyBeyond", "port.IsNeutrons"},
		{"enough ports", "detector.go", "len(own.ports) >= state.Ports &&", "true &&"},
		{"only bound ports", "bindings.go", "return !b.bound[name] &&", "return false &&"},
		{"single ports must be most", "detector.go", "(t.IsBeyondAPI || own.isMostOf", "(true || own.isMostOf"},
		{"new ports take their place", "tally.go", " && 2*b.countWithout(t.ports) < t.bound", ""},
		{"a loss that has ended counts no more", "tally.go", " && !t.first.HasEnded()", ""},
	})
}

func TestBrakesRevert(t *testing.T) {
	kill(t, "internal/repair/brake", []string{"./internal/repair/brake", "-run", "Revert|Ordinary"}, []mutant{
		{"only answers to the loss", "steps.go", "return slices.Min(deletions), true", "return 0, true"},
		{"a second answer counts too", "revert.go", "v.isToLoss[sequel] = true", "_ = sequel"},
		{"most deleted rows must have vanished", "steps.go", "if vanished > left {", "if vanished > 0 {"},
		{"most other rows must have changed", "steps.go", "if 2*count > staying &&", "if count > 0 &&"},
		{"a revoked rule stays revoked", "answers.go", "if e.Gone.name(flowTable, c.flow) {", "if false {"},
		{"a deleted port stays deleted", "answers.go", "return e.Gone.name(d.Table, d.A) ||", "return"},
		{"a changed port stays changed", "answers.go", "|| d.InB && d.Table == bindingTable", "|| false"},
		{"a new port keeps its flows", "answers.go", "if e.Touched.name(flowTable, c.flow) {", "if false {"},
		{"a new port keeps its groups", "answers.go", "(!isAdded || e.Gone.has(member))", "e.Gone.has(member)"},
		{"no binding is deleted", "answers.go", "case d.InA && !e.isOrdinary(d):", "case !e.isOrdinary(d):"},
		{"a new network keeps its flows", "answers.go", "c.gained.Without(newDatapaths)", "c.gained.Without(newDatapaths[:0])"},
		{"hypervisors' columns stay", "answers.go", "slices.Contains(controllersColumns, name)", "false"},
		{"hypervisors' tables stay", "answers.go", " && !slices.Contains(notNorthds, d.Table)", ""},
		{"a taken tunnel key gives way", "answers.go", "\tfreeTunnelKeys(sb, changes)\n", ""},
		{"reverted needs the whole log", "revert.go", " && v.isComplete", ""},
		{"reverted needs the bindings", "revert.go", " && len(cutOff) == 0", ""},
		{"reverted needs the step's rows", "steps.go", "return lacking > left", "return lacking < 0"},
		{"a failing revert ends", "revert.go", "if time.Since(r.failingSince) < revertPatience {", "if true {"},
		{"a settled hold is kept", "revert.go", "return evidence{}.reversal(v.sb, v.answers)", "return merge.Result{}"},
	})
}

func TestBrakesHold(t *testing.T) {
	kill(t, "internal/repair/brake", []string{"./internal/watch", "-run", "AgentsAndOctavias", "-timeout", "20s"}, []mutant{
		{"agents get nb_cfg", "detector.go", "\t\td.relayNumber(ctx, nb)\n", ""},
	})
}
