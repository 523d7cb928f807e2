package dbfile

import (
	"cmp"
	"fmt"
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
	// Changes says the same element by element, with names for references.
	Changes map[string]ColumnDiff `json:"changes,omitempty"`
	// A and B are the whole rows.
	A wholeRow `json:"a,omitzero"`
	B wholeRow `json:"b,omitzero"`
}

// ColumnDiff is how side B differs from side A in one column.
type ColumnDiff struct {
	Removed []string `json:"removed"`
	Added   []string `json:"added"`
}

// wholeRow is encoded only if somebody asks for JSON.
type wholeRow struct {
	row    ovsdb.Row
	exists bool
}

func (r wholeRow) IsZero() bool { return !r.exists }

func (r wholeRow) MarshalJSON() ([]byte, error) { return r.row.JSON(), nil }

// Namer returns what people call a row, or "".
type Namer func(table string, id ovsdb.UUID) string

// Rows is a database, or its outline.
type Rows interface {
	Row(table string, id ovsdb.UUID) (ovsdb.Row, bool)
}

// NamesIn knows the rows of some differences, and those of some databases.
func NamesIn(differences []ovsdb.Difference, databases ...Rows) Namer {
	var gone map[ovsdb.UUID]ovsdb.Row
	return func(table string, id ovsdb.UUID) string {
		for _, db := range databases {
			if row, exists := db.Row(table, id); exists {
				return NameOf(row)
			}
		}
		if gone == nil {
			gone = map[ovsdb.UUID]ovsdb.Row{}
			for _, d := range differences {
				gone[d.ID] = d.A
				if !d.InA {
					gone[d.ID] = d.B
				}
			}
		}
		return NameOf(gone[id])
	}
}

// Describe puts one difference into words.
func Describe(d ovsdb.Difference, name Namer) RowDiff {
	row := RowDiff{
		UUID: d.ID.String(), Name: cmp.Or(NameOf(d.A), NameOf(d.B)), In: "both",
		A: wholeRow{d.A, d.InA}, B: wholeRow{d.B, d.InB},
	}
	switch {
	case !d.InB:
		row.In = "a"
	case !d.InA:
		row.In = "b"
	default:
		row.Columns, row.Changes = map[string][2]string{}, map[string]ColumnDiff{}
		for _, column := range d.Columns {
			a, b := d.A.Get(column), d.B.Get(column)
			a, b = a.Without(b), b.Without(a)
			row.Columns[column] = [2]string{a.String(), b.String()}
			row.Changes[column] = ColumnDiff{elementsOf(d.A, column, a, name), elementsOf(d.B, column, b, name)}
		}
	}
	return row
}

func elementsOf(row ovsdb.Row, columnName string, part ovsdb.Datum, name Namer) (texts []string) {
	for column := range row.All() {
		if column.Name != columnName {
			continue
		}
		for element := range part.Elements() {
			text := element.String()
			for to := range column.References(element) {
				if known := name(to.Table, to.ID); known != "" {
					text = strings.Replace(text, to.ID.String(), fmt.Sprintf("%s (%.8s)", known, to.ID), 1)
				}
			}
			texts = append(texts, text)
		}
	}
	return texts
}

// ByTable groups the differences of one database, with each table's rows in the order of their names.
// References are named from the differences, and from any databases that are given.
func ByTable(database string, differences []ovsdb.Difference, databases ...Rows) []TableDiff {
	return ByTableNamed(database, differences, NamesIn(differences, databases...))
}

// ByTableNamed is ByTable with the caller's names.
func ByTableNamed(database string, differences []ovsdb.Difference, name Namer) (tables []TableDiff) {
	for _, d := range differences {
		if len(tables) == 0 || tables[len(tables)-1].Table != d.Table {
			tables = append(tables, TableDiff{Database: database, Table: d.Table})
		}
		table := &tables[len(tables)-1]
		switch table.Rows = append(table.Rows, Describe(d, name)); {
		case !d.InB:
			table.OnlyA++
		case !d.InA:
			table.OnlyB++
		default:
			table.Changed++
		}
	}
	for _, table := range tables {
		slices.SortStableFunc(table.Rows, func(a, b RowDiff) int { return strings.Compare(a.Name, b.Name) })
	}
	return tables
}

// NameOf returns what people call a row, or "" if it has no name.
func NameOf(row ovsdb.Row) string {
	name := cmp.Or(row.Get("name"), row.Get("logical_port"), row.Get("target"),
		row.Get("match"), row.Get("ip_prefix"), row.Get("logical_ip"))
	return cmp.Or(name.Text(), row.Get("external_ids").Get("name"))
}
