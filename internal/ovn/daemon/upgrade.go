package daemon

import (
	"context"
	"errors"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

func (s *Servers) upgrade(ctx context.Context, survey dbfile.Survey, save dbfile.Saver) error {
	// A copy that was accepted despite its schema is served as it is.
	fits := survey.Copy.SchemaFault == ""
	var journal dbfile.Replacement
	for db, file := range survey.Files {
		journal.Replace[db] = file.Damaged || file.Outdated && fits
	}
	if journal.Replace == (ovn.Pair[bool]{}) {
		return nil
	}
	installed, err := s.Installed()
	if err != nil {
		return err
	}
	var rows ovn.Pair[map[string]int]
	err = s.replace(ctx, journal, save, func(db ovn.DB) error {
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
		if rows[db] = original.Counts(); fits && survey.Files[db].Outdated {
			return s.StageRewrite(ctx, db, original.Database, installed[db])
		}
		return s.StageRewrite(ctx, db, original.Database, original.Schema)
	})
	if err != nil {
		return err
	}
	// ovsdb-server has the last word, and says nothing when it drops rows.
	if err = ovn.OnChosen(journal.Replace, func(db ovn.DB) error { return s.server(db).hasRows(ctx, rows[db]) }); errors.As(err, new(dbfile.LossError)) {
		err = errors.Join(err, s.replace(ctx, journal, alreadySaved, s.StagePrevious))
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
