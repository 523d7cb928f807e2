package restore

import (
	"cmp"
	"context"
	"runtime/debug"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/progress"
)

// Effect is what a restore does to one table.
type Effect struct {
	DB                          ovn.DB
	Table                       string
	ComesBack, Changes, Deleted int
	// Examples are the first few names, by the alphabet, of the rows that are deleted.
	Examples []string
}

const mostExamples = 10

// Effects has an entry for each table that a restore changes.
type Effects []Effect

// Add counts one row, with the present copy as side A. Rows come in the order of their tables.
func (effects *Effects) Add(db ovn.DB, d ovsdb.Difference) {
	if n := len(*effects); n == 0 || (*effects)[n-1].DB != db || (*effects)[n-1].Table != d.Table {
		*effects = append(*effects, Effect{DB: db, Table: d.Table})
	}
	switch e := &(*effects)[len(*effects)-1]; {
	case !d.InA:
		e.ComesBack++
	case d.InB:
		e.Changes++
	default:
		e.Deleted++
		if name := dbfile.NameOf(d.A); name != "" && db == ovn.NB {
			at, _ := slices.BinarySearch(e.Examples, name)
			e.Examples = slices.Insert(e.Examples, at, name)[:min(len(e.Examples)+1, mostExamples)]
		}
	}
}

// compare counts, of a damaged file, what precedes the damage. A database without a path stays as it is.
func (effects *Effects) compare(ctx context.Context, db ovn.DB, present *dbfile.OpenPair, path string) error {
	defer progress.Begin(ctx, "comparing with the present rows").End()
	if path == "" {
		return nil
	}
	defer debug.FreeOSMemory()
	wanted, info, err := ovsdb.Open(path)
	if err != nil {
		return err
	}
	defer wanted.Close()
	file, err := ovsdb.Read(ctx, wanted, info.Size(), ovsdb.Options{ForOutline: true})
	if err != nil {
		return err
	}
	then, rows := file.Outline(), ovsdb.NewDatabase(file.Schema)
	debug.FreeOSMemory()
	if present.Files[db] != nil {
		if file, err = ovsdb.Read(ctx, present.Files[db], present.Sizes[db], ovsdb.Options{ForOutline: true}); err != nil {
			return err
		}
		rows = cmp.Or(file.Database, rows)
	}
	now := rows.Outline()
	return now.Compare(then, func(d ovsdb.Difference) {
		if db == ovn.NB && !d.InB {
			d.A, _ = now.Row(d.Table, d.ID)
		}
		effects.Add(db, d)
	})
}
