package lost

import (
	"context"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// Log is a copy's changes, as far as they bear on a fork.
type Log struct {
	// HasFork says that some state had the fork's digest. The records are then those after the last such state.
	HasFork bool
	records []record
	// rows is the last state, or nil if there is none.
	rows *ovsdb.Database
}

type record struct {
	changes []ovsdb.Difference
	// isResync says that it stands for all that happened while the copy did not replicate.
	isResync bool
}

// Read replays some files, and looks for the state with a digest.
func Read(ctx context.Context, files []history.Log, fork guard.Digest) (log Log, err error) {
	var sum ovsdb.Sum
	walker := history.Walker{Keep: ovsdb.KeepAll, Track: true}
	walker.Visit = func(db *ovsdb.Database, entry history.Entry) {
		if entry.First && !entry.IsNewFile {
			sum = db.Sum(ovn.IsTenantColumn)
		} else {
			sum.Apply(entry.Changes, ovn.IsTenantColumn)
		}
		if fork.Begins(guard.Digest(sum.String())) {
			log.HasFork, log.records = true, nil
		} else {
			log.records = append(log.records, record{slices.Clone(entry.Changes), entry.IsResync})
		}
	}
	if err := walker.Walk(ctx, files); err != nil {
		return Log{}, err
	}
	log.rows = walker.Contents.Database
	return log, nil
}

// SinceFork returns what a log that HasFork has changed after it.
func (l Log) SinceFork() Writes { return Writes{Rows: l.since(0)} }

func (l Log) since(first int) []ovsdb.Difference {
	net := ovsdb.Net{}
	for _, r := range l.records[first:] {
		net.Add(r.changes)
	}
	return UsersRows(net.Differences())
}

// Successor gives those of some rows that the copy's successor has, with their present values.
type Successor func(context.Context, []ovsdb.Difference) (*ovsdb.Database, error)

// SinceShared is for a log without the fork, because the copy trailed its successor or got several transactions as one.
// A UUID is made once, so the successor has had every record before the last that inserted a row which it has. Of the
// changes from there on, those are lost that the successor does not show. It reports false if there is no such record.
func (l Log) SinceShared(ctx context.Context, successor Successor) (writes Writes, found bool, err error) {
	// Mostly one of the last few is it, and the successor is then asked for little.
	for count := 8; ; count *= 8 {
		first := max(len(l.records)-count, 0)
		var changes []ovsdb.Difference
		for _, r := range l.records[first:] {
			changes = append(changes, r.changes...)
		}
		theirs, err := successor(ctx, changes)
		if err != nil {
			return Writes{}, false, err
		}
		for i := len(l.records) - 1; i >= first; i-- {
			if !l.records[i].isResync && insertsRowOf(l.records[i].changes, theirs) {
				return Writes{Rows: l.notShownFrom(i, theirs), AtMost: true}, true, nil
			}
		}
		if first == 0 {
			return Writes{}, false, nil
		}
	}
}

// notShownFrom judges the shared record apart, since the insert of a row would hide the later changes to it.
func (l Log) notShownFrom(shared int, successor *ovsdb.Database) []ovsdb.Difference {
	rows := notShown(l.since(shared+1), successor)
	isListed := idsOf(rows)
	// A change that the copy has itself undone since is no loss.
	for _, d := range notShown(UsersRows(l.records[shared].changes), successor) {
		if !isListed[d.ID] && isShown(d, l.rows) {
			rows = append(rows, d)
		}
	}
	return ovsdb.SortDifferences(rows)
}

func idsOf(rows []ovsdb.Difference) map[ovsdb.UUID]bool {
	ids := map[ovsdb.UUID]bool{}
	for _, d := range rows {
		ids[d.ID] = true
	}
	return ids
}

// Beyond is for a log in which nothing is known to be shared, so that whatever the copy has and its successor lacks
// counts. A row that only the successor has is taken for its own, unless the log shows its deletion, or the caller
// knows of changes that the log lacks.
func (l Log) Beyond(successor *ovsdb.Database, isIncomplete bool) Writes {
	logged := l.since(0)
	isLogged := idsOf(logged)
	rows := notShown(logged, successor)
	for _, d := range Between(successor, l.rows).Rows {
		hasMore := d.InB && (!d.InA || ovn.Revision(d.A) <= ovn.Revision(d.B) && !hasAdded(d, d.A))
		if !isLogged[d.ID] && (hasMore || isIncomplete) {
			rows = append(rows, d)
		}
	}
	return Writes{Rows: ovsdb.SortDifferences(rows), AtMost: true}
}

// Against is SinceShared, or else Beyond, for a file and a successor that is at hand.
func Against(ctx context.Context, file history.Log, successor *ovsdb.Database) (Writes, error) {
	log, err := Read(ctx, []history.Log{file}, "")
	if err != nil || log.rows == nil {
		return Writes{}, err
	}
	writes, found, err := log.SinceShared(ctx, func(context.Context, []ovsdb.Difference) (*ovsdb.Database, error) { return successor, nil })
	if found || err != nil {
		return writes, err
	}
	return log.Beyond(successor, false), nil
}

func insertsRowOf(changes []ovsdb.Difference, db *ovsdb.Database) bool {
	return slices.ContainsFunc(changes, func(d ovsdb.Difference) bool {
		_, exists := db.Row(d.Table, d.ID)
		return !d.InA && exists
	})
}

func notShown(changes []ovsdb.Difference, db *ovsdb.Database) []ovsdb.Difference {
	return slices.DeleteFunc(changes, func(d ovsdb.Difference) bool { return isShown(d, db) })
}

// isShown reports whether a database has the effect of a change.
func isShown(d ovsdb.Difference, db *ovsdb.Database) bool {
	row, exists := db.Row(d.Table, d.ID)
	if d.InA != d.InB {
		return exists == d.InB
	}
	// An update to a row that has been deleted since is no loss.
	return !exists || ovn.Revision(row) > ovn.Revision(d.B) || hasAdded(d, row) && hasRemoved(d, row)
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
