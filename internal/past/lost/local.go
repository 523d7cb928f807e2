package lost

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// generationsSearched is how many of the journal's files, with the present one, may hold the fork.
const generationsSearched = 4

// mostSelects is how many rows are asked for one by one.
const mostSelects = 5000

// Local is the lost writes of one node under active/backup.
type Local struct{ Snapshots snapshot.Local }

func (r Local) path() string { return r.Snapshots.Servers.Path(ovn.NB) }

func (r Local) local() Database {
	return Database{ovn.NB, daemon.ServerIn(r.Snapshots.Servers.Layout, ovn.NB).Transact}
}

// Find returns what this node's NB alone has changed, by the first of these that tells: the fork in the file, the last
// of its records that the master shares, the fork in the journal, and all of the master's rows.
func (r Local) Find(ctx context.Context, master netip.Addr, fork guard.Digest) (Writes, error) {
	log, err := r.readFile(ctx, fork)
	if log.HasFork {
		return log.SinceFork(), nil
	}
	if err != nil || log.rows == nil {
		return Writes{}, err
	}
	writes, found, err := log.SinceShared(ctx, r.rowsAt(master))
	if found || err != nil {
		return writes, err
	}
	earlier, unread := r.readJournal(ctx, fork)
	if earlier.HasFork {
		return earlier.SinceFork(), nil
	}
	successor, err := r.dump(ctx, master)
	if err != nil {
		return Writes{}, err
	}
	return log.Beyond(successor, unread != nil), nil
}

func (r Local) readFile(ctx context.Context, fork guard.Digest) (Log, error) {
	file, err := history.FileOpener(r.path())(ctx, time.Time{}, time.Time{})
	if err != nil {
		return Log{}, err
	}
	defer file.Close()
	return Read(ctx, file.Files, fork)
}

// readJournal leaves half of the time for what follows.
func (r Local) readJournal(ctx context.Context, fork guard.Digest) (Log, error) {
	if deadline, isBounded := ctx.Deadline(); isBounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	j := journal.Journal{DB: ovn.NB, Stores: r.Snapshots.Stores().Dirs(), Paths: r.Snapshots.Servers.Paths}
	generations := j.Generations()
	if fork == "" || len(generations) == 0 {
		return Log{}, nil
	}
	logs, err := j.OpenLogs(ctx, generations[max(len(generations)-generationsSearched, 0)].Began, time.Time{})
	if err != nil {
		return Log{}, err
	}
	defer logs.Close()
	return Read(ctx, logs.Files, fork)
}

func (r Local) rowsAt(master netip.Addr) Successor {
	return func(ctx context.Context, rows []ovsdb.Difference) (*ovsdb.Database, error) {
		conn, err := r.Snapshots.Servers.Endpoints[ovn.NB].Dial(ctx, master)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		// A select of one row costs the server several times that row's share of a dump.
		if len(rows) > mostSelects {
			return conn.Dump(ctx, ovn.NB.Name())
		}
		return conn.DumpRows(ctx, ovn.NB.Name(), rows)
	}
}

func (r Local) dump(ctx context.Context, master netip.Addr) (*ovsdb.Database, error) {
	conn, err := r.Snapshots.Servers.Endpoints[ovn.NB].Dial(ctx, master)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Dump(ctx, ovn.NB.Name())
}

// DigestAtFork returns the master's digest if it still has the users' rows of the fork, and otherwise "".
// This node's copy then has every write that the master has.
func (r Local) DigestAtFork(ctx context.Context, master netip.Addr, writes Writes) (guard.Digest, error) {
	theirs, err := r.dump(ctx, master)
	if err != nil {
		return "", err
	}
	own, err := dbfile.ReadFile(ctx, r.path(), ovsdb.KeepAll)
	if err != nil || own.Damage != nil {
		return "", err
	}
	if !slices.EqualFunc(Between(theirs, own.Database).Rows, writes.Rows, hasSameSideA) {
		return "", nil
	}
	return guard.Digest(theirs.Digest(ovn.IsTenantColumn)), nil
}

func hasSameSideA(x, y ovsdb.Difference) bool {
	if x.ID != y.ID || x.InA != y.InA || !slices.Equal(x.Columns, y.Columns) {
		return false
	}
	// A row that the copy has deleted has no columns to list, and the master may have changed it.
	d := ovsdb.Difference{Table: x.Table, ID: x.ID, A: x.A, B: y.A, InA: true, InB: true}
	for _, row := range []ovsdb.Row{x.A, y.A} {
		for column := range row.All() {
			if x.A.Get(column.Name) != y.A.Get(column.Name) {
				d.Columns = append(d.Columns, column.Name)
			}
		}
	}
	return len(UsersRows([]ovsdb.Difference{d})) == 0
}

// Keep is the package's Keep.
func (Local) Keep(saved snapshot.Snapshot, writes Writes) (guard.LostWrites, error) {
	return Keep(saved, writes)
}

// Open lists the losses that this node keeps, and that its NB does not have as dismissed.
func (r Local) Open(ctx context.Context) []guard.LostWrites {
	snapshots := r.Snapshots.List()
	if len(In(snapshots)) == 0 {
		return nil
	}
	// A follower that is loading a dump answers nothing, and the next report asks again.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	published, _ := r.local().Published(ctx)
	return Open(snapshots, published)
}

// Publish is for the master, with what the nodes have reported.
func (r Local) Publish(ctx context.Context, open map[guard.Node][]guard.LostWrites) error {
	return r.local().Publish(ctx, open)
}
