package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// shownRows is how many rows of a table are listed, unless all are asked for.
const shownRows = 20

func diffCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "diff", ArgsUsage: "A B",
		Usage: "compare two files, snapshots or live servers, row by row",
		Description: "A and B are each a database file, a snapshot (its ID, \"latest\" or its directory), or a server\n" +
			"(unix:PATH, tcp:IP:PORT or ssl:IP:PORT). Exits 0 if they are equal, 1 if not, and 2 if one\n" +
			"cannot be read.\n\n" +
			"Example: ovndb-ocf diff latest tcp:192.0.2.100:6641",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "db", Usage: "compare only this `DATABASE`, nb or sb"},
			&cli.BoolFlag{Name: "all", Usage: fmt.Sprintf("list every row, not %d of each table", shownRows)},
			&cli.StringFlag{Name: "private-key", Usage: "the key's `FILE`, for ssl: (default: the resource's)"},
			&cli.StringFlag{Name: "certificate", Usage: "the certificate's `FILE`, for ssl:"},
			&cli.StringFlag{Name: "ca-cert", Usage: "the CA certificate's `FILE`, for ssl:"},
			jsonFlag(), resourceFlag(), storeFlag(),
		},
		Action: func(c *cli.Context) error { return diff(c, w) },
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

// side is one operand: for each database that it holds, how to read that.
type side map[string]func() (*ovsdb.Database, error)

func diff(c *cli.Context, w world) error {
	if c.NArg() != 2 {
		return usageError("diff takes A and B; see: ovndb-ocf diff --help")
	}
	done := w.progress("comparing")
	result, err := compare(c, w)
	if done(); err != nil {
		return usageError("%v", err)
	}
	if c.Bool("json") {
		err = w.printJSON(result)
	} else if result.Equal {
		w.printf("They are equal.\n")
	} else {
		rows := [][]string{{"DATABASE", "TABLE", "ONLY IN A", "ONLY IN B", "CHANGED"}}
		for _, t := range result.Tables {
			rows = append(rows, []string{t.Database, t.Table, fmt.Sprint(t.OnlyA), fmt.Sprint(t.OnlyB), fmt.Sprint(t.Changed)})
		}
		w.printTable(rows)
		w.printf("\n")
		printRows(w, result.Tables, c.Bool("all"))
	}
	if err == nil && !result.Equal {
		return cli.Exit("", exitFailure)
	}
	return err
}

func compare(c *cli.Context, w world) (result diffResult, err error) {
	var sides [2]side
	for i, operand := range c.Args().Slice() {
		if sides[i], err = openSide(c, w, operand); err != nil {
			return result, err
		}
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(sides[0])), func(name string) bool { return sides[1][name] == nil })
	if c.IsSet("db") {
		db, err := parseDB(c.String("db"))
		if err != nil {
			return result, err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name != db.Name() })
	}
	if len(names) == 0 {
		return result, fmt.Errorf("there is nothing to compare: A holds %q, and B holds %q", slices.Sorted(maps.Keys(sides[0])), slices.Sorted(maps.Keys(sides[1])))
	}
	for _, name := range names {
		a, err := sides[0][name]()
		if err != nil {
			return result, err
		}
		b, err := sides[1][name]()
		if err != nil {
			return result, err
		}
		result.Tables = append(result.Tables, byTable(name, ovsdb.Diff(a, b))...)
	}
	result.Equal = len(result.Tables) == 0
	return result, nil
}

func openSide(c *cli.Context, w world, operand string) (side, error) {
	whole := func(contents *ovn.Contents, err error) (*ovsdb.Database, error) {
		if err == nil && contents.Damage != nil {
			return nil, fmt.Errorf("%s is damaged %w; to salvage what precedes that, see: ovndb-ocf recover --help", operand, contents.Damage)
		} else if err != nil {
			return nil, err
		}
		return contents.Database, nil
	}
	info, missing := os.Stat(operand)
	method, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(operand)), ":")
	switch {
	case missing == nil && !info.IsDir():
		db, err := whole(ovn.ReadFile(c.Context, operand, ovsdb.KeepAll))
		if err != nil {
			return nil, err
		}
		return side{db.Schema.Name: func() (*ovsdb.Database, error) { return db, nil }}, nil
	case missing != nil && (method == "unix" || method == "tcp" || method == "ssl"):
		return openServer(c, w, strings.TrimSpace(operand))
	case missing != nil && (strings.Contains(operand, "/") || strings.HasSuffix(operand, ".db")):
		return nil, missing
	}
	s, err := findSiteOrDefaults(c, w)
	if err != nil {
		return nil, err
	}
	found, err := newShelf(s, c.String("dir")).find(operand)
	result := side{}
	for _, db := range ovn.Both {
		if found.Has(db) {
			result[db.Name()] = func() (*ovsdb.Database, error) { return whole(ovn.ReadSource(c.Context, found.Source(c.Context, db))) }
		}
	}
	return result, err
}

func openServer(c *cli.Context, w world, remote string) (side, error) {
	dial := func(ctx context.Context) (*ovsdb.Conn, error) {
		return ovsdb.Dial(ctx, "unix", remote[len("unix:"):], nil)
	}
	if !strings.HasPrefix(strings.ToLower(remote), "unix:") {
		peer, err := raft.ParsePeer(remote)
		if err != nil || peer.Port == 0 {
			return nil, cmp.Or(err, fmt.Errorf("%q has no port, such as 6641 for NB or 6642 for SB", remote))
		}
		address, err := peer.Resolve(c.Context, netip.IPv4Unspecified())
		if err != nil {
			return nil, err
		}
		endpoint := ovn.Endpoint{Key: c.String("private-key"), Cert: c.String("certificate"), CACert: c.String("ca-cert")}
		if peer.Protocol == "ssl" && endpoint.Key == "" {
			s, _ := findSiteOrDefaults(c, w) // without a resource, the missing key is reported
			endpoint = s.config.Network.Endpoints[ovn.NB]
		}
		endpoint.Port, endpoint.TLS = peer.Port, peer.Protocol == "ssl"
		dial = func(ctx context.Context) (*ovsdb.Conn, error) { return endpoint.Dial(ctx, address) }
	}
	session := func(limit time.Duration, use func(context.Context, *ovsdb.Conn) error) error {
		ctx, cancel := context.WithTimeout(c.Context, limit)
		defer cancel()
		conn, err := dial(ctx)
		if err == nil {
			defer conn.Close()
			err = use(ctx, conn)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", remote, err)
		}
		return nil
	}
	result := side{}
	return result, session(clusterTimeout, func(ctx context.Context, conn *ovsdb.Conn) error {
		names, err := conn.Databases(ctx)
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "_Server" }) {
			result[name] = func() (db *ovsdb.Database, err error) {
				err = session(restoreTimeout, func(ctx context.Context, conn *ovsdb.Conn) (err error) {
					db, err = conn.Dump(ctx, name)
					return err
				})
				return db, err
			}
		}
		return err
	})
}

func byTable(database string, differences []ovsdb.Difference) (tables []tableDiff) {
	for _, d := range differences {
		if len(tables) == 0 || tables[len(tables)-1].Table != d.Table {
			tables = append(tables, tableDiff{Database: database, Table: d.Table})
		}
		table, row := &tables[len(tables)-1], rowDiff{UUID: d.ID.String(), Name: cmp.Or(ovn.NameOf(d.A), ovn.NameOf(d.B))}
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
