package daemon

import (
	"context"
	"errors"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// PrepareToServe readies a parked copy for promotion: it salvages a damaged
// file that an operator has accepted, upgrades an outdated one, and makes sure
// that the servers hold what the guard saw in the files.
func (s *Servers) PrepareToServe(ctx context.Context, save dbfile.Saver) error {
	survey, err := s.Survey(ctx)
	if err != nil {
		return err
	}
	err = s.upgrade(ctx, survey, save)
	if errors.As(err, new(dbfile.LossError)) {
		err = errors.Join(fmt.Errorf("the upgrade would lose data: %w", err), s.MarkFailedUpgrade(survey.Copy, err))
	}
	if err != nil {
		return err
	}
	return s.load(ctx, survey.Copy)
}

// load restarts the servers if they hold something other than their files, as
// after an operator has copied a file into place.
func (s *Servers) load(ctx context.Context, want guard.Copy) error {
	err := s.Holds(ctx, want)
	if err == nil {
		return nil
	}
	if err := s.restart(ctx, ovn.Pair[bool]{true, true}, func() error { return nil }); err != nil {
		return err
	}
	return s.Holds(ctx, want)
}

// Holds says how the servers differ from the files that a survey described, if they do.
func (s *Servers) Holds(ctx context.Context, want guard.Copy) error {
	for _, db := range ovn.Both {
		if !s.server(db).Process().HasOpen(s.Path(db)) {
			return fmt.Errorf("the %v server does not have %s open", db, s.Path(db))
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
func (s *Servers) PrepareToFollow(ctx context.Context, master ovn.Pair[*ovsdb.Schema], save dbfile.Saver) error {
	survey, err := s.Survey(ctx)
	if err != nil {
		return err
	}
	if survey.Copy.Unreadable {
		return errors.New(survey.Copy.Damage)
	}
	var replacement dbfile.Replacement
	var detached ovn.Pair[bool]
	for _, db := range ovn.Both {
		replacement.Replace[db] = survey.Files[db].Damaged || !s.HasSchema(db, master[db])
		detached[db] = !replacement.Replace[db] && !s.server(db).Process().HasOpen(s.Path(db))
	}
	err = s.replace(ctx, replacement, save, func(db ovn.DB) error {
		if err := s.KeepPrevious(db); err != nil {
			return err
		}
		return s.File(db).Stage(ovsdb.NewDatabase(master[db]).Write)
	})
	if err != nil || detached == (ovn.Pair[bool]{}) {
		return err
	}
	return s.restart(ctx, detached, func() error { return nil })
}

func (s *Servers) upgrade(ctx context.Context, survey dbfile.Survey, save dbfile.Saver) error {
	// A copy that was accepted despite its schema is served as it is.
	fits := survey.Copy.SchemaFault == ""
	var replacement dbfile.Replacement
	for db, file := range survey.Files {
		replacement.Replace[db] = file.Damaged || file.Outdated && fits
	}
	if replacement.Replace == (ovn.Pair[bool]{}) {
		return nil
	}
	installed, err := s.Installed()
	if err != nil {
		return err
	}
	var rows ovn.Pair[map[string]int]
	err = s.replace(ctx, replacement, save, func(db ovn.DB) error {
		original, err := dbfile.ReadFrom(ctx, s.Path(db), survey.Files[db].RefilledAt, ovsdb.KeepAll)
		if err == nil {
			err = errors.Join(statefile.Remove(s.Previous(db)), s.KeepPrevious(db))
		}
		switch {
		case err != nil:
			return err
		case original.Database == nil || original.Schema.Name != db.Name():
			return s.File(db).Stage(ovsdb.NewDatabase(installed[db]).Write)
		}
		rows[db] = original.Counts()
		if fits && survey.Files[db].Outdated {
			return s.StageRewrite(ctx, db, original.Database, installed[db])
		}
		return s.StageRewrite(ctx, db, original.Database, original.Schema)
	})
	if err != nil {
		return err
	}
	// ovsdb-server has the last word, and says nothing when it drops rows.
	err = ovn.OnChosen(replacement.Replace, func(db ovn.DB) error { return s.server(db).hasRows(ctx, rows[db]) })
	if errors.As(err, new(dbfile.LossError)) {
		err = errors.Join(err, s.replace(ctx, replacement, alreadySaved, s.StagePrevious))
	}
	return err
}

func (s server) hasRows(ctx context.Context, want map[string]int) error {
	for table, count := range want {
		if count == 0 {
			continue
		}
		results, err := s.Transact(ctx, ovsdb.Select(table, "_uuid"))
		if err != nil {
			return err
		}
		if loaded := len(results[0].Rows); loaded != count {
			return dbfile.LossError{Err: fmt.Errorf("ovsdb-server loaded %d of the %d rows of %s", loaded, count, table)}
		}
	}
	return nil
}
