package node

import (
	"context"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
)

// BrakeControl is an operator's way to read and change the brake, which is kept in SB.
type BrakeControl struct {
	Databases Databases
	// Pacemaker takes a request that RBAC refuses.
	Pacemaker pacemaker.Client
	Log       events.Log
}

// Brake returns that way from this host.
func (h Host) Brake() BrakeControl {
	return BrakeControl{Databases: h.Databases(), Pacemaker: h.Pacemaker, Log: h.Events()}
}

// State asks SB.
func (b BrakeControl) State(ctx context.Context) (state brake.State, err error) {
	err = b.Databases.With(ctx, ovn.SB, func(ctx context.Context, sb *ovsdb.Conn) (err error) {
		state, err = brake.Read(ctx, sb)
		return err
	})
	return state, err
}

// Switch is brake.Switch, and logs the decision.
func (b BrakeControl) Switch(ctx context.Context, action brake.Action, ports int) (brake.State, error) {
	state, err := b.change(ctx, brake.Change{Action: action, Ports: ports})
	if err == nil {
		b.Log.Record(events.Override, state, "an operator turned the brake %s", action)
	}
	return state, err
}

// Release ends a hold, and logs the decision.
func (b BrakeControl) Release(ctx context.Context, state brake.State) error {
	_, err := b.change(ctx, brake.Change{Action: brake.EndHold, Seen: state})
	if err == nil {
		b.Log.Record(events.Override, state, "an operator released the brake's hold on northd")
	}
	return err
}

// LetThrough says that a hold's losses were meant, and ends it. A hold can end without NB.
func (b BrakeControl) LetThrough(ctx context.Context, state brake.State, nb LossRecords) error {
	losses, _ := nb.List(ctx) // they then stay open
	var unrecorded error
	for _, record := range losses.Open() {
		if state.Hold.Covers(record) && unrecorded == nil {
			unrecorded = nb.End(ctx, record, history.WasMeant)
		}
	}
	err := b.Release(ctx, state)
	if err != nil || unrecorded == nil {
		return err
	}
	return fmt.Errorf("the hold has ended, and its loss is still open: %w; see: ovndb-ocf losses", unrecorded)
}

// change has the master's node make the change if RBAC refuses it here.
func (b BrakeControl) change(ctx context.Context, change brake.Change) (brake.State, error) {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	sb, err := b.Databases.dialToWrite(ctx, ovn.SB)
	if err != nil {
		return brake.State{}, err
	}
	defer sb.Close()
	state, err := change.Apply(ctx, sb)
	if ovsdb.IsForbidden(err) {
		return change.Request(ctx, sb, b.Pacemaker)
	}
	return state, err
}
