package ovn

import (
	"context"
	"fmt"
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

// Start starts, parked, the servers that do not run.
func (s *Servers) Start(ctx context.Context, save Saver) error {
	survey, err := s.Survey(ctx)
	if err != nil {
		return err
	}
	// OVS before 2.15 would open a file with diffs as empty, and then truncate it.
	var journal replacement
	for db, file := range survey.Files {
		journal.Replace[db] = file.HasDiffs && !file.Damaged && s.Processes()[db] == process.ID{}
	}
	if journal.Replace != (Pair[bool]{}) && !s.Layout.ReadsDiffs(ctx) {
		err := s.replace(ctx, journal, save, func(db DB) error {
			original, err := ReadFile(ctx, s.path(db), ovsdb.KeepAll)
			if err != nil {
				return err
			}
			return s.stageRewrite(ctx, db, original.Database, original.Schema)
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
	return onBoth(func(db DB) error {
		if s.server(db).Process() != (process.ID{}) {
			return nil
		}
		file, err := s.fileToOpen(db, survey.Files[db])
		if err != nil {
			return err
		}
		schema, err := SchemaAt(file)
		if err != nil {
			return err
		}
		s.noteBackup(db)
		return s.server(db).start(ctx, file, schema)
	})
}

// fileToOpen creates a missing file, and keeps the server off a damaged one,
// which it would serve in part and truncate at the first write.
func (s *Servers) fileToOpen(db DB, file FileSurvey) (string, error) {
	if !file.Missing && !file.Damaged {
		return s.path(db), nil
	}
	schema, err := ovsdb.ReadSchema(s.Layout.Schema(db))
	if err != nil {
		return "", err
	}
	path := s.path(db)
	if file.Damaged {
		path = s.Layout.standIn(db)
	}
	return path, statefile.Replace(path, 0o640, ovsdb.NewDatabase(schema).Write)
}
