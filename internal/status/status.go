// Package status turns what a controller can see into a row for each node, the
// problems, and the command to type next. It does no I/O.
package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// Level is how bad things are. Its number is the exit code that monitoring plugins use.
type Level int

// The levels.
const (
	Healthy Level = iota
	Warning
	Critical
	Unknown
)

func (l Level) String() string { return [...]string{"healthy", "warning", "critical", "unknown"}[l] }

// MarshalText writes the level's name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// Evidence is what one controller can see.
type Evidence struct {
	Now  time.Time
	Node guard.Node
	// Resource is the clone or bundle, and "" if there is none. Fault says why Pacemaker cannot be asked.
	Resource string
	Fault    error
	View     pacemaker.View
	Policy   guard.Policy
	// Bundle is nil unless the resource is in one. InContainer says that the command runs inside it.
	Bundle      *pacemaker.Bundle
	InContainer bool

	// Own is this node's files, if it has any, and NBFile the path of one. Loss is one that NB's log shows.
	Own    *guard.Copy
	NBFile string
	Loss   *history.Loss
	// Master is what the master answers, or MasterFault why it does not.
	Master      *guard.Copy
	MasterFault error
	// Snapshots are this node's, newest first.
	Snapshots []snapshot.Snapshot
	// Raft is set in place of the rest if the databases run under Raft.
	Raft []Database
}

// Status is the cluster as an operator needs it.
type Status struct {
	Level Level `json:"level"`
	// Summary is the first problem in one sentence, and Command what to type next.
	Summary string `json:"summary"`
	Command string `json:"command"`

	Mode      string         `json:"mode"`
	Resource  string         `json:"resource"`
	Node      guard.Node     `json:"node"`
	Pacemaker bool           `json:"pacemaker"`
	Master    guard.Node     `json:"master"`
	Nodes     []Row          `json:"nodes"`
	Raft      []Database     `json:"raft"`
	Witness   *guard.Witness `json:"witness"`
	Snapshot  *Snapshot      `json:"snapshot"`
	// Problems has the gravest first.
	Problems []Problem `json:"problems"`
}

// Problem is something that an operator should look at.
type Problem struct {
	Level         Level `json:"level"`
	guard.Problem `json:",embed"`
}

// Snapshot is this node's newest good snapshot.
type Snapshot struct {
	ID    string    `json:"id"`
	Taken time.Time `json:"taken"`
	// Current says that the node's copy has not changed since.
	Current bool         `json:"current"`
	Counts  guard.Counts `json:"counts"`
}

// Agent is what runs a node's replica.
type Agent string

// The agents.
const (
	NoAgent    Agent = ""
	OurAgent   Agent = "ovndb-ocf"
	ShellAgent Agent = "shell"
)

// Row is one node.
type Row struct {
	Node guard.Node `json:"node"`
	// Role is Pacemaker's, or "standby", "offline" or "unknown".
	Role  string      `json:"role"`
	Agent Agent       `json:"agent"`
	Copy  *guard.Copy `json:"copy"`
	// Reported says that the copy has moved on since it was described.
	Reported    bool           `json:"reported"`
	Replication string         `json:"replication"`
	InSync      *bool          `json:"in_sync"`
	Verdict     guard.Outcome  `json:"verdict"`
	Reasons     []guard.Reason `json:"reasons"`
	// Status and Warning are the texts that "pcs status --full" shows.
	Status  string `json:"status"`
	Warning string `json:"warning"`
}

// Judge works out the status.
func (e Evidence) Judge() Status {
	s := Status{Mode: "active-backup", Resource: e.Resource, Node: e.Node, Pacemaker: e.Fault == nil, Witness: e.View.Witness, Raft: e.Raft}
	if i := slices.IndexFunc(e.Snapshots, func(s snapshot.Snapshot) bool { return s.IsGood() || s.IsClustered() }); i >= 0 {
		newest := e.Snapshots[i]
		s.Snapshot = &Snapshot{newest.ID, newest.Taken, e.Own != nil && e.Own.Fingerprint() == newest.Copy.Fingerprint(), newest.Copy.Counts}
	}
	if e.Raft != nil {
		s.Mode, s.Summary, s.Problems = "raft", "each database is one cluster, with every member connected", e.raftProblems()
	} else {
		s.Master, s.Nodes = e.View.Master(), e.rows()
		s.Summary, s.Problems = string(s.Master)+" is the master, and every follower is in sync", e.problems(s.Nodes)
	}
	s.Problems = append(s.Problems, e.collapse()...)
	slices.SortStableFunc(s.Problems, func(a, b Problem) int { return cmp.Compare(b.Level, a.Level) })
	if len(s.Problems) > 0 {
		s.Level, s.Summary, s.Command = s.Problems[0].Level, s.Problems[0].Message, s.Problems[0].Command
	}
	return s
}

func (e Evidence) rows() (rows []Row) {
	election := e.View.Election()
	election.Now, election.Policy = e.Now, e.Policy
	verdicts, master := election.Decide(), e.View.Master()
	nodes := e.View.Nodes()
	if len(nodes) == 0 {
		nodes = []guard.Node{e.Node}
	}
	for _, node := range nodes {
		host := e.View.Hosts[node]
		report, reported := e.View.Reports[node]
		if !host.MayRun && !reported && node != e.Node && host.Score == nil {
			continue
		}
		row := Row{Node: node, Role: e.roleOf(host), Status: host.Status, Warning: host.Warning}
		verdict := verdicts[node]
		switch {
		case reported:
			row.Agent, row.Copy, row.Reported = OurAgent, &report.Copy, report.Follows != "" || report.Serves
			if master != "" {
				verdict = election.Qualify(node)
			}
		case e.View.IsUnguarded(node):
			row.Agent = ShellAgent
		}
		if live := e.liveCopy(node); live != nil && (row.Copy == nil || row.Reported) {
			if row.Copy, row.Reported = live, false; !reported {
				// What the guard would say, although nothing acts on it.
				verdict = guard.QualifyLive(*live, e.View.Witness)
			}
		}
		if node == master && reported {
			verdict = guard.Verdict{Outcome: guard.Promote}
		}
		row.Verdict, row.Reasons = verdict.Outcome, verdict.Reasons
		row.Replication, row.InSync = replicationOf(row, report, master)
		rows = append(rows, row)
	}
	return rows
}

func (e Evidence) liveCopy(node guard.Node) *guard.Copy {
	switch {
	case node == e.Node && e.Own != nil:
		return e.Own
	case node == e.View.Master():
		return e.Master
	}
	return nil
}

func (e Evidence) roleOf(host pacemaker.Host) string {
	switch {
	case e.Fault != nil:
		return "unknown"
	case !host.Online:
		return "offline"
	case host.Gone && host.Role == pacemaker.Stopped:
		return "standby"
	}
	return string(host.Role)
}

func replicationOf(row Row, report guard.Report, master guard.Node) (text string, inSync *bool) {
	switch {
	case row.Node == master:
		return "master", nil
	case row.Role != string(pacemaker.Unpromoted):
		return "", nil
	case row.Agent == ShellAgent:
		return "unknown", nil
	case master == "":
		return "parked", nil
	case report.Follows != master:
		return "not following", new(false)
	case strings.HasPrefix(row.Status, "waiting: syncing") || !report.Synced:
		return "syncing", new(false)
	case !report.Link.IsValid() || row.Verdict != guard.Promote:
		return "out of sync", new(false)
	}
	return "in sync", new(true)
}
