package ovn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

// Stray is a copy in another of OVN's directories.
type Stray struct {
	Dir  string
	Copy guard.Copy
}

// Strays finds copies that an image with another layout has left, and that no
// server has open.
func (f Files) Strays(ctx context.Context) (strays []Stray) {
	seen := []string{f.path(NB)}
	for _, dir := range f.Layout.OtherDirs {
		other := Files{Layout{DBDir: dir}}
		paths := other.Paths()
		if !exists(paths[NB]) || slices.ContainsFunc(seen, func(path string) bool { return isSameFile(path, paths[NB]) }) {
			continue
		}
		seen = append(seen, paths[NB])
		if process.LockHolder(LockOf(paths[NB])).IsAlive() || process.LockHolder(LockOf(paths[SB])).IsAlive() {
			continue
		}
		if survey, err := SurveyFiles(ctx, paths, NoSchemas); err == nil {
			strays = append(strays, Stray{filepath.Dir(paths[NB]), survey.Copy})
		}
	}
	return strays
}

func isSameFile(a, b string) bool {
	aInfo, aErr := os.Stat(a)
	bInfo, bErr := os.Stat(b)
	return aErr == nil && bErr == nil && os.SameFile(aInfo, bInfo)
}

// LockOf returns the file that OVS locks in a database's stead.
func LockOf(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".~lock~")
}

// UseStray links the expected paths to a stray copy. The data stays where it
// is, so the old image finds it up to date if the update is rolled back. The
// servers must be stopped.
func (f Files) UseStray(ctx context.Context, stray Stray, save Saver) error {
	if err := errors.Join(save(ctx), os.MkdirAll(f.Layout.DBDir, 0o755)); err != nil {
		return err
	}
	// NB goes last: until it is linked, the next start finds the stray again.
	for _, db := range []DB{SB, NB} {
		link := f.Layout.File(db) + ".staged"
		if err := errors.Join(removeFiles(link), os.Symlink(filepath.Join(stray.Dir, db.FileName()), link)); err != nil {
			return err
		}
		if err := os.Rename(link, f.Layout.File(db)); err != nil {
			return err
		}
	}
	return nil
}

// Restore replaces the files that have a source, in one step, and marks the
// copy as restored. Servers that ran are started again, parked.
func (s *Servers) Restore(ctx context.Context, sources Pair[Source], save Saver) error {
	journal := replacement{Replace: Pair[bool]{sources[NB] != nil, sources[SB] != nil}, Marks: new(marks)}
	if err := s.finishReplacement(); err != nil {
		return err
	}
	defer s.discardStaged()
	// The sources are read before the save, whose pruning might remove them.
	if err := onChosen(journal.Replace, func(db DB) error { return s.stage(db, sources[db]) }); err != nil {
		return err
	}
	paths := s.Paths()
	for _, db := range Both {
		if journal.Replace[db] {
			paths[db] = s.staged(db)
		}
	}
	result, err := SurveyFiles(ctx, paths, NoSchemas)
	if err != nil {
		return err
	}
	if result.Copy.Damage != "" {
		return errors.New("not restoring: " + result.Copy.Damage)
	}
	journal.Marks.Restored = &result.Copy.Head
	// Writers are stopped before the save, so that it has their last write.
	return s.restart(ctx, journal.Replace, func() error {
		for _, db := range Both {
			if holder := process.LockHolder(LockOf(s.path(db))); journal.Replace[db] && holder.IsAlive() {
				return fmt.Errorf("not restoring: process %d has %s open", holder.PID, s.path(db))
			}
		}
		if err := save(ctx); err != nil {
			return err
		}
		return errors.Join(s.commit(journal), removeFiles(s.previous(NB), s.previous(SB)))
	})
}
