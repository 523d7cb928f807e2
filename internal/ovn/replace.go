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
	"github.com/ovndb-ocf/ovndb-ocf/internal/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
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

// previous is where a file waits while its successor has yet to sync or to serve.
func (f Files) previous(db DB) string { return f.path(db) + ".previous" }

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
		if err == nil && journal.Replace[db] && exists(f.File(db).Staged()) {
			err = f.File(db).Swap()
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
		_ = errors.Join(f.File(NB).Unstage(), f.File(SB).Unstage()) // the next stage removes them too
	}
}

// keepPrevious gives a file a second name, under which it outlasts its replacement.
func (f Files) keepPrevious(db DB) error {
	if !exists(f.path(db)) || exists(f.previous(db)) {
		return nil
	}
	return os.Link(f.path(db), f.previous(db))
}

func (f Files) stagePrevious(db DB) error {
	return errors.Join(f.File(db).Unstage(), os.Link(f.previous(db), f.File(db).Staged()))
}

// Saver saves the copy. Whatever replaces a file calls it first, and gives up if it fails.
type Saver func(context.Context) error

// replace stages files, stops their servers, swaps the files in, and starts
// again those servers that were running, parked.
func (s *Servers) replace(ctx context.Context, journal replacement, save Saver, stage func(DB) error) error {
	if journal.Replace == (Pair[bool]{}) {
		return nil
	}
	defer s.discardStaged()
	// Each takes seconds on a large SB, and a promotion has only so many.
	if err := parallel.Do(func() error { return save(ctx) }, func() error { return onChosen(journal.Replace, stage) }); err != nil {
		return err
	}
	return s.restart(ctx, journal.Replace, func() error { return s.commit(journal) })
}

// restart runs a step while the chosen servers are stopped.
func (s *Servers) restart(ctx context.Context, chosen Pair[bool], step func() error) error {
	wasRunning := s.Processes() != Pair[process.ID]{}
	err := onChosen(chosen, func(db DB) error { return s.server(db).stop(ctx) })
	if err == nil {
		err = step()
	}
	if wasRunning {
		err = errors.Join(err, s.launch(ctx))
	}
	return err
}

func alreadySaved(context.Context) error { return nil }
