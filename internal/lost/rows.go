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

// northdsColumns are those of NB that northd fills, and would fill again.
var northdsColumns = map[string][]string{
	"Logical_Switch_Port": {"up", "dynamic_addresses"},
	"Logical_Router_Port": {"ipv6_prefix", "status"},
	"BFD":                 {"status"},
}

// UsersRows leaves out of some differences what a deployment sets up, and what northd writes.
func UsersRows(differences []ovsdb.Difference) (rows []ovsdb.Difference) {
	for _, d := range differences {
		if !ovn.IsTenantTable(d.Table) || d.Table == "SSL" {
			continue
		}
		d.Columns = slices.DeleteFunc(slices.Clone(d.Columns), func(column string) bool { return isNorthds(d, column) })
		if d.InA != d.InB || len(d.Columns) > 0 {
			rows = append(rows, d)
		}
	}
	return rows
}

func isNorthds(d ovsdb.Difference, column string) bool {
	// A port that asks for a tag gets it from northd. Any other has it from its user.
	if d.Table == "Logical_Switch_Port" && column == "tag" {
		return d.B.Get("tag_request") != ""
	}
	return slices.Contains(northdsColumns[d.Table], column)
}

// Between returns what has changed from the state at a fork to a later one.
func Between(fork, last *ovsdb.Database) Writes {
	return Writes{Rows: UsersRows(ovsdb.Diff(fork, last))}
}
