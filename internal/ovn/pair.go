package ovn

import (
	"context"
	"io/fs"
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// OpenPair holds both files open, so that a compaction or a deletion cannot
// change what is read from them.
type OpenPair struct {
	Files Pair[*os.File]
	// Sizes is how much of each file is read. Less than all of it gives an earlier state.
	Sizes Pair[int64]

	paths Pair[string]
	infos Pair[fs.FileInfo]
	errs  Pair[error]
	// from is where a survey may begin to replay each file.
	from Pair[int64]
}

// Open opens a pair of files. A file that will not open shows in the survey.
func Open(paths Pair[string]) *OpenPair {
	pair := &OpenPair{paths: paths}
	for db, path := range paths {
		if pair.Files[db], pair.infos[db], pair.errs[db] = ovsdb.Open(path); pair.errs[db] == nil {
			pair.Sizes[db] = pair.infos[db].Size()
		}
	}
	return pair
}

// Path returns the path that a file was opened by.
func (p *OpenPair) Path(db DB) string { return p.paths[db] }

// Err says why a file would not open.
func (p *OpenPair) Err(db DB) error { return p.errs[db] }

// Close closes the files.
func (p *OpenPair) Close() {
	for _, f := range p.Files {
		if f != nil {
			f.Close()
		}
	}
}

// OpenFiles opens a pair of files and describes exactly what it has opened.
func OpenFiles(ctx context.Context, paths Pair[string]) (*OpenPair, Survey, error) {
	pair := Open(paths)
	survey, err := pair.Survey(ctx, NoSchemas)
	if err != nil {
		pair.Close()
		return nil, survey, err
	}
	return pair, survey, nil
}

func (p *OpenPair) hasSoundSums(ctx context.Context) bool {
	return onBoth(func(db DB) error {
		if p.Files[db] == nil {
			return nil
		}
		damage, err := ovsdb.CheckSums(ctx, p.Files[db], p.Sizes[db])
		if damage != nil {
			return damage
		}
		return err
	}) == nil
}
