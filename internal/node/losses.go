package node

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/lost"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
)

// Losses is those that a database and this node know of, in any state, the oldest first.
type Losses struct {
	// Taken has what transactions took, and Writes what failovers lost.
	Taken  []history.Recorded `json:"losses"`
	Writes []guard.LostWrites `json:"lost_writes"`
}

// Open returns those of Taken that nobody has ended.
func (l Losses) Open() []history.Recorded {
	return slices.DeleteFunc(slices.Clone(l.Taken), func(r history.Recorded) bool { return r.State != history.IsOpen })
}

// Find returns one or the other.
func (l Losses) Find(id guard.LossID) (*history.Recorded, *guard.LostWrites, error) {
	var others []string
	for _, r := range l.Taken {
		if r.ID == id {
			return &r, nil, nil
		} else if r.State == history.IsOpen {
			others = append(others, string(r.ID))
		}
	}
	for _, writes := range l.Writes {
		if writes.ID == id {
			return nil, &writes, nil
		} else if !writes.Dismissed {
			others = append(others, string(writes.ID))
		}
	}
	if len(others) == 0 {
		return nil, nil, fmt.Errorf("no loss is open, so there is none with the ID %q", id)
	}
	return nil, nil, fmt.Errorf("no open loss has the ID %q; there is: %s", id, strings.Join(others, ", "))
}

// Losses looks in the live database, the nodes' reports, and this node's journal and snapshots.
func (h Host) Losses(ctx context.Context, db ovn.DB) (Losses, error) {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	h.Interconnect = db.IsInterconnect()
	conn, err := h.Dial(ctx, db)
	if err != nil {
		return Losses{}, err
	}
	defer conn.Close()
	records, err := loss.RecordsOn(ctx, conn, db)
	if err != nil {
		return Losses{}, err
	}
	published, err := h.live(db).Published(ctx)
	writes := guard.EachLoss(published, h.reportedLosses(ctx), lost.In(h.Stores().Openable()))
	return Losses{history.WithPending(records, h.Journal(db).Pending()), writes}, err
}

// FindLoss looks among the losses of NB and of IC-NB.
func (h Host) FindLoss(ctx context.Context, id guard.LossID) (db ovn.DB, losses Losses, err error) {
	for _, db = range h.WatchedDBs() {
		if db.Side() != ovn.NB {
			continue
		}
		losses, err = h.Losses(ctx, db)
		if err != nil {
			return db, losses, err
		}
		_, _, err = losses.Find(id)
		if err == nil {
			break
		}
	}
	return db, losses, err
}

func (h Host) reportedLosses(ctx context.Context) (losses []guard.LostWrites) {
	if h.Fault != nil || h.RunsRaft() || h.Interconnect {
		return nil
	}
	for _, report := range h.Cluster.WithReports(ctx, h.View()).Reports {
		losses = slices.Concat(losses, report.Lost)
	}
	return losses
}

// EndLoss gives a loss its last state, for every node.
func (h Host) EndLoss(ctx context.Context, db ovn.DB, record history.Recorded, state history.LossState) error {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	conn, err := h.Dial(ctx, db)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := loss.End(ctx, conn, db, record, state); err != nil {
		return fmt.Errorf("record that in %v: %w", db, err)
	}
	if state == history.WasMeant {
		h.Record(events.Override, record.Loss, "an operator accepted the loss %s, of %s", record.ID, record.Deleted())
	}
	return nil
}

// LetThrough says that a hold's losses were meant, and ends it. A hold can end without NB.
func (h Host) LetThrough(ctx context.Context, state brake.State) error {
	losses, _ := h.Losses(ctx, ovn.NB) // they then stay open
	var unrecorded error
	for _, record := range losses.Open() {
		if state.Hold.Covers(record) && unrecorded == nil {
			unrecorded = h.EndLoss(ctx, ovn.NB, record, history.WasMeant)
		}
	}
	if err := h.ReleaseBrake(ctx, state); err != nil || unrecorded == nil {
		return err
	}
	return fmt.Errorf("the hold has ended, and its loss is still open: %w; see: ovndb-ocf losses", unrecorded)
}

// DismissLoss ends the alarm about lost writes on every node. The node that keeps the copy then leaves it to the snapshots' retention.
func (h Host) DismissLoss(ctx context.Context, db ovn.DB, writes guard.LostWrites) error {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	if err := h.live(db).Dismiss(ctx, writes); err != nil {
		return fmt.Errorf("record that in %v: %w", db, err)
	}
	writes.Dismissed = true
	lost.Open(h.Stores().Openable(), []guard.LostWrites{writes})
	if !writes.Undone {
		h.Record(events.Override, writes, "an operator accepted the loss %s: %v", writes.ID, writes)
	}
	return nil
}

func (h Host) live(db ovn.DB) lost.Database {
	transact := func(ctx context.Context, operations ...ovsdb.Operation) ([]ovsdb.Result, error) {
		conn, err := h.Dial(ctx, db)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		return conn.Transact(ctx, db.Name(), operations...)
	}
	return lost.Database{DB: db, Transact: transact}
}
