// Package status turns what a controller can see into a row for each node, the
// problems, and the command to type next. It does no I/O.
package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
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
	Corosync pacemaker.Timeouts
	// Bundle is nil unless the resource is in one. InContainer says that the command runs inside it.
	Bundle      *pacemaker.Bundle
	InContainer bool
	// RunsShellAgent says that this node's agent is known to be another, whatever has been published for it.
	RunsShellAgent bool

	// Own is this node's files, if it has any, and NBFile the path of one. Loss is one that NB's log shows.
	Own    *guard.Copy
	NBFile string
	Loss   *history.Loss
	// Losses has those on record, in any state. IsWatched says that a process on this node would put one there.
	Losses    []history.Recorded
	IsWatched bool
	// Files and Disk go with Own.
	Files ovn.Pair[dbfile.FileSurvey]
	Disk  guard.Disk
	// Sockets are this host's connections, or nil if they say nothing of the servers.
	Sockets []process.Socket
	// Events are this node's, oldest first.
	Events []events.Event
	// Master is what the master answers, or MasterFault why it does not.
	Master      *guard.Copy
	MasterFault error
	// Saved is the best copy that this node keeps or can reach, if its own NB is empty.
	Saved *guard.Saved
	// Published is the lost writes that NB tells of, on this node or on the master.
	Published []guard.LostWrites
	// Snapshots are this node's, newest first.
	Snapshots []snapshot.Snapshot
	// Journal is nil if this node has none, and Brake if SB does not answer. ServesNB says that a server has this node's NB open.
	Journal  *Journal
	Brake    *Brake
	Backups  []backup.Progress
	ServesNB bool
	// Raft is set if the databases run under Raft. There is then no master, and no report.
	Raft []Database
	// Findings are those of package check, which has seen all of the above.
	Findings []Finding
}

// Status is the cluster as an operator needs it.
type Status struct {
	Level Level `json:"level"`
	// Summary is the first problem in one sentence, and Command what to type next.
	Summary string `json:"summary"`
	Command string `json:"command"`

	Mode      string            `json:"mode"`
	Resource  string            `json:"resource"`
	Node      guard.Node        `json:"node"`
	Pacemaker bool              `json:"pacemaker"`
	Master    guard.Node        `json:"master"`
	Nodes     []Row             `json:"nodes"`
	Raft      []Database        `json:"raft"`
	Witness   *guard.Witness    `json:"witness"`
	Snapshot  *Snapshot         `json:"snapshot"`
	Journal   *Journal          `json:"journal"`
	Brake     *Brake            `json:"brake"`
	Backups   []backup.Progress `json:"backups"`
	// Losses lists those that are open.
	Losses []history.Recorded `json:"losses"`
	// LostWrites lists those that nobody has dismissed.
	LostWrites []guard.LostWrites `json:"lost_writes"`
	// Problems has the gravest first.
	Problems []Problem `json:"problems"`
	// Tuning has a sentence for each setting that would shorten an outage. It leaves the level alone.
	Tuning []string `json:"tuning"`

	evidence Evidence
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

// Judge works out the status.
func (e Evidence) Judge() Status {
	e = e.withoutLeftovers()
	s := Status{
		Mode: "active-backup", Resource: e.Resource, Node: e.Node, Pacemaker: e.Fault == nil,
		Witness: e.View.Witness, Raft: e.Raft, Journal: e.Journal, Brake: e.Brake, Backups: e.Backups,
		evidence: e,
	}
	if i := slices.IndexFunc(e.Snapshots, func(s snapshot.Snapshot) bool { return s.Fault() == nil }); i >= 0 {
		newest := e.Snapshots[i]
		s.Snapshot = &Snapshot{newest.ID, newest.Taken, e.Own != nil && e.Own.HasRowsOf(newest.Copy), newest.Copy.Counts}
	}
	if e.Raft != nil {
		s.Mode, s.Summary, s.Problems = "raft", "each database is one cluster, with every member connected", e.raftProblems()
	} else {
		s.Master, s.Nodes, s.Tuning = e.View.Master(), e.rows(), e.tuning()
		s.Summary = string(s.Master) + " is the master, and every follower is in sync"
		s.Problems = append(e.health(s.Nodes), e.problems(s.Nodes)...)
	}
	s.Losses = e.openLosses()
	toUndo := slices.Concat(e.hold(), e.recorded(s.Losses), e.collapse())
	// An undo needs an NB that takes writes, so getting one comes first.
	if e.hasNoMaster() || e.Raft != nil && !e.followsLeader(ovn.NB.Short()) {
		s.Problems = slices.Concat(s.Problems, toUndo)
	} else {
		s.Problems = slices.Concat(toUndo, s.Problems)
	}
	s.Problems = slices.Concat(s.Problems, e.possibleLoss(), e.found())
	s.LostWrites = e.openLostWrites()
	s.Problems = withLostWrites(s.Problems, s.LostWrites)
	slices.SortStableFunc(s.Problems, func(a, b Problem) int { return cmp.Compare(b.Level, a.Level) })
	if len(s.Problems) > 0 {
		s.Level, s.Summary, s.Command = s.Problems[0].Level, s.Problems[0].Message, s.Problems[0].Command
	}
	return s
}

// Counts returns the size of the master's copy, or else of this node's.
func (s Status) Counts() (guard.Counts, bool) {
	if live := cmp.Or(s.evidence.liveCopy(s.Master), s.evidence.Own); live != nil {
		return live.Counts, true
	}
	return guard.Counts{}, false
}
