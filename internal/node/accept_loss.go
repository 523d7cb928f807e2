package node

import (
	"context"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// LossAcceptance is the plan to say that a loss was meant.
type LossAcceptance struct {
	DB ovn.DB
	// Record or Writes is the loss.
	Record *history.Recorded
	Writes *guard.LostWrites
	// IsHeld says that the brake holds for it. BrakeControl.LetThrough then ends both, in the place of CarryOut.
	IsHeld bool

	records LossRecords
}

// PlanLossAcceptance changes nothing.
func PlanLossAcceptance(ctx context.Context, all []LossRecords, control BrakeControl, id guard.LossID) (LossAcceptance, error) {
	records, losses, err := FindLoss(ctx, all, id)
	if err != nil {
		return LossAcceptance{}, err
	}
	plan := LossAcceptance{DB: records.DB, records: records}
	plan.Record, plan.Writes, err = losses.Find(id)
	if plan.Record != nil && plan.IsOpen() && plan.DB == ovn.NB {
		state, _ := control.State(ctx) // without SB nothing holds
		plan.IsHeld = state.Hold != nil && state.Hold.Loss == id
	}
	return plan, err
}

// IsOpen reports whether nobody has ended the loss.
func (p LossAcceptance) IsOpen() bool {
	if p.Record != nil {
		return p.Record.State == history.IsOpen
	}
	return !p.Writes.Dismissed
}

// CarryOut ends the loss's alarm on every node.
func (p LossAcceptance) CarryOut(ctx context.Context) error {
	if p.Record != nil {
		return p.records.End(ctx, *p.Record, history.WasMeant)
	}
	return p.records.Dismiss(ctx, *p.Writes)
}
