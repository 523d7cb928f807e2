package node

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/lost"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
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

// LossRecords is all that tells of the losses of NB, or of IC-NB.
type LossRecords struct {
	DB        ovn.DB
	Databases Databases
	// Journal has the losses that the database does not tell of yet, and Stores the copies that have lost writes.
	Journal journal.Journal
	Stores  snapshot.Stores
	// Reports asks the other nodes. It is nil where they publish none.
	Reports func(context.Context) map[guard.Node]guard.Report
	Log     events.Log
}

// Losses returns those records as this host reaches them.
func (h Host) Losses(db ovn.DB) LossRecords {
	records := LossRecords{DB: db, Databases: h.Databases(), Journal: h.Journal(db), Log: h.Events()}
	h.Interconnect = db.IsInterconnect()
	records.Stores = h.Stores()
	if h.Fault == nil && !h.RunsRaft() && !h.Interconnect {
		records.Reports = func(ctx context.Context) map[guard.Node]guard.Report {
			return h.Pacemaker.WithReports(ctx, h.View()).Reports
		}
	}
	return records
}

// AllLosses returns the records of NB and of IC-NB, as far as this host has those.
func (h Host) AllLosses() (all []LossRecords) {
	for _, db := range h.WatchedDBs() {
		if db.Side() == ovn.NB {
			all = append(all, h.Losses(db))
		}
	}
	return all
}

// List looks in the live database, the nodes' reports, and this node's journal and snapshots.
func (l LossRecords) List(ctx context.Context) (Losses, error) {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	keys, err := l.globalKeys(ctx)
	if err != nil {
		return Losses{}, err
	}
	return Losses{
		Taken:  history.WithPending(history.RecordedIn(keys), l.Journal.Pending()),
		Writes: guard.EachLoss(dbfile.LossesIn(keys), l.reported(ctx), lost.In(l.Stores.Openable())),
	}, nil
}

// globalKeys reads the global row's external_ids, which have both kinds of loss.
func (l LossRecords) globalKeys(ctx context.Context) (ovsdb.Datum, error) {
	results, err := l.transact(ctx, ovsdb.Select(l.DB.Global(), "external_ids"))
	if err != nil || len(results[0].Rows) == 0 {
		return "", err
	}
	return results[0].Rows[0]["external_ids"], nil
}

func (l LossRecords) transact(ctx context.Context, operations ...ovsdb.Operation) (results []ovsdb.Result, err error) {
	err = l.Databases.With(ctx, l.DB, func(ctx context.Context, conn *ovsdb.Conn) (err error) {
		results, err = conn.Transact(ctx, l.DB.Name(), operations...)
		return err
	})
	return results, err
}

func (l LossRecords) reported(ctx context.Context) (losses []guard.LostWrites) {
	if l.Reports == nil {
		return nil
	}
	for _, report := range l.Reports(ctx) {
		losses = append(losses, report.Lost...)
	}
	return losses
}

// FindLoss returns the first records that have a loss, and all that those list.
func FindLoss(ctx context.Context, all []LossRecords, id guard.LossID) (records LossRecords, losses Losses, err error) {
	for _, records = range all {
		losses, err = records.List(ctx)
		if err != nil {
			break
		}
		_, _, err = losses.Find(id)
		if err == nil {
			break
		}
	}
	return records, losses, err
}

// End gives a loss its last state, for every node.
func (l LossRecords) End(ctx context.Context, record history.Recorded, state history.LossState) error {
	return l.Databases.With(ctx, l.DB, func(ctx context.Context, conn *ovsdb.Conn) error {
		if err := loss.End(ctx, conn, l.DB, record, state); err != nil {
			return fmt.Errorf("record that in %v: %w", l.DB, err)
		}
		if state == history.WasMeant {
			l.Log.Record(events.Override, record.Loss, "an operator accepted the loss %s, of %s", record.ID, record.Deleted())
		}
		return nil
	})
}

// Dismiss ends the alarm about lost writes on every node. The node that keeps the copy then leaves it to the snapshots' retention.
func (l LossRecords) Dismiss(ctx context.Context, writes guard.LostWrites) error {
	live := lost.Database{DB: l.DB, Transact: l.transact}
	if err := live.Dismiss(ctx, writes); err != nil {
		return fmt.Errorf("record that in %v: %w", l.DB, err)
	}
	writes.Dismissed = true
	if !writes.Undone {
		l.Log.Record(events.Override, writes, "an operator accepted the loss %s: %v", writes.ID, writes)
	}
	return nil
}
