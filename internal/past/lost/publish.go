package lost

import (
	"context"
	"errors"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

const column = "external_ids"

// Database is a live NB or IC-NB. Its global row tells every node of the losses, even while the node that keeps one is down.
type Database struct {
	DB       ovn.DB
	Transact func(context.Context, ...ovsdb.Operation) ([]ovsdb.Result, error)
}

// Published lists the losses that the database has, dismissed or not.
func (d Database) Published(ctx context.Context) ([]guard.LostWrites, error) {
	results, err := d.Transact(ctx, ovsdb.Select(d.DB.Global(), column))
	if err != nil || len(results[0].Rows) == 0 {
		return nil, err
	}
	return dbfile.LossesIn(results[0].Rows[0][column]), nil
}

// Publish adds the losses that some nodes have Open, and drops a dismissed one once its node has let go of it.
// It writes nothing if there is nothing to change.
func (d Database) Publish(ctx context.Context, open map[guard.Node][]guard.LostWrites) error {
	published, err := d.Published(ctx)
	if err != nil {
		return err
	}
	var operations []ovsdb.Operation
	for _, losses := range open {
		for _, loss := range losses {
			if !has(published, loss.ID) {
				operations = append(operations, ovsdb.AddKey(d.DB.Global(), ovsdb.Where{}, column, dbfile.LossKey(loss.ID), loss.Encode()))
			}
		}
	}
	for _, loss := range published {
		kept, hasTold := open[loss.Node]
		if loss.Dismissed && hasTold && !has(kept, loss.ID) {
			operations = append(operations, ovsdb.DropKey(d.DB.Global(), ovsdb.Where{}, column, dbfile.LossKey(loss.ID)))
		}
	}
	if len(operations) == 0 {
		return nil
	}
	_, err = d.Transact(ctx, append(operations, ovsdb.Comment("ovndb-ocf: lost writes"))...)
	return err
}

// Dismiss records that an operator accepts a loss.
func (d Database) Dismiss(ctx context.Context, loss guard.LostWrites) error {
	loss.Dismissed = true
	results, err := d.Transact(ctx,
		ovsdb.SetKey(d.DB.Global(), ovsdb.Where{}, column, dbfile.LossKey(loss.ID), loss.Encode()),
		ovsdb.Comment("ovndb-ocf: accept --loss"))
	if err == nil && results[0].Count != 1 {
		return errors.New("the database has no global row")
	}
	return err
}

func has(losses []guard.LostWrites, id guard.LossID) bool {
	return slices.ContainsFunc(losses, func(loss guard.LostWrites) bool { return loss.ID == id })
}
