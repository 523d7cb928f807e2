package status

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// hasNoMaster is false under Raft, and where Pacemaker cannot be asked.
func (e Evidence) hasNoMaster() bool { return e.Raft == nil && e.Fault == nil && e.View.Master() == "" }

// whyNoMaster suggests what loses least: a node that may have everything, then a saved copy, and last an override.
func (e Evidence) whyNoMaster(rows []Row) Problem {
	held := slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return r.Agent != OurAgent })
	slices.SortStableFunc(held, byMerit)
	switch {
	case !e.View.Quorate && !e.View.IgnoresQuorum:
		return problem(Critical, NoMaster, "pcs quorum status",
			"there is no master, because this partition has no quorum; start the other nodes")
	case e.View.Disabled:
		return problem(Critical, NoMaster, "pcs resource enable "+Word(e.Resource), "there is no master, because the resource is disabled")
	case e.View.WitnessFault != nil:
		return e.badWitness()
	}
	code, message := NoMaster, "there is no master"
	for _, row := range slices.Backward(held) {
		if len(row.Reasons) > 0 {
			code, message = row.Reasons[0].Code, fmt.Sprintf("there is no master: on %s, %s", row.Node, row.Reasons[0].Message)
		}
	}
	for _, row := range rows {
		if host := e.View.Hosts[row.Node]; host.Banned && (row.Verdict == guard.Promote || row.Agent == NoAgent) {
			return problem(Critical, code, "pcs resource clear "+Word(e.Resource), "%s; %s is banned", message, row.Node)
		} else if row.Verdict == guard.Promote && row.Agent != NoAgent || row.Agent == ShellAgent {
			return problem(Critical, NoMaster, "pcs status --full",
				"there is no master, although %s may be promoted; "+
					"Pacemaker is at work, or a constraint or a failure holds it back", row.Node)
		}
	}
	for _, row := range rows {
		if row.Agent == NoAgent && e.View.Hosts[row.Node].MayRun && !e.View.IsFull() {
			if len(held) > 0 {
				override := "ovndb-ocf accept " + Word(held[0].Node)
				if saved, found := e.bestSavedFor(*held[0].Copy); found {
					override = fmt.Sprintf("on %s, %s", saved.node, saved.command())
				}
				message = fmt.Sprintf("%s; %s is %s and may hold a better copy (if it is gone for good: %s)",
					message, row.Node, row.Role, override)
			}
			return e.bringBack(Critical, code, row, message)
		}
	}
	if len(held) == 0 {
		return problem(Critical, code, "pcs status --full", "%s, and no replica runs", message)
	}
	return e.lastResort(held[0], code, message)
}

// byMerit puts first the copy whose promotion would lose least.
func byMerit(a, b Row) int {
	isWhole := func(r Row) bool { return r.Copy.Damage == "" && !r.Copy.Counts.NBIsEmpty() }
	return cmp.Or(
		cmp.Compare(bit(isWhole(b)), bit(isWhole(a))),
		b.Copy.Stamp.Compare(a.Copy.Stamp),
		cmp.Compare(b.Copy.Counts.Size(), a.Copy.Counts.Size()),
	)
}

func (e Evidence) lastResort(best Row, code guard.Code, message string) Problem {
	have := *best.Copy
	if saved, found := e.bestSavedFor(have); found {
		return saved.advice(Critical, code, message)
	}
	if have.Counts.NBIsEmpty() {
		for _, node := range e.View.Nodes() {
			report := e.View.Reports[node]
			if report.Saved != nil && !report.Saved.Exists() {
				return problem(Critical, code, "ovndb-ocf backup list", "%s; %s", message, report.Saved.Silence).on(node)
			}
			if node != e.Node && report.HasSnapshot && report.Saved == nil {
				return problem(Critical, code, "ovndb-ocf snapshot list", "%s; %s has a snapshot with data", message, node).on(node)
			}
		}
		if e.Loss != nil {
			return problem(Critical, code, "ovndb-ocf history "+Word(e.NBFile),
				"%s; this node's log still has %d ports", message, e.Loss.Before.Ports).on(e.Node)
		}
	}
	if code == guard.Schema {
		return problem(Critical, code, "ovndb-ocf accept "+Word(best.Node),
			"%s; go back to the previous OVN, or serve the files in their own schema", message)
	}
	return problem(Critical, code, "ovndb-ocf accept "+Word(best.Node),
		"%s; no better copy is in sight, and accept says what it would lose", message)
}
