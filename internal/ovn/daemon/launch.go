package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Start starts, parked, the servers that do not run.
func (s *Servers) Start(ctx context.Context, save dbfile.Saver) error {
	survey, err := s.Survey(ctx)
	if err != nil {
		return err
	}
	// OVS before 2.15 would open a file with diffs as empty, and then truncate it.
	var replacement dbfile.Replacement
	for db, file := range survey.Files {
		replacement.Replace[db] = file.HasDiffs && !file.Damaged && s.Processes()[db] == process.ID{}
	}
	if replacement.Replace != (ovn.Pair[bool]{}) && !s.Layout.ReadsDiffs(ctx) {
		err := s.replace(ctx, replacement, save, func(db ovn.DB) error {
			original, err := dbfile.ReadFile(ctx, s.Path(db), ovsdb.KeepAll)
			if err != nil {
				return err
			}
			return s.StageRewrite(ctx, db, original.Database, original.Schema)
		})
		if err != nil {
			return fmt.Errorf("rewrite the files for an OVS older than 2.15: %w", err)
		}
	}
	return s.launch(ctx)
}

func (s *Servers) launch(ctx context.Context) error {
	for _, dir := range []string{s.Layout.DBDir, s.Layout.RunDir, s.Layout.LogDir, s.Layout.EtcDir} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	survey, err := s.Survey(ctx)
	if err != nil {
		return err
	}
	return ovn.OnBoth(func(db ovn.DB) error {
		if s.server(db).Process() != (process.ID{}) {
			return nil
		}
		file, err := s.fileToOpen(db, survey.Files[db])
		if err != nil {
			return err
		}
		schema, err := dbfile.SchemaAt(file)
		if err != nil {
			return err
		}
		s.noteBackup(db)
		return s.server(db).start(ctx, file, schema)
	})
}

// fileToOpen creates a missing file, and keeps the server off a damaged one,
// which it would serve in part and truncate at the first write.
func (s *Servers) fileToOpen(db ovn.DB, file dbfile.FileSurvey) (string, error) {
	if !file.Missing && !file.Damaged {
		return s.Path(db), nil
	}
	schema, err := ovsdb.ReadSchema(s.Layout.Schema(db))
	if err != nil {
		return "", err
	}
	path := s.Path(db)
	if file.Damaged {
		path = s.Layout.StandIn(db)
	}
	return path, statefile.Replace(path, 0o640, ovsdb.NewDatabase(schema).Write)
}

// replace stages files, stops their servers, swaps the files in, and starts
// again those servers that were running, parked.
func (s *Servers) replace(ctx context.Context, replacement dbfile.Replacement, save dbfile.Saver, stage func(ovn.DB) error) error {
	if replacement.Replace == (ovn.Pair[bool]{}) {
		return nil
	}
	defer s.DiscardStaged()
	// Each takes seconds on a large SB, and a promotion has only so many.
	if err := parallel.Do(func() error { return save(ctx) }, func() error { return ovn.OnChosen(replacement.Replace, stage) }); err != nil {
		return err
	}
	return s.restart(ctx, replacement.Replace, func() error { return s.Commit(replacement) })
}

// restart runs a step while the chosen servers are stopped.
func (s *Servers) restart(ctx context.Context, chosen ovn.Pair[bool], step func() error) error {
	wasRunning := s.Processes() != ovn.Pair[process.ID]{}
	err := ovn.OnChosen(chosen, func(db ovn.DB) error { return s.server(db).stop(ctx) })
	if err == nil {
		err = step()
	}
	if wasRunning {
		err = errors.Join(err, s.launch(ctx))
	}
	return err
}

func alreadySaved(context.Context) error { return nil }

// RollBack undoes a sync that emptied a file and never filled it, and reports
// whether there was one. The servers must be parked or stopped.
func (s *Servers) RollBack(ctx context.Context) (bool, error) {
	survey, err := s.Survey(ctx)
	if err != nil {
		return false, err
	}
	var replacement dbfile.Replacement
	lineages := ovn.Pair[guard.Lineage]{survey.Copy.Lineages.NB, survey.Copy.Lineages.SB}
	for _, db := range ovn.Both {
		file := survey.Files[db]
		replacement.Replace[db] = file.WipedAt > 0 || lineages[db] == "" && !file.Damaged && statefile.Exists(s.Previous(db))
	}
	// The files that go hold no row, so there is nothing to save.
	err = s.replace(ctx, replacement, alreadySaved, func(db ovn.DB) error {
		if length := survey.Files[db].WipedAt; length > 0 {
			return s.File(db).Stage(dbfile.CopyOf(s.Path(db), length))
		}
		return s.StagePrevious(db)
	})
	rolledBack := replacement.Replace != (ovn.Pair[bool]{})
	if err != nil || !rolledBack {
		return false, err
	}
	return true, ovn.OnChosen(replacement.Replace, func(db ovn.DB) error { return statefile.Remove(s.Previous(db)) })
}

// Restore replaces the files that have a source, in one step, and marks the
// copy as restored. Servers that ran are started again, parked.
func (s *Servers) Restore(ctx context.Context, streams ovn.Pair[dbfile.Stream], save dbfile.Saver) error {
	replacement := dbfile.Replacement{Replace: ovn.Pair[bool]{streams[ovn.NB] != nil, streams[ovn.SB] != nil}, Marks: new(dbfile.Marks)}
	if err := s.FinishReplacement(); err != nil {
		return err
	}
	defer s.DiscardStaged()
	// The sources are read before the save, whose pruning might remove them.
	if err := ovn.OnChosen(replacement.Replace, func(db ovn.DB) error { return s.File(db).Stage(streams[db]) }); err != nil {
		return err
	}
	paths := s.Paths()
	for _, db := range ovn.Both {
		if replacement.Replace[db] {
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
	replacement.Marks.Restored = &result.Copy.Head
	// Writers are stopped before the save, so that it has their last write.
	return s.restart(ctx, replacement.Replace, func() error {
		for _, db := range ovn.Both {
			if err := s.File(db).CheckUnused(); replacement.Replace[db] && err != nil {
				return fmt.Errorf("not restoring: %w", err)
			}
		}
		if err := save(ctx); err != nil {
			return err
		}
		return errors.Join(s.Commit(replacement), statefile.Remove(s.Previous(ovn.NB), s.Previous(ovn.SB)))
	})
}
