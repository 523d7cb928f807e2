package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/operand"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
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
	Equal  bool               `json:"equal"`
	Tables []dbfile.TableDiff `json:"tables"`
}

func diff(c *cli.Context, w world) error {
	o := newOperands(c, w)
	defer o.close()
	sides, err := o.openSides()
	if err != nil {
		return err
	}
	done := w.progress("comparing")
	tables, err := operand.Compare(sides, o.wanted)
	if done(); err != nil {
		return usageError("%v", err)
	}
	result := diffResult{len(tables) == 0, tables}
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

func printRows(w world, tables []dbfile.TableDiff, all bool) {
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

// openSides lets a side that holds one database say which of the other's is meant.
func (o *operands) openSides() (sides [2]operand.Side, err error) {
	var faults [2]error
	open := func(i int) {
		if sides[i], faults[i] = o.openSide(o.c.Args().Get(i)); len(sides[i]) == 1 && len(o.wanted) == 0 {
			o.wanted = slices.DeleteFunc(slices.Clone(ovn.All), func(db ovn.DB) bool { return sides[i][db.Name()] == nil })
		}
	}
	open(0)
	open(1)
	if errors.As(faults[0], new(*operand.Ambiguity)) {
		open(0)
	}
	return sides, o.refuse(map[string]error{"0": faults[0], "1": faults[1]})
}

func (o *operands) openSide(name string) (operand.Side, error) {
	method, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(name)), ":")
	if _, err := os.Stat(name); err != nil && (method == "unix" || method == "tcp" || method == "ssl") {
		return operand.ServerSide(o.c.Context, strings.TrimSpace(name), o.credentials)
	}
	found, err := o.open(name)
	if err != nil {
		return nil, err
	}
	return found.Side(o.c.Context, o.wanted...)
}

// credentials are those of the flags, or else the resource's.
func (o *operands) credentials() daemon.Endpoint {
	if o.c.String("private-key") != "" {
		return daemon.Endpoint{Key: o.c.String("private-key"), Cert: o.c.String("certificate"), CACert: o.c.String("ca-cert")}
	}
	h, _ := o.w.findHost(o.c, node.FindOrAssume) // without a resource, the missing key is reported
	return h.Config.Network.Endpoints[ovn.NB]
}
