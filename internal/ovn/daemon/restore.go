package daemon

import (
	"context"
	"errors"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

// RollBack undoes a sync that emptied a file and never filled it, and reports
// whether there was one. The servers must be parked or stopped.
func (s *Servers) RollBack(ctx context.Context) (bool, error) {
	survey, err := s.Survey(ctx)
	if err != nil {
		return false, err
	}
	var journal dbfile.Replacement
	lineages := ovn.Pair[guard.Lineage]{survey.Copy.Lineages.NB, survey.Copy.Lineages.SB}
	for _, db := range ovn.Both {
		file := survey.Files[db]
		journal.Replace[db] = file.WipedAt > 0 || lineages[db] == "" && !file.Damaged && statefile.Exists(s.Previous(db))
	}
	// The files that go hold no row, so there is nothing to save.
	err = s.replace(ctx, journal, alreadySaved, func(db ovn.DB) error {
		if length := survey.Files[db].WipedAt; length > 0 {
			return s.File(db).Stage(dbfile.CopyOf(s.Path(db), length))
		}
		return s.StagePrevious(db)
	})
	if rolledBack := journal.Replace != (ovn.Pair[bool]{}); err != nil || !rolledBack {
		return false, err
	}
	return true, ovn.OnChosen(journal.Replace, func(db ovn.DB) error { return statefile.Remove(s.Previous(db)) })
}

// Restore replaces the files that have a source, in one step, and marks the
// copy as restored. Servers that ran are started again, parked.
func (s *Servers) Restore(ctx context.Context, sources ovn.Pair[dbfile.Source], save dbfile.Saver) error {
	journal := dbfile.Replacement{Replace: ovn.Pair[bool]{sources[ovn.NB] != nil, sources[ovn.SB] != nil}, Marks: new(dbfile.Marks)}
	if err := s.FinishReplacement(); err != nil {
		return err
	}
	defer s.DiscardStaged()
	// The sources are read before the save, whose pruning might remove them.
	if err := ovn.OnChosen(journal.Replace, func(db ovn.DB) error { return s.File(db).Stage(sources[db]) }); err != nil {
		return err
	}
	paths := s.Paths()
	for _, db := range ovn.Both {
		if journal.Replace[db] {
			paths[db] = s.File(db).Staged()
		}
	}
	result, err := dbfile.SurveyFiles(ctx, paths, dbfile.NoSchemas)
	if err != nil {
		return err
	}
	if result.Copy.Damage != "" {
		return errors.New("not restoring: " + result.Copy.Damage)
	}
	journal.Marks.Restored = &result.Copy.Head
	// Writers are stopped before the save, so that it has their last write.
	return s.restart(ctx, journal.Replace, func() error {
		for _, db := range ovn.Both {
			if err := s.File(db).CheckUnused(); journal.Replace[db] && err != nil {
				return fmt.Errorf("not restoring: %w", err)
			}
		}
		if err := save(ctx); err != nil {
			return err
		}
		return errors.Join(s.Commit(journal), statefile.Remove(s.Previous(ovn.NB), s.Previous(ovn.SB)))
	})
}
