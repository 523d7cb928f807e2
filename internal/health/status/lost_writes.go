package status

import (
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/lost"
)

// openLostWrites goes by every source, since the node that keeps a copy may be down, and NB may not have heard of it yet.
func (e Evidence) openLostWrites() []guard.LostWrites {
	lists := [][]guard.LostWrites{e.Published, lost.In(e.Snapshots)}
	for _, node := range e.View.Nodes() {
		lists = append(lists, e.View.Reports[node].Lost)
	}
	for _, db := range e.Raft {
		lists = append(lists, db.LostWrites)
	}
	return guard.OpenLosses(lists...)
}

// withLostWrites adds the losses that some problems do not name yet.
func withLostWrites(problems []Problem, losses []guard.LostWrites) []Problem {
	problems = slices.DeleteFunc(problems, func(p Problem) bool { return p.Code == guard.WritesLost && len(losses) > 0 })
	for _, loss := range losses {
		level := Critical
		if loss.Unlikely {
			level = Warning
		}
		problems = append(problems, Problem{level, lostWritesProblem(loss, false)})
	}
	return problems
}

func lostWritesProblem(loss guard.LostWrites, isInterconnect bool) guard.Problem {
	command := "ovndb-ocf undo " + Word(loss.ID)
	if isInterconnect {
		command += " --db " + ovn.ICNB.Short()
	}
	return problem(Critical, guard.WritesLost, command,
		"%v, where %s lists them; to do without them, run ovndb-ocf accept --loss %s, and otherwise bring them back",
		loss, lost.RowsName, Word(loss.ID)).on(loss.Node).Problem
}

// possibleLoss names the former masters whose disks have not been compared with the master's.
func (e Evidence) possibleLoss() (problems []Problem) {
	if e.Raft != nil || e.View.Witness == nil {
		return nil
	}
	for _, node := range e.View.Witness.PossibleLoss {
		if _, isHost := e.View.Hosts[node]; isHost && e.View.Reports[node].Follows == "" {
			problems = append(problems, problem(Warning, PossibleLoss, "pcs status",
				"possible loss: %s was the master and left no seal; "+
					"bring it back with its disk, which tells whether writes were lost", node))
		}
	}
	return problems
}
