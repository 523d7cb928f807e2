package lost

import (
	"context"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Since returns what some logs have changed after their last state with a digest, and whether they have such a state.
func Since(ctx context.Context, logs []history.Log, fork guard.Digest) (writes Writes, found bool, err error) {
	var sum ovsdb.Sum
	var net ovsdb.Net
	walker := history.Walker{Keep: ovsdb.KeepAll, Track: true}
	walker.Visit = func(db *ovsdb.Database, entry history.Entry) {
		if entry.First && !entry.IsNewFile {
			sum = db.Sum(isTenantColumn)
		} else {
			sum.Apply(entry.Changes, isTenantColumn)
		}
		if fork.Begins(guard.Digest(sum.String())) {
			net, found = ovsdb.Net{}, true
		} else if found {
			net.Add(entry.Changes)
		}
	}
	err = walker.Walk(ctx, logs)
	return Writes{Rows: UsersRows(net.Differences())}, found, err
}

func isTenantColumn(table, _ string) bool { return ovn.IsTenantTable(table) }

// Against is for a log in which the fork cannot be found, because the copy trailed its successor or got several
// transactions as one. A UUID is made once, so the successor has had every transaction up to the last that inserted
// a row which it has. Of the changes after that, those are lost that the successor does not show.
func Against(ctx context.Context, log history.Log, successor *ovsdb.Database) (Writes, error) {
	net, isAfterShared := ovsdb.Net{}, false
	walker := history.Walker{Keep: ovsdb.KeepAll, Track: true}
	walker.Visit = func(_ *ovsdb.Database, entry history.Entry) {
		isOneTransaction := !entry.First && !entry.IsResync
		if isOneTransaction && insertsRowOf(entry.Changes, successor) {
			net, isAfterShared = ovsdb.Net{}, true
		} else {
			net.Add(entry.Changes)
		}
	}
	if err := walker.Walk(ctx, []history.Log{log}); err != nil || walker.Contents.Database == nil {
		return Writes{}, err
	}
	rows := slices.DeleteFunc(UsersRows(net.Differences()), func(d ovsdb.Difference) bool { return isShown(d, successor) })
	if isAfterShared {
		return Writes{Rows: rows, AtMost: true}, nil
	}
	// The log's first record may have writes of its own too, so whatever the copy has and the successor lacks counts.
	for _, d := range UsersRows(ovsdb.Diff(successor, walker.Contents.Database)) {
		_, isInLog := net[d.ID]
		if !isInLog && d.InB && (!d.InA || !hasAdded(d, d.A)) {
			rows = append(rows, d)
		}
	}
	return Writes{Rows: ovsdb.SortDifferences(rows), AtMost: true}, nil
}

func insertsRowOf(changes []ovsdb.Difference, db *ovsdb.Database) bool {
	return slices.ContainsFunc(changes, func(d ovsdb.Difference) bool {
		_, exists := db.Row(d.Table, d.ID)
		return !d.InA && exists
	})
}

// isShown reports whether a database has the effect of a change.
func isShown(d ovsdb.Difference, db *ovsdb.Database) bool {
	row, exists := db.Row(d.Table, d.ID)
	if d.InA != d.InB {
		return exists == d.InB
	}
	// An update to a row that has been deleted since is no loss.
	return !exists || hasAdded(d, row) && hasRemoved(d, row)
}

// hasAdded reports whether a row has every element that a change added, and hasRemoved whether it has none that it removed.
func hasAdded(d ovsdb.Difference, row ovsdb.Row) bool {
	return !slices.ContainsFunc(d.Columns, func(column string) bool {
		added := d.B.Get(column).Without(d.A.Get(column))
		return added.Without(row.Get(column)) != ""
	})
}

func hasRemoved(d ovsdb.Difference, row ovsdb.Row) bool {
	return !slices.ContainsFunc(d.Columns, func(column string) bool {
		removed := d.A.Get(column).Without(d.B.Get(column))
		return removed.Without(row.Get(column)) != removed
	})
}
