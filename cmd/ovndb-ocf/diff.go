package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/operand"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// shownRows is how many rows of a table are listed, unless all are asked for.
const shownRows = 20

func diffCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "diff", ArgsUsage: "A B | TIME",
		Usage: "compare two files, snapshots, live servers or times, row by row",
		Description: "A and B are each a FILE, a server (unix:PATH, tcp:IP:PORT or ssl:IP:PORT), or a TIME in this node's\n" +
			"journal of NB. One TIME alone is compared with now. Exits 0 if they are equal, 1 if not, and 2 if\n" +
			"one cannot be read.\n\n" + timeForms + fileForms +
			"Example: ovndb-ocf diff 14:03 now",
		Flags: append(pastFlags(),
			&cli.StringFlag{Name: "db", Usage: "compare only this `DATABASE`, nb or sb"},
			&cli.BoolFlag{Name: "all", Usage: fmt.Sprintf("list every row, not %d of each table", shownRows)},
			&cli.StringFlag{Name: "private-key", Usage: "the key's `FILE`, for ssl: (default: the resource's)"},
			&cli.StringFlag{Name: "certificate", Usage: "the certificate's `FILE`, for ssl:"},
			&cli.StringFlag{Name: "ca-cert", Usage: "the CA certificate's `FILE`, for ssl:"},
			jsonFlag(),
		),
		Before: func(c *cli.Context) error {
			if c.NArg() == 1 && isTime(c.Args().First()) {
				return takes(1, "")(c)
			}
			return takes(2, "A and B, or one TIME")(c)
		},
		Action: w.do(diff),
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
	done()
	if err != nil {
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
			w.printf("%s %s %s\n", map[string]string{"a": "-", "b": "+", "both": "~"}[row.In], table.Table, rowName(row.Name, row.UUID))
			for _, column := range slices.Sorted(maps.Keys(row.Changes)) {
				printElements(w, column, "removed", row.Changes[column].Removed, all)
				printElements(w, column, "added", row.Changes[column].Added, all)
			}
		}
	}
}

func rowName(name, uuid string) string {
	return strings.TrimSpace(fmt.Sprintf("%s (%.8s)", oneLine(name), uuid))
}

func printElements(w world, column, verb string, elements []string, all bool) {
	const shown = 5
	text := strings.Join(elements, ", ")
	if !all && len(elements) > shown {
		text = fmt.Sprintf("%s and %d more", strings.Join(elements[:shown], ", "), len(elements)-shown)
	}
	if text != "" {
		w.printf("    %s: %s %s\n", column, verb, oneLine(text))
	}
}

func isTime(operand string) bool {
	_, notTime := parseMoment(operand, time.Now())
	return notTime == nil && !statefile.Exists(operand)
}

// openSides lets a side that holds one database say which of the other's is meant.
func (o *operands) openSides() (sides [2]operand.Side, err error) {
	var faults [2]error
	open := func(i int) {
		name := append(o.c.Args().Slice(), "now")[i]
		sides[i], faults[i] = o.openSide(name)
		if len(sides[i]) == 1 && len(o.wanted) == 0 {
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
	// A snapshot's ID is a time too.
	found, err := o.open(name)
	if err != nil && isTime(name) {
		return o.sideAt(name)
	} else if err != nil {
		return nil, err
	}
	return found.Side(o.c.Context, o.wanted...)
}

func (o *operands) sideAt(text string) (operand.Side, error) {
	at, err := o.w.readTime(o.c, "", text)
	if err != nil {
		return nil, err
	}
	db := append(slices.Clone(o.wanted), ovn.NB)[0]
	return operand.Side{db.Name(): func() (*ovsdb.Outline, error) {
		openLogs, closeSource, err := o.w.pastLog(o.c, db)
		if err != nil {
			return nil, err
		}
		defer closeSource()
		state, choice, err := history.StateAt(o.c.Context, openLogs, at.instant(), ovsdb.KeepAll)
		if err != nil {
			return nil, err
		} else if choice.Gap != nil {
			o.w.warnf("%s lies in a gap of the journal; the state is that at %s", text, choice.Gap.From.Local().Format(exactTime))
		}
		onStderr := o.w
		onStderr.stdout = onStderr.stderr
		onStderr.printCandidates("", choice.Candidates)
		return state.Outline(), nil
	}}, nil
}

// credentials are those of the flags, or else the resource's.
func (o *operands) credentials() daemon.Endpoint {
	if o.c.String("private-key") != "" {
		return daemon.Endpoint{Key: o.c.String("private-key"), Cert: o.c.String("certificate"), CACert: o.c.String("ca-cert")}
	}
	h, _ := o.w.findHost(o.c, node.FindOrAssume) // without a resource, the missing key is reported
	return h.Config.Network.Endpoints[ovn.NB]
}
