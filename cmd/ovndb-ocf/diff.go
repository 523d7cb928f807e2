package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/operand"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// shownRows is how many rows of a table are listed, unless all are asked for.
const shownRows = 20

func diffCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "diff", ArgsUsage: "A B",
		Usage: "compare two files, snapshots or live servers, row by row",
		Description: "A and B are each a FILE or a server (unix:PATH, tcp:IP:PORT or ssl:IP:PORT). Exits 0 if they are\n" +
			"equal, 1 if not, and 2 if one cannot be read.\n\n" + fileForms +
			"Example: ovndb-ocf diff latest tcp:192.0.2.100:6641",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "db", Usage: "compare only this `DATABASE`, nb or sb"},
			&cli.BoolFlag{Name: "all", Usage: fmt.Sprintf("list every row, not %d of each table", shownRows)},
			&cli.StringFlag{Name: "private-key", Usage: "the key's `FILE`, for ssl: (default: the resource's)"},
			&cli.StringFlag{Name: "certificate", Usage: "the certificate's `FILE`, for ssl:"},
			&cli.StringFlag{Name: "ca-cert", Usage: "the CA certificate's `FILE`, for ssl:"},
			jsonFlag(), resourceFlag(), storeFlag(),
		},
		Before: takes(2, "A and B"), Action: w.do(diff),
	}
}

type diffResult struct {
	Equal  bool        `json:"equal"`
	Tables []tableDiff `json:"tables"`
}

type tableDiff struct {
	Database string    `json:"database"`
	Table    string    `json:"table"`
	OnlyA    int       `json:"only_a"`
	OnlyB    int       `json:"only_b"`
	Changed  int       `json:"changed"`
	Rows     []rowDiff `json:"rows"`
}

type rowDiff struct {
	UUID string `json:"uuid"`
	Name string `json:"name"`
	// In is "a", "b" or "both".
	In      string               `json:"in"`
	Columns map[string][2]string `json:"columns,omitempty"`
}

func diff(c *cli.Context, w world) error {
	o := newOperands(c, w)
	defer o.close()
	sides, err := o.openSides()
	if err != nil {
		return err
	}
	done := w.progress("comparing")
	var result diffResult
	err = operand.Compare(sides, o.wanted, func(database string, differences []ovsdb.Difference) {
		result.Tables = append(result.Tables, byTable(database, differences)...)
	})
	if done(); err != nil {
		return usageError("%v", err)
	}
	result.Equal = len(result.Tables) == 0
	return w.finish(c, result, result.Equal, func() {
		if result.Equal {
			w.printf("They are equal.\n")
			return
		}
		rows := [][]string{{"DATABASE", "TABLE", "ONLY IN A", "ONLY IN B", "CHANGED"}}
		for _, t := range result.Tables {
			rows = append(rows, []string{t.Database, t.Table, fmt.Sprint(t.OnlyA), fmt.Sprint(t.OnlyB), fmt.Sprint(t.Changed)})
		}
		w.printTable(rows)
		w.printf("\n")
		printRows(w, result.Tables, c.Bool("all"))
	})
}

func byTable(database string, differences []ovsdb.Difference) (tables []tableDiff) {
	for _, d := range differences {
		if len(tables) == 0 || tables[len(tables)-1].Table != d.Table {
			tables = append(tables, tableDiff{Database: database, Table: d.Table})
		}
		table, row := &tables[len(tables)-1], rowDiff{UUID: d.ID.String(), Name: cmp.Or(dbfile.NameOf(d.A), dbfile.NameOf(d.B))}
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
		slices.SortStableFunc(table.Rows, func(a, b rowDiff) int { return strings.Compare(a.Name, b.Name) })
	}
	return tables
}

func printRows(w world, tables []tableDiff, all bool) {
	for _, table := range tables {
		for i, row := range table.Rows {
			if i == shownRows && !all {
				w.printf("  and %d more rows of %s\n", len(table.Rows)-i, table.Table)
				break
			}
			w.printf("%s %s %s\n", map[string]string{"a": "-", "b": "+", "both": "~"}[row.In], table.Table, strings.TrimSpace(fmt.Sprintf("%s (%.8s)", oneLine(row.Name), row.UUID)))
			for _, column := range slices.Sorted(maps.Keys(row.Columns)) {
				w.printf("    %s: [%.100s] -> [%.100s]\n", column, row.Columns[column][0], row.Columns[column][1])
			}
		}
	}
}
