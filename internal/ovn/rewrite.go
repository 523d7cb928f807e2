package ovn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

func (s *Servers) upgrade(ctx context.Context, survey Survey, save Saver) error {
	// A copy that was accepted despite its schema is served as it is.
	fits := survey.Copy.SchemaFault == ""
	var journal replacement
	for db, file := range survey.Files {
		journal.Replace[db] = file.Damaged || file.Outdated && fits
	}
	if journal.Replace == (Pair[bool]{}) {
		return nil
	}
	installed, err := s.installed()
	if err != nil {
		return err
	}
	var rows Pair[map[string]int]
	err = s.replace(ctx, journal, save, func(db DB) error {
		original, err := readFrom(ctx, s.path(db), survey.Files[db].RefilledAt, ovsdb.KeepAll)
		if err == nil {
			err = errors.Join(removeFiles(s.previous(db)), s.keepPrevious(db))
		}
		switch {
		case err != nil:
			return err
		case original.Database == nil || original.Schema.Name != db.Name():
			return s.File(db).Stage(ovsdb.NewDatabase(installed[db]).Write)
		}
		if rows[db] = original.Counts(); fits && survey.Files[db].Outdated {
			return s.stageRewrite(ctx, db, original.Database, installed[db])
		}
		return s.stageRewrite(ctx, db, original.Database, original.Schema)
	})
	if err != nil {
		return err
	}
	// ovsdb-server has the last word, and says nothing when it drops rows.
	if err = onChosen(journal.Replace, func(db DB) error { return s.server(db).hasRows(ctx, rows[db]) }); errors.As(err, new(lossError)) {
		err = errors.Join(err, s.replace(ctx, journal, alreadySaved, s.stagePrevious))
	}
	return err
}

func (s server) hasRows(ctx context.Context, want map[string]int) error {
	for table, count := range want {
		if count == 0 {
			continue
		}
		results, err := s.Transact(ctx, ovsdb.Select(table, "_uuid"))
		if err != nil {
			return err
		}
		if loaded := len(results[0].Rows); loaded != count {
			return lossError{fmt.Errorf("ovsdb-server loaded %d of the %d rows of %s", loaded, count, table)}
		}
	}
	return nil
}

// stageRewrite stages a database's rows in the form that every OVS reads, in a
// schema that they fit, and compares the result with them row by row.
// "ovsdb-tool convert" is too slow for a promotion, and can exit 0 with no rows.
func (f Files) stageRewrite(ctx context.Context, db DB, original *ovsdb.Database, schema *ovsdb.Schema) error {
	if err := f.File(db).Stage(func(w io.Writer) error { return original.WriteAs(w, schema) }); err != nil {
		return err
	}
	return HasRows(ctx, f.File(db).Staged(), original)
}

// HasRows says how a file differs from a database that was written to it, if it does.
func HasRows(ctx context.Context, path string, original *ovsdb.Database) error {
	result, err := ReadFile(ctx, path, ovsdb.KeepAll)
	switch {
	case err != nil:
		return err
	case result.Damage != nil:
		return lossError{result.Damage}
	}
	if err := original.SameRows(result.Database); err != nil {
		return lossError{err}
	}
	return nil
}

// lossError is a rewrite that ran to its end and did not keep the data.
type lossError struct{ error }

// WriteNew writes a database to a file that must not exist. The file gets its
// name only once it has been read back and compared row by row.
func WriteNew(ctx context.Context, path string, rows *ovsdb.Database) error {
	partial := fmt.Sprintf("%s.partial-%d", path, os.Getpid())
	if err := statefile.Create(partial, 0o600, rows.Write); err != nil {
		return err
	}
	defer os.Remove(partial)
	if err := HasRows(ctx, partial, rows); err != nil {
		return err
	}
	if err := os.Link(partial, path); err != nil {
		return err
	}
	return statefile.Sync(filepath.Dir(path))
}
