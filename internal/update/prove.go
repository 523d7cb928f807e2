package update

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/progress"
)

// prove compares the copy that the new master began with, which the witness
// records, with this node's as the old image left it. Later writes do not matter.
func (u Update) prove(ctx context.Context, view pacemaker.View, saved snapshot.Snapshot, wasMaster bool) error {
	defer progress.Begin(ctx, "comparing the rows").End()
	final, witness := saved.Copy, view.Witness
	recourse := "the data is in " + saved.Dir + "; see: ovndb-ocf restore"
	if witness == nil || witness.Master != view.Master() || witness.IsSealed() {
		// The new image has the shell agent, so the master itself must be asked.
		master, err := u.askMaster(ctx)
		if err != nil {
			return fmt.Errorf("%s is promoted, but could not be asked: %w", view.Master(), err)
		}
		witness = &guard.Witness{Lineages: master.Head.Lineages, Counts: master.Counts}
	}
	switch {
	case witness.Lineages != final.Lineages:
		return fmt.Errorf("the new master has lineage %v, not %v; %s", witness.Lineages.NB, final.Lineages.NB, recourse)
	case witness.Base == final.Digest:
		u.Say("%s is the master. The lineage is unchanged, and NB has every row and value that it had: %d switches, %d ports.",
			view.Master(), final.Counts.Switches, final.Counts.Ports)
	case witness.Base != "" && wasMaster || witness.Counts.HasCollapsedFrom(final.Counts):
		return fmt.Errorf("the new master's rows differ: it began with %d ports, and the old one ended with %d; %s",
			witness.Counts.Ports, final.Counts.Ports, recourse)
	default:
		u.Say("%s is the master. The lineage is unchanged, and it has %d ports where this node had %d. "+
			"The rows could not be compared one by one.",
			view.Master(), witness.Counts.Ports, final.Counts.Ports)
	}
	return nil
}

// askMaster allows for a VIP that follows the promotion, and is on the old master until then.
func (u Update) askMaster(ctx context.Context) (master daemon.Master, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		master, err = u.Network.AskMaster(ctx)
		if err == nil && master.Writable || ctx.Err() != nil {
			return master, err
		}
		time.Sleep(pollInterval)
	}
}

// proofAttempts allows for a follower that is moments behind a busy master.
const proofAttempts = 10

// rowSet holds the UUIDs of a database's rows.
type rowSet map[string]bool

// proveCopy shows that this node's files continue those that it had before its
// restart, and that they hold the master's rows, in NB and in SB.
func (u Update) proveCopy(ctx context.Context, saved snapshot.Snapshot) error {
	ctx, cancel := context.WithTimeout(ctx, u.Patience)
	defer cancel()
	recourse := "the data from before the update is in " + saved.Dir + "; see: ovndb-ocf status"
	var rows ovn.Pair[int]
	for _, db := range ovn.Both {
		var err error
		for range proofAttempts {
			rows[db], err = u.compareWithMaster(ctx, db)
			if err == nil || errors.Is(err, fs.ErrNotExist) || process.Sleep(ctx, pollInterval) != nil {
				break
			}
		}
		if err != nil {
			return fmt.Errorf("%s runs the new image, but its %v is not proved to be the master's: %w; %s", u.Node, db, err, recourse)
		}
	}
	pair, own, err := dbfile.OpenOnHost(ctx, u.Container.DBDir())
	if err != nil {
		return err
	}
	pair.Close()
	switch now, before := own.Copy, saved.Copy; {
	case now.Lineages != before.Lineages:
		return fmt.Errorf("%s now has lineage %v, not %v; %s", u.Node, now.Lineages, before.Lineages, recourse)
	case now.Counts.HasCollapsedFrom(before.Counts):
		return fmt.Errorf("%s now has %v, and had %v; %s", u.Node, now.Counts, before.Counts, recourse)
	}
	u.Say("%s follows the master and has its rows: %d in NB, %d in SB. The lineage is unchanged.", u.Node, rows[ovn.NB], rows[ovn.SB])
	return nil
}

// compareWithMaster reads the node's file between two looks at the master, and returns its number of rows.
func (u Update) compareWithMaster(ctx context.Context, db ovn.DB) (int, error) {
	conn, err := u.Network.Endpoints[db].Dial(ctx, u.Network.MasterIP)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	first, err := askRows(ctx, conn, db)
	if err != nil {
		return 0, err
	}
	own, err := readRows(ctx, db)
	if err != nil {
		return 0, err
	}
	second, err := askRows(ctx, conn, db)
	if err != nil {
		return 0, err
	}
	if missing, extra := own.differsFrom(first, second); missing+extra > 0 {
		return 0, fmt.Errorf("it lacks %d of the master's rows, and has %d that the master lacks", missing, extra)
	}
	return len(own), nil
}

// differsFrom leaves out the rows that came or went between two looks at the master.
func (s rowSet) differsFrom(first, second rowSet) (missing, extra int) {
	for id := range first {
		if second[id] && !s[id] {
			missing++
		}
	}
	for id := range s {
		if !first[id] && !second[id] {
			extra++
		}
	}
	return missing, extra
}

func askRows(ctx context.Context, conn *ovsdb.Conn, db ovn.DB) (rowSet, error) {
	schema, err := conn.Schema(ctx, db.Name())
	if err != nil {
		return nil, err
	}
	rows := rowSet{}
	// A table at a time lets the master serve its clients in between.
	for _, table := range slices.Sorted(maps.Keys(schema.Tables)) {
		results, err := conn.Transact(ctx, db.Name(), ovsdb.Select(table, "_uuid"))
		if err != nil {
			return nil, err
		}
		for _, row := range results[0].Rows {
			rows[row["_uuid"].Text()] = true
		}
	}
	return rows, nil
}

func readRows(ctx context.Context, db ovn.DB) (rowSet, error) {
	paths, _, found := dbfile.FindLive()
	if !found {
		return nil, errors.New("its servers do not run")
	}
	file, err := dbfile.ReadFile(ctx, paths[db], nil)
	if err != nil {
		return nil, err
	}
	rows := rowSet{}
	for table := range file.Schema.Tables {
		for id := range file.Rows(table) {
			rows[id.String()] = true
		}
	}
	return rows, nil
}
