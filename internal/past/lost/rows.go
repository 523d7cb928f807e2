// Package lost finds the acknowledged writes that a copy has and its successor lacks, keeps them, and tells every node.
//
// Before a copy is replaced: find its Writes, save a snapshot, and Keep that if there are any.
// Afterwards, Open lists what a node keeps, and Publish puts that into the live database for all to see.
package lost

import (
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Writes is what one copy of NB or IC-NB alone has changed.
type Writes struct {
	// Rows has the fork as side A, and the copy as side B. UsersRows has chosen them.
	Rows []ovsdb.Difference
	// AtMost says that the fork was not found, so that side A is only near it.
	AtMost bool
	// Unlikely is the caller's word that the copy is more likely to be merely old.
	Unlikely bool
}

// UsersRows leaves out of some differences what a deployment sets up, and what northd writes.
func UsersRows(differences []ovsdb.Difference) (rows []ovsdb.Difference) {
	for _, d := range differences {
		if !ovn.IsUsersTable(d.Table) {
			continue
		}
		isNorthds := func(column string) bool { return ovn.IsNorthdsColumn(d.Table, column, d.B) }
		d.Columns = slices.DeleteFunc(slices.Clone(d.Columns), isNorthds)
		if d.InA != d.InB || len(d.Columns) > 0 {
			rows = append(rows, d)
		}
	}
	return rows
}

// Between returns what has changed from the state at a fork to a later one.
func Between(fork, last *ovsdb.Database) Writes {
	return Writes{Rows: UsersRows(ovsdb.Diff(fork, last))}
}
