package dbfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// TableDiff is how two databases, A and B, differ in one table.
type TableDiff struct {
	Database string    `json:"database"`
	Table    string    `json:"table"`
	OnlyA    int       `json:"only_a"`
	OnlyB    int       `json:"only_b"`
	Changed  int       `json:"changed"`
	Rows     []RowDiff `json:"rows"`
}

// RowDiff is one row that they do not share.
type RowDiff struct {
	UUID string `json:"uuid"`
	Name string `json:"name"`
	// In is "a", "b" or "both".
	In      string               `json:"in"`
	Columns map[string][2]string `json:"columns,omitempty"`
}

// ByTable groups the differences of one database, with each table's rows in the order of their names.
func ByTable(database string, differences []ovsdb.Difference) (tables []TableDiff) {
	for _, d := range differences {
		if len(tables) == 0 || tables[len(tables)-1].Table != d.Table {
			tables = append(tables, TableDiff{Database: database, Table: d.Table})
		}
		table, row := &tables[len(tables)-1], RowDiff{UUID: d.ID.String(), Name: cmp.Or(NameOf(d.A), NameOf(d.B))}
		switch {
		case !d.InB:
			table.OnlyA, row.In = table.OnlyA+1, "a"
		case !d.InA:
			table.OnlyB, row.In = table.OnlyB+1, "b"
		default:
			table.Changed, row.In, row.Columns = table.Changed+1, "both", map[string][2]string{}
			for _, column := range d.Columns {
				a, b := d.A.Get(column), d.B.Get(column)
				row.Columns[column] = [2]string{a.Without(b).String(), b.Without(a).String()}
			}
		}
		table.Rows = append(table.Rows, row)
	}
	for _, table := range tables {
		slices.SortStableFunc(table.Rows, func(a, b RowDiff) int { return strings.Compare(a.Name, b.Name) })
	}
	return tables
}

// NameOf returns what people call a row, or "" if it has no name.
func NameOf(row ovsdb.Row) string {
	name := cmp.Or(row.Get("name"), row.Get("logical_port"), row.Get("target"), row.Get("match"), row.Get("ip_prefix"), row.Get("logical_ip"))
	return cmp.Or(name.Text(), row.Get("external_ids").Get("name"))
}
