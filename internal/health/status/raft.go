package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// Database is one database under Raft.
type Database struct {
	DB      string                   `json:"db"`
	Peers   []raftguard.Answer       `json:"peers"`
	Members []raftguard.ListedMember `json:"members"`
	// Log is that of this node's server, if one runs.
	Log *ovsdb.LogStatus `json:"log,omitzero"`
	// LostWrites are those that no operator has dismissed.
	LostWrites []guard.LostWrites `json:"lost_writes,omitzero"`
	Problems   []guard.Problem    `json:"problems"`
	Warnings   []string           `json:"warnings"`

	// hasLeader says that this node's server is a member that has one.
	hasLeader bool
}

// Diagnose judges one database under Raft.
func Diagnose(states raftguard.PeerStates) Database {
	db := Database{DB: states.DB, Peers: states.Answers, Members: states.Members}
	db.Problems, db.Warnings = states.Diagnose()
	if len(states.Members) == 0 {
		db.Warnings = append(db.Warnings, "the list of members, and so a dead one, shows only on a member's own node")
	} else if len(states.Answers) == 1 {
		db.Warnings = append(db.Warnings, "this node knows of no peer; if there are any, give --peers")
	}
	return db
}

// NoteOwn adds what this node's server says, once it is a member.
func (db *Database) NoteOwn(own ovsdb.ClusterStatus) { db.Log, db.hasLeader = &own.Log, own.Connected }

// followsLeader reports whether this node has a member of a database's only cluster, which serves.
func (e Evidence) followsLeader(name string) bool {
	isUnsettled := func(p guard.Problem) bool { return p.Code == raftguard.Split || p.Code == raftguard.Provisional }
	return slices.ContainsFunc(e.Raft, func(db Database) bool {
		return db.DB == name && db.hasLeader && !slices.ContainsFunc(db.Problems, isUnsettled)
	})
}

// NoteLoss adds a loss, if there is one and it is recent.
func (db *Database) NoteLoss(loss *history.Loss, now time.Time) {
	if loss == nil || now.Sub(loss.Time) >= collapseMemory {
		return
	}
	message := fmt.Sprintf("%s were deleted at %s", loss.Deleted(), loss.Time.Local().Format(time.RFC3339))
	problem := guard.Problem{Code: Collapse, Message: message}
	// IC-SB follows IC-NB.
	if db.DB == ovn.ICNB.Short() {
		problem.Message, problem.Command = problem.Message+"; if nobody meant that, undo it", "ovndb-ocf undo --db "+db.DB
	}
	db.Problems = append(db.Problems, problem)
}

// NoteLostWrites adds a problem for each open loss.
func (db *Database) NoteLostWrites(losses []guard.LostWrites) {
	db.LostWrites = losses
	for _, loss := range losses {
		db.Problems = append(db.Problems, lostWritesProblem(loss, db.DB == ovn.ICNB.Short()))
	}
}

// criticalInRaft are the problems that clients notice.
var criticalInRaft = []guard.Code{
	raftguard.Split, raftguard.NoQuorum, raftguard.Provisional, raftguard.Diverged, Collapse, guard.WritesLost,
}

func (e Evidence) raftProblems() (problems []Problem) {
	for _, db := range e.Raft {
		for _, p := range db.Problems {
			level := Warning
			p.Message = "in " + strings.ToUpper(db.DB) + ", " + p.Message
			if slices.Contains(criticalInRaft, p.Code) {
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
	return e.adviseRestoreInRaft(append(problems, e.warnings()...))
}
