package status

import (
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
)

// Database is one database under Raft.
type Database struct {
	DB       string                   `json:"db"`
	Peers    []raftguard.Answer       `json:"peers"`
	Members  []raftguard.ListedMember `json:"members"`
	Problems []guard.Problem          `json:"problems"`
	Warnings []string                 `json:"warnings"`
}

// Diagnose judges one database under Raft.
func Diagnose(states raftguard.PeerStates) Database {
	db := Database{DB: states.DB, Peers: states.Answers, Members: states.Members}
	db.Problems, db.Warnings = states.Diagnose()
	if len(states.Members) == 0 {
		db.Warnings = append(db.Warnings, "ghosts show only on a member's own node")
	} else if len(states.Answers) == 1 {
		db.Warnings = append(db.Warnings, "this node knows of no peer; if there are any, give --peers")
	}
	return db
}

func (e Evidence) raftProblems() (problems []Problem) {
	for _, db := range e.Raft {
		for _, p := range db.Problems {
			level := Warning
			if p.Message = "in " + strings.ToUpper(db.DB) + ", " + p.Message; p.Code == raftguard.Split || p.Code == raftguard.NoQuorum {
				level = Critical
			}
			problems = append(problems, Problem{level, p})
		}
	}
	if e.Resource != "" && e.Fault != nil {
		problems = append(problems, problem(Warning, NoPacemaker, "pcs cluster start", "Pacemaker does not answer on %s", e.Node))
	} else if e.View.WitnessFault != nil {
		problems = append(problems, e.badWitness())
	}
	return append(problems, e.warnings()...)
}
