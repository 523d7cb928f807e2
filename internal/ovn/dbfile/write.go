package dbfile

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

// StageRewrite stages a database's rows in the form that every OVS reads, in a
// schema that they fit, and compares the result with them row by row.
// "ovsdb-tool convert" is too slow for a promotion, and can exit 0 with no rows.
func (f Files) StageRewrite(ctx context.Context, db ovn.DB, original *ovsdb.Database, schema *ovsdb.Schema) error {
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
		return LossError{Err: result.Damage}
	}
	if err := original.SameRows(result.Database); err != nil {
		return LossError{err}
	}
	return nil
}

// LossError is a rewrite that ran to its end and did not keep the data.
type LossError struct{ Err error }

func (e LossError) Error() string { return e.Err.Error() }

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
