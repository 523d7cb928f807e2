package loss

import (
	"context"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// mostEnded is how many losses that are no longer open NB goes on telling of, and mostUncertain how many that may be teardowns.
const mostEnded, mostUncertain = 10, 20

// Record returns the operations that write a loss into a database's global row, in the place of what that had of it.
// They fail if somebody has changed that meanwhile. The records are those that the row has.
func Record(db ovn.DB, loss history.Recorded, records []history.Recorded) []ovsdb.Operation {
	const column = "external_ids"
	if loss.State != history.IsOpen {
		loss.Probes, loss.Judged = nil, nil
	}
	everyRow, text := ovsdb.Where{}, versioned.Encode(loss)
	operations := []ovsdb.Operation{
		ovsdb.Require(db.Global(), everyRow, true),
		ovsdb.AddKey(db.Global(), everyRow, column, loss.Key(), text),
	}
	ended, uncertain := 0, 0
	for _, r := range slices.Backward(records) {
		switch {
		case r.ID == loss.ID:
			operations[0] = ovsdb.Require(db.Global(), ovsdb.Where{{column, "includes", ovsdb.Map(r.Key(), r.Stored())}}, true)
			operations[1] = ovsdb.SetKey(db.Global(), everyRow, column, loss.Key(), text)
		case r.State == history.IsOpen && r.IsCertain:
		case r.State == history.IsOpen && uncertain < mostUncertain:
			uncertain++
		case r.State != history.IsOpen && ended < mostEnded:
			ended++
		default:
			operations = append(operations, ovsdb.DropKey(db.Global(), everyRow, column, r.Key()))
		}
	}
	return append(operations, ovsdb.Comment("ovndb-ocf: loss "+string(loss.ID)+" is "+string(loss.State)))
}

// MakeGlobalRow gives a database that has lost its global row another, as northd would if it were not held.
func MakeGlobalRow(ctx context.Context, conn *ovsdb.Conn, db ovn.DB) error {
	isAbsent := ovsdb.Require(db.Global(), ovsdb.Where{}, false)
	_, err := conn.Transact(ctx, db.Name(), isAbsent, ovsdb.Insert(db.Global(), "global", ovsdb.Columns{}))
	if ovsdb.IsRefusal(err) {
		return nil
	}
	return err
}

// RecordsOn asks a server for its records.
func RecordsOn(ctx context.Context, conn *ovsdb.Conn, db ovn.DB) ([]history.Recorded, error) {
	results, err := conn.Transact(ctx, db.Name(), ovsdb.Select(db.Global(), "external_ids"))
	if err != nil || len(results[0].Rows) == 0 {
		return nil, err
	}
	return history.RecordedIn(results[0].Rows[0]["external_ids"]), nil
}

// End gives a loss its last state on a server. A watcher may be adding to its record at the same moment.
func End(ctx context.Context, conn *ovsdb.Conn, db ovn.DB, loss history.Recorded, state history.LossState) (err error) {
	if err := MakeGlobalRow(ctx, conn, db); err != nil {
		return err
	}
	for range 3 {
		var records []history.Recorded
		if records, err = RecordsOn(ctx, conn, db); err != nil {
			break
		}
		if at := slices.IndexFunc(records, loss.IsSameAs); at >= 0 {
			loss = records[at]
		}
		loss.State = state
		_, err = conn.Transact(ctx, db.Name(), Record(db, loss, records)...)
		if !ovsdb.IsRefusal(err) {
			break
		}
	}
	return err
}
