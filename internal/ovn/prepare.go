package ovn

import (
	"context"
	"errors"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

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

func onChosen(chosen Pair[bool], step func(DB) error) error {
	return onBoth(func(db DB) error {
		if !chosen[db] {
			return nil
		}
		return step(db)
	})
}

// PrepareToServe readies a parked copy for promotion: it salvages a damaged
// file that an operator has accepted, upgrades an outdated one, and makes sure
// that the servers hold what the guard saw in the files.
func (s *Servers) PrepareToServe(ctx context.Context, save Saver) error {
	survey, err := s.Survey(ctx)
	if err != nil {
		return err
	}
	err = s.upgrade(ctx, survey, save)
	if errors.As(err, new(lossError)) {
		err = errors.Join(fmt.Errorf("the upgrade would lose data: %w", err), s.markFailedUpgrade(survey.Copy, err))
	}
	if err != nil {
		return err
	}
	return s.load(ctx, survey.Copy)
}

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
			return s.stage(db, ovsdb.NewDatabase(installed[db]).Write)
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

func alreadySaved(context.Context) error { return nil }

func (s server) hasRows(ctx context.Context, want map[string]int) error {
	for table, count := range want {
		if count == 0 {
			continue
		}
		results, err := s.transact(ctx, ovsdb.Select(table, "_uuid"))
		if err != nil {
			return err
		}
		if loaded := len(results[0].Rows); loaded != count {
			return lossError{fmt.Errorf("ovsdb-server loaded %d of the %d rows of %s", loaded, count, table)}
		}
	}
	return nil
}

// markFailedUpgrade makes later reports say what only a real conversion showed.
func (f Files) markFailedUpgrade(c guard.Copy, cause error) error {
	m := marks{FailedUpgrade: fmt.Sprintf("the upgrade lost data: %.200v", cause), Fingerprint: c.Fingerprint(), Schemas: f.schemasKey()}
	if c.Restored {
		m.Restored = &c.Head
	}
	return statefile.Write(f.sidecar("marks"), m)
}

// load restarts the servers if they hold something other than their files, as
// after an operator has copied a file into place.
func (s *Servers) load(ctx context.Context, want guard.Copy) error {
	err := s.Holds(ctx, want)
	if err == nil {
		return nil
	}
	if err := s.restart(ctx, Pair[bool]{true, true}, func() error { return nil }); err != nil {
		return err
	}
	return s.Holds(ctx, want)
}

// Holds says how the servers differ from the files that a survey described, if they do.
func (s *Servers) Holds(ctx context.Context, want guard.Copy) error {
	for _, db := range Both {
		if !s.server(db).process().HasOpen(s.path(db)) {
			return fmt.Errorf("the %v server does not have %s open", db, s.path(db))
		}
	}
	head, err := s.Head(ctx)
	if err != nil {
		return err
	}
	counts, err := s.Counts(ctx)
	if err == nil && (head.Lineages != want.Lineages || counts != want.Counts) {
		err = fmt.Errorf("ovsdb-server loaded %v, but the files hold %v", counts, want.Counts)
	}
	return err
}

// PrepareToFollow gives a parked copy files that can take the master's rows:
// undamaged, and of the master's schema, because any other makes a follower
// turn itself active. The old files wait beside them until the sync has ended.
func (s *Servers) PrepareToFollow(ctx context.Context, master Pair[*ovsdb.Schema], save Saver) error {
	survey, err := s.Survey(ctx)
	if err != nil {
		return err
	}
	if survey.Copy.Unreadable {
		return errors.New(survey.Copy.Damage)
	}
	var journal replacement
	var detached Pair[bool]
	for _, db := range Both {
		journal.Replace[db] = survey.Files[db].Damaged || !s.hasSchema(db, master[db])
		detached[db] = !journal.Replace[db] && !s.server(db).process().HasOpen(s.path(db))
	}
	err = s.replace(ctx, journal, save, func(db DB) error {
		if err := s.keepPrevious(db); err != nil {
			return err
		}
		return s.stage(db, ovsdb.NewDatabase(master[db]).Write)
	})
	if err != nil || detached == (Pair[bool]{}) {
		return err
	}
	return s.restart(ctx, detached, func() error { return nil })
}

func (f Files) hasSchema(db DB, want *ovsdb.Schema) bool {
	schema, err := SchemaAt(f.path(db))
	return err == nil && schema.Equal(want)
}

// SchemaAt reads the schema of a standalone file.
func SchemaAt(path string) (*ovsdb.Schema, error) {
	file, info, err := ovsdb.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ovsdb.SchemaOf(file, info.Size())
}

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
			return s.stage(db, CopyOf(s.path(db), length))
		}
		return s.stagePrevious(db)
	})
	if rolledBack := journal.Replace != (Pair[bool]{}); err != nil || !rolledBack {
		return false, err
	}
	return true, onChosen(journal.Replace, func(db DB) error { return removeFiles(s.previous(db)) })
}
