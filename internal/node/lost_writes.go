package node

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/lost"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// OpenLoss is lost writes that nobody has dismissed, with the database that lacks them.
type OpenLoss struct {
	guard.LostWrites
	db ovn.DB
}

// FindLoss looks in the live databases, the nodes' reports and this node's snapshots.
func (h Host) FindLoss(ctx context.Context, id string) (OpenLoss, error) {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	wanted := guard.LossID(strings.ToLower(strings.TrimSpace(id)))
	var others []string
	for _, db := range h.WatchedDBs() {
		if db.Side() != ovn.NB {
			continue
		}
		h.Interconnect = db.IsInterconnect()
		published, err := h.live(db).Published(ctx)
		if err != nil {
			return OpenLoss{}, err
		}
		for _, loss := range guard.OpenLosses(published, h.reportedLosses(ctx), lost.In(h.Stores().Openable())) {
			if loss.ID == wanted {
				return OpenLoss{loss, db}, nil
			}
			others = append(others, string(loss.ID))
		}
	}
	if len(others) == 0 {
		return OpenLoss{}, fmt.Errorf("no loss is open, so there is none with the ID %q", id)
	}
	return OpenLoss{}, fmt.Errorf("no open loss has the ID %q; there is: %s", id, strings.Join(others, ", "))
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

// DismissLoss ends the alarm on every node. The node that keeps the copy then leaves it to the snapshots' retention.
func (h Host) DismissLoss(ctx context.Context, loss OpenLoss) error {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	if err := h.live(loss.db).Dismiss(ctx, loss.LostWrites); err != nil {
		return fmt.Errorf("record that in %v: %w", loss.db, err)
	}
	h.Record(events.Override, loss.LostWrites, "an operator accepted the loss %s: %v", loss.ID, loss.LostWrites)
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
