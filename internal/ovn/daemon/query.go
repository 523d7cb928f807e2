package daemon

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// dialTimeout is short because followers dial while the VIP waits for them.
const dialTimeout = 500 * time.Millisecond

// transactor runs a transaction on one of a pair of servers, near or far.
type transactor func(ctx context.Context, db ovn.DB, operations ...ovsdb.Operation) ([]ovsdb.Result, error)

// head also returns the external_ids of NB's global row.
func (transact transactor) head(ctx context.Context) (head guard.Head, keys ovsdb.Datum, err error) {
	lineages := ovn.Pair[*guard.Lineage]{&head.Lineages.NB, &head.Lineages.SB}
	err = ovn.OnBoth(func(db ovn.DB) error {
		results, err := transact(ctx, db, ovsdb.Select(db.Global(), "_uuid", "external_ids"))
		if err != nil {
			return err
		}
		for _, row := range results[0].Rows {
			*lineages[db] = guard.Lineage(row["_uuid"].Text())
			if db == ovn.NB {
				keys = row["external_ids"]
			}
		}
		return nil
	})
	head.Stamp = dbfile.StampIn(keys)
	return head, keys, err
}

func (transact transactor) counts(ctx context.Context) (guard.Counts, error) {
	var rows ovn.Pair[map[string]int]
	err := ovn.OnBoth(func(db ovn.DB) (err error) {
		rows[db], err = transact.countRows(ctx, db)
		return err
	})
	return ovn.CountsOf(func(db ovn.DB, table string) int { return rows[db][table] }), err
}

// countRows counts the rows of the tables that make up a database's size.
func (transact transactor) countRows(ctx context.Context, db ovn.DB) (map[string]int, error) {
	var tables []string
	db.Counts(func(table string) int {
		tables = append(tables, table)
		return 0
	})
	rows, err := transact.count(ctx, db, tables)
	if ovsdb.IsRefusal(err) && db == ovn.NB {
		// OVN 2.9 has no port groups.
		return transact.count(ctx, db, slices.DeleteFunc(tables, func(table string) bool { return table == "Port_Group" }))
	}
	return rows, err
}

func (transact transactor) count(ctx context.Context, db ovn.DB, tables []string) (map[string]int, error) {
	var selects []ovsdb.Operation
	for _, table := range tables {
		selects = append(selects, ovsdb.Select(table, "_uuid"))
	}
	results, err := transact(ctx, db, selects...)
	rows := map[string]int{}
	for i, result := range results {
		rows[tables[i]] = len(result.Rows)
	}
	return rows, err
}

// AskCounts asks a server for the size of one database.
func AskCounts(ctx context.Context, conn *ovsdb.Conn, db ovn.DB) (guard.Counts, error) {
	rows, err := transactor(func(ctx context.Context, db ovn.DB, operations ...ovsdb.Operation) ([]ovsdb.Result, error) {
		return conn.Transact(ctx, db.Name(), operations...)
	}).countRows(ctx, db)
	return db.Counts(func(table string) int { return rows[table] }), err
}

func (s *Servers) transact(ctx context.Context, db ovn.DB, operations ...ovsdb.Operation) ([]ovsdb.Result, error) {
	return s.server(db).Transact(ctx, operations...)
}

// Head asks the servers for their lineages and stamp.
func (s *Servers) Head(ctx context.Context) (guard.Head, error) {
	head, _, err := transactor(s.transact).head(ctx)
	return head, err
}

// Counts asks the servers for their size, which costs them a scan.
func (s *Servers) Counts(ctx context.Context) (guard.Counts, error) {
	return transactor(s.transact).counts(ctx)
}

// Master is what answers at a master's address.
type Master struct {
	Head    guard.Head
	Schemas ovn.Pair[*ovsdb.Schema]
	Terms   guard.Terms
	Losses  []guard.LostWrites
	// Counts and Writable are set only if they were asked for.
	Counts   guard.Counts
	Writable bool
}

// Ask asks the servers at an address what they hold, and in depth also how much
// and whether they take writes. It changes nothing.
func (n Network) Ask(ctx context.Context, address netip.Addr, inDepth bool) (master Master, err error) {
	var conns ovn.Pair[*ovsdb.Conn]
	defer func() {
		for _, conn := range conns {
			if conn != nil {
				conn.Close()
			}
		}
	}()
	err = ovn.OnBoth(func(db ovn.DB) (err error) {
		conns[db], err = n.Endpoints[db].Dial(ctx, address)
		if err == nil {
			master.Schemas[db], err = conns[db].Schema(ctx, db.Name())
		}
		return err
	})
	remote := transactor(func(ctx context.Context, db ovn.DB, operations ...ovsdb.Operation) ([]ovsdb.Result, error) {
		return conns[db].Transact(ctx, db.Name(), operations...)
	})
	if err == nil {
		var keys ovsdb.Datum
		master.Head, keys, err = remote.head(ctx)
		master.Terms, master.Losses = guard.ParseTerms(keys.Get(dbfile.TermsKey)), dbfile.LossesIn(keys)
	}
	if err != nil || !inDepth {
		return master, err
	}
	master.Counts, err = remote.counts(ctx)
	if err != nil {
		return master, err
	}
	master.Writable, err = conns[ovn.NB].IsWritable(ctx, ovn.NB.Name(), "Connection")
	return master, err
}

// AskMaster asks in depth, the way that clients go.
func (n Network) AskMaster(ctx context.Context) (Master, error) { return n.Ask(ctx, n.MasterIP, true) }
