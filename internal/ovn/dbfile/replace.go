package dbfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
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

// Replacement is the journal that makes replacing two files one step: once it
// is on disk, whoever next opens the copy finishes the work.
type Replacement struct {
	Replace ovn.Pair[bool] `json:"replace"`
	Marks   *Marks         `json:"marks,omitzero"`
}

// Previous is where a file waits while its successor has yet to sync or to serve.
func (f Files) Previous(db ovn.DB) string { return f.Path(db) + ".previous" }

// Commit puts staged files in place. Their servers must be stopped.
func (f Files) Commit(journal Replacement) error {
	if err := statefile.Write(f.sidecar("replacement"), journal); err != nil {
		return err
	}
	return f.FinishReplacement()
}

// FinishReplacement completes a replacement that was cut off, if there is one.
func (f Files) FinishReplacement() error {
	path := f.sidecar("replacement")
	journal, err := statefile.Read[Replacement](path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && journal.Marks != nil {
		err = statefile.Write(f.sidecar("marks"), journal.Marks)
	}
	for _, db := range ovn.Both {
		if err == nil && journal.Replace[db] && statefile.Exists(f.File(db).Staged()) {
			err = f.File(db).Swap()
		}
	}
	if err != nil {
		return fmt.Errorf("finish replacing the databases: %w", err)
	}
	return errors.Join(os.Remove(path), statefile.Sync(filepath.Dir(path)))
}

// DiscardStaged removes successors that were not put in place.
func (f Files) DiscardStaged() {
	// A journal that is still there needs them.
	if !statefile.Exists(f.sidecar("replacement")) {
		_ = errors.Join(f.File(ovn.NB).Unstage(), f.File(ovn.SB).Unstage()) // the next stage removes them too
	}
}

// KeepPrevious gives a file a second name, under which it outlasts its replacement.
func (f Files) KeepPrevious(db ovn.DB) error {
	if !statefile.Exists(f.Path(db)) || statefile.Exists(f.Previous(db)) {
		return nil
	}
	return os.Link(f.Path(db), f.Previous(db))
}

// StagePrevious makes the previous file the successor.
func (f Files) StagePrevious(db ovn.DB) error {
	return errors.Join(f.File(db).Unstage(), os.Link(f.Previous(db), f.File(db).Staged()))
}

// Saver saves the copy. Whatever replaces a file calls it first, and gives up if it fails.
type Saver func(context.Context) error
