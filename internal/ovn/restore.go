package ovn

import (
	"context"
	"errors"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// RollBack undoes a sync that emptied a file and never filled it, and reports
// whether there was one. The servers must be parked or stopped.
func (s *Servers) RollBack(ctx context.Context) (bool, error) {
	survey, err := s.Survey(ctx)
	if err != nil {
		return false, err
	}
	var journal replacement
	lineages := Pair[guard.Lineage]{survey.Copy.Lineages.NB, survey.Copy.Lineages.SB}
	for _, db := range Both {
		file := survey.Files[db]
		journal.Replace[db] = file.WipedAt > 0 || lineages[db] == "" && !file.Damaged && exists(s.previous(db))
	}
	// The files that go hold no row, so there is nothing to save.
	err = s.replace(ctx, journal, alreadySaved, func(db DB) error {
		if length := survey.Files[db].WipedAt; length > 0 {
			return s.File(db).Stage(CopyOf(s.path(db), length))
		}
		return s.stagePrevious(db)
	})
	if rolledBack := journal.Replace != (Pair[bool]{}); err != nil || !rolledBack {
		return false, err
	}
	return true, onChosen(journal.Replace, func(db DB) error { return removeFiles(s.previous(db)) })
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
	if err := onChosen(journal.Replace, func(db DB) error { return s.File(db).Stage(sources[db]) }); err != nil {
		return err
	}
	paths := s.Paths()
	for _, db := range Both {
		if journal.Replace[db] {
			paths[db] = s.File(db).Staged()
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
			if err := s.File(db).CheckUnused(); journal.Replace[db] && err != nil {
				return fmt.Errorf("not restoring: %w", err)
			}
		}
		if err := save(ctx); err != nil {
			return err
		}
		return errors.Join(s.commit(journal), removeFiles(s.previous(NB), s.previous(SB)))
	})
}
