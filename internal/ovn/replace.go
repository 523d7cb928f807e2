package ovn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

// Source writes the contents of a database file. A nil Source stands for
// "leave this file as it is".
type Source func(io.Writer) error

// CopyOf returns a Source for the first length bytes of a file, or all if length is negative.
func CopyOf(path string, length int64) Source {
	return func(w io.Writer) error {
		f, info, err := ovsdb.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		if length < 0 {
			length = info.Size()
		}
		_, err = io.CopyN(w, f, length)
		return err
	}
}

// replacement is the journal that makes replacing two files one step: once it
// is on disk, whoever next opens the copy finishes the work.
type replacement struct {
	Replace Pair[bool] `json:"replace"`
	Marks   *marks     `json:"marks,omitzero"`
}

func (f Files) staged(db DB) string { return f.path(db) + ".staged" }

// previous is where a file waits while its successor has yet to sync or to serve.
func (f Files) previous(db DB) string { return f.path(db) + ".previous" }

// stage writes a file's successor beside it.
func (f Files) stage(db DB, source Source) error {
	path := f.staged(db)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := removeFiles(path); err != nil {
		return err
	}
	if err := statefile.Create(path, 0o640, source); err != nil {
		return err
	}
	return InheritOwner(f.path(db), path)
}

// InheritOwner gives a file's successor its owner and mode.
func InheritOwner(path, successor string) error {
	old, err := os.Stat(path)
	if err != nil || !old.Mode().IsRegular() || os.Geteuid() != 0 {
		return nil //nolint:nilerr // there is no owner to inherit
	}
	return errors.Join(os.Chown(successor, int(statOf(old).Uid), int(statOf(old).Gid)), os.Chmod(successor, old.Mode().Perm()))
}

// commit puts staged files in place. Their servers must be stopped.
func (f Files) commit(journal replacement) error {
	if err := statefile.Write(f.sidecar("replacement"), journal); err != nil {
		return err
	}
	return f.finishReplacement()
}

func (f Files) finishReplacement() error {
	path := f.sidecar("replacement")
	journal, err := statefile.Read[replacement](path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && journal.Marks != nil {
		err = statefile.Write(f.sidecar("marks"), journal.Marks)
	}
	for _, db := range Both {
		if err == nil && journal.Replace[db] && exists(f.staged(db)) {
			err = statefile.Rename(f.staged(db), f.path(db))
		}
	}
	if err != nil {
		return fmt.Errorf("finish replacing the databases: %w", err)
	}
	return errors.Join(os.Remove(path), statefile.Sync(filepath.Dir(path)))
}

func (f Files) discardStaged() {
	// A journal that is still there needs them.
	if !exists(f.sidecar("replacement")) {
		_ = removeFiles(f.staged(NB), f.staged(SB)) // the next stage removes them too
	}
}

// stageRewrite stages a database's rows in the form that every OVS reads, in a
// schema that they fit, and compares the result with them row by row.
// "ovsdb-tool convert" is too slow for a promotion, and can exit 0 with no rows.
func (f Files) stageRewrite(ctx context.Context, db DB, original *ovsdb.Database, schema *ovsdb.Schema) error {
	if err := f.stage(db, func(w io.Writer) error { return original.WriteAs(w, schema) }); err != nil {
		return err
	}
	return HasRows(ctx, f.staged(db), original)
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

// keepPrevious gives a file a second name, under which it outlasts its replacement.
func (f Files) keepPrevious(db DB) error {
	if !exists(f.path(db)) || exists(f.previous(db)) {
		return nil
	}
	return os.Link(f.path(db), f.previous(db))
}

func (f Files) stagePrevious(db DB) error {
	return errors.Join(removeFiles(f.staged(db)), os.Link(f.previous(db), f.staged(db)))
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
