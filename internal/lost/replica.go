package lost

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

const (
	// generationsSearched is how many of the journal's files, with the present one, may hold the fork.
	generationsSearched = 4
	// journalTimeout bounds that search. The master's rows can answer in its place.
	journalTimeout = 3 * time.Second
)

// Replica is the lost writes of one node under active/backup.
type Replica struct{ Keeper snapshot.Keeper }

func (r Replica) path() string { return r.Keeper.Servers.Path(ovn.NB) }

func (r Replica) local() Database {
	return Database{ovn.NB, daemon.ServerIn(r.Keeper.Servers.Layout, ovn.NB).Transact}
}

// Find returns what this node's NB alone has changed. It looks for the fork in the file, then in the journal,
// and asks the master for its rows only if neither has it.
func (r Replica) Find(ctx context.Context, master netip.Addr, fork guard.Digest) (Writes, error) {
	file, err := history.FileSource(r.path())(ctx, time.Time{}, time.Time{})
	if err != nil {
		return Writes{}, err
	}
	defer file.Close()
	if fork != "" {
		writes, found, err := Since(ctx, file.Files, fork)
		if found || err != nil {
			return writes, err
		}
		if writes, found = r.findInJournal(ctx, fork); found {
			return writes, nil
		}
	}
	successor, err := r.dump(ctx, master)
	if err != nil {
		return Writes{}, err
	}
	return Against(ctx, file.Files[0], successor)
}

func (r Replica) findInJournal(ctx context.Context, fork guard.Digest) (Writes, bool) {
	ctx, cancel := context.WithTimeout(ctx, journalTimeout)
	defer cancel()
	j := journal.Journal{DB: ovn.NB, Stores: r.Keeper.Stores().Dirs(), Paths: r.Keeper.Servers.Paths}
	generations := j.Generations()
	if len(generations) == 0 {
		return Writes{}, false
	}
	logs, err := j.Source(ctx, generations[max(len(generations)-generationsSearched, 0)].Began, time.Time{})
	if err != nil {
		return Writes{}, false
	}
	defer logs.Close()
	writes, found, err := Since(ctx, logs.Files, fork)
	return writes, found && err == nil
}

func (r Replica) dump(ctx context.Context, master netip.Addr) (*ovsdb.Database, error) {
	conn, err := r.Keeper.Servers.Endpoints[ovn.NB].Dial(ctx, master)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Dump(ctx, ovn.NB.Name())
}

// DigestAtFork returns the master's digest if it still has the users' rows of the fork, and otherwise "".
// This node's copy then has every write that the master has.
func (r Replica) DigestAtFork(ctx context.Context, master netip.Addr, writes Writes) (guard.Digest, error) {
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
	return guard.Digest(theirs.Digest(isTenantColumn)), nil
}

func hasSameSideA(x, y ovsdb.Difference) bool {
	if x.ID != y.ID || x.InA != y.InA || !slices.Equal(x.Columns, y.Columns) {
		return false
	}
	// Side B is the same row of the same copy, so what is left to compare is side A with side A.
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
func (Replica) Keep(saved snapshot.Snapshot, writes Writes) (guard.LostWrites, error) {
	return Keep(saved, writes)
}

// Open lists the losses that this node keeps, and that its NB does not have as dismissed.
func (r Replica) Open(ctx context.Context) []guard.LostWrites {
	snapshots := r.Keeper.List()
	if len(Open(snapshots, nil)) == 0 {
		return nil
	}
	// A follower that is loading a dump answers nothing, and the next report asks again.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	published, _ := r.local().Published(ctx)
	return Open(snapshots, published)
}

// Publish is for the master, with what the nodes have reported.
func (r Replica) Publish(ctx context.Context, open map[guard.Node][]guard.LostWrites) error {
	return r.local().Publish(ctx, open)
}
