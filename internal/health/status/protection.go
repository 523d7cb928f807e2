package status

import (
	"time"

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

func (s Status) brakeMetrics(e *exposition) {
	if s.Brake != nil {
		e.gauge("brake_on", "Whether the brake is on.")(bit(s.Brake.On))
		e.gauge("brake_held", "Whether the brake holds northd.")(bit(s.Brake.IsHeld()))
	}
}
