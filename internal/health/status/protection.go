package status

import (
	"cmp"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
)

// Journal is this node's journal of NB.
type Journal struct {
	Since time.Time `json:"since"`
	// Recording says that a process looks after it, and Paused that this process cannot write it, or SB's.
	Recording bool `json:"recording"`
	Paused    bool `json:"paused"`
}

// Brake is the cluster's brake. Armed says that this node would notice a loss.
type Brake struct {
	brake.State `json:",embed"`
	Armed       bool `json:"armed"`
}

// IsHeld may be asked of nil.
func (b *Brake) IsHeld() bool { return b != nil && b.Hold != nil }

// IsUnarmed reports whether an operator has turned it on, and this node would not notice a loss.
func (b *Brake) IsUnarmed() bool { return b != nil && b.On && !b.Default && !b.Armed }

// HoldProblem says what a hold means, and what to do.
func HoldProblem(hold brake.Hold) Problem {
	return problem(Critical, Held, "ovndb-ocf undo",
		"the brake holds northd, because a loss in NB from %s on reaches %d bound ports; "+
			"%s, and no change to a network takes effect; "+
			"if the loss was meant, run ovndb-ocf brake release, and otherwise undo it",
		hold.Since.Local().Format(time.RFC3339), hold.Ports, hold.Outcome())
}

func (e Evidence) hold() []Problem {
	if !e.Brake.IsHeld() {
		return nil
	}
	return []Problem{HoldProblem(*e.Brake.Hold)}
}

// protection names what would keep a loss from being stopped, or from being undone.
func (e Evidence) protection() (problems []Problem) {
	if e.Brake.IsUnarmed() && e.ServesNB {
		problems = append(problems, problem(Warning, Unarmed, "systemctl enable --now ovndb-watch",
			"the brake is on, but nothing on %s watches for a loss; "+
				"under this agent the next monitor mends that, and otherwise start the service", e.Node).on(e.Node))
	}
	if e.Journal != nil && e.Journal.Paused && !e.Disk.IsFull() && e.Disk.State != guard.DiskLow {
		problems = append(problems, problem(Warning, Unrecorded, "df -h",
			"the journal on %s is paused, so changes may not be there to undo; free some space, or raise journal_max_mb",
			e.Node).on(e.Node))
	}
	for _, p := range e.Backups {
		if p.IsLate(e.Now) {
			why := cmp.Or(p.Fault, `"backup run" does not run, or hangs`)
			problems = append(problems, problem(Warning, Unshipped, "systemctl status ovndb-backup",
				"the backup from %s to %s is %v behind: %s; if that place is no longer used, remove %s",
				e.Node, p.Place, p.Behind(e.Now).Round(time.Second), why, p.File).on(e.Node))
		}
	}
	return problems
}

func (s Status) protectionMetrics(e *exposition) {
	isRecording := s.Journal != nil && s.Journal.Recording && !s.Journal.Paused
	e.gauge("journal_recording", "Whether this node records its journal.")(bit(isRecording))
	e.gauge("journal_paused", "Whether this node's journal lacks the room to go on.")(bit(s.Journal != nil && s.Journal.Paused))
	if s.Journal != nil {
		e.gauge("journal_start_timestamp_seconds", "The earliest time in this node's journal of NB.")(s.Journal.Since.Unix())
	}
	s.backupMetrics(e)
	if s.Brake != nil {
		e.gauge("brake_on", "Whether the brake is on.")(bit(s.Brake.On))
		e.gauge("brake_held", "Whether the brake holds northd.")(bit(s.Brake.IsHeld()))
		e.gauge("brake_unarmed", "Whether the brake is on, and this node would not notice a loss.")(bit(s.has(Unarmed)))
	}
}

func (s Status) backupMetrics(e *exposition) {
	if len(s.Backups) == 0 {
		return
	}
	each := func(name, help string, value func(backup.Progress) int64) {
		sample := e.gauge(name, help, "place")
		for _, p := range s.Backups {
			sample(value(p), p.Place)
		}
	}
	each("backup_late", "Whether the place lacks writes that it should have by now.", func(p backup.Progress) int64 {
		return bit(p.IsLate(s.evidence.Now))
	})
	each("backup_caught_up_timestamp_seconds", "When the place last had every write of this node, or 0.", func(p backup.Progress) int64 {
		return max(p.CaughtUp.Unix(), 0)
	})
	each("backup_last_write_timestamp_seconds", "When this node last shipped a write, or 0.", func(p backup.Progress) int64 {
		return max(p.LastWrite.Unix(), 0)
	})
	each("backup_verified_timestamp_seconds", "When any host last verified the place, or 0.", func(p backup.Progress) int64 {
		return max(p.Verified.Unix(), 0)
	})
}
