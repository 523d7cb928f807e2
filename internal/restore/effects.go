package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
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

// compare counts, of a damaged file, what precedes the damage.
func (effects *Effects) compare(ctx context.Context, db ovn.DB, present *dbfile.OpenPair, from snapshot.Snapshot) error {
	defer debug.FreeOSMemory()
	unpacked, size, err := unpack(from.Source(ctx, db))
	if err != nil {
		return err
	}
	defer unpacked.Close()
	file, err := ovsdb.Read(ctx, unpacked, size, ovsdb.Options{ForOutline: true})
	if err != nil {
		return err
	} else if file.Damage != nil {
		return fmt.Errorf("%v of %s is damaged %w", db, from.ID, file.Damage)
	}
	then, rows := file.Outline(), ovsdb.NewDatabase(file.Schema)
	if debug.FreeOSMemory(); present.Files[db] != nil {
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

// unpack returns a file that has no name, which the kernel frees however this process ends.
func unpack(source dbfile.Source) (file *os.File, size int64, err error) {
	if file, err = os.CreateTemp("", "ovndb-ocf-"); err == nil {
		if err = cmp.Or(os.Remove(file.Name()), source(file)); err == nil {
			size, err = file.Seek(0, io.SeekCurrent)
		}
		if err != nil {
			file.Close()
		}
	}
	if file == nil || errors.Is(err, syscall.ENOSPC) {
		err = fmt.Errorf("%w; set TMPDIR to a folder that has room for the unpacked database", err)
	}
	return file, size, err
}
