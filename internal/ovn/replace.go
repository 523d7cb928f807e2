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

// previous is where a file waits while its successor has yet to sync.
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
	return f.inheritOwner(db)
}

func (f Files) inheritOwner(db DB) error {
	old, err := os.Stat(f.path(db))
	if err != nil || !old.Mode().IsRegular() || os.Geteuid() != 0 {
		return nil //nolint:nilerr // there is no owner to inherit
	}
	return errors.Join(os.Chown(f.staged(db), int(statOf(old).Uid), int(statOf(old).Gid)), os.Chmod(f.staged(db), old.Mode().Perm()))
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

// readWhole reads every value of a file, up to any damage.
func readWhole(ctx context.Context, path string) (*Contents, error) {
	return ReadFile(ctx, path, ovsdb.KeepAll)
}

// stageRewrite stages the file's rows in the form that every OVS reads, without
// damage or torn tail, and converted to schema if that is an upgrade.
func (f Files) stageRewrite(ctx context.Context, db DB, original *ovsdb.Database, schema *ovsdb.Schema) error {
	if err := f.stage(db, original.Write); err != nil {
		return err
	}
	if isUpgrade(original.Schema, schema) {
		if err := f.convertStaged(ctx, db); err != nil {
			return err
		}
	}
	// ovsdb-tool exits 0 after dropping every row, so only the rows are believed.
	result, err := readWhole(ctx, f.staged(db))
	switch {
	case err != nil:
		return err
	case result.Damage != nil:
		return lossError{result.Damage}
	case isUpgrade(original.Schema, schema) && !result.Schema.Equal(schema):
		return lossError{fmt.Errorf("the schema is still %s", result.Schema.Version)}
	}
	if err := original.SameRows(result.Database); err != nil {
		return lossError{err}
	}
	return nil
}

// lossError is a rewrite that ran to its end and did not keep the data.
type lossError struct{ error }
