package dbfile

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// OpenPair holds both files open, so that a compaction or a deletion cannot
// change what is read from them.
type OpenPair struct {
	Files ovn.Pair[*os.File]
	// Sizes is how much of each file is read. Less than all of it gives an earlier state.
	Sizes ovn.Pair[int64]

	// Interconnect says that they are IC-NB and IC-SB.
	Interconnect bool

	paths ovn.Pair[string]
	infos ovn.Pair[fs.FileInfo]
	errs  ovn.Pair[error]
	// from is where a survey may begin to replay each file.
	from ovn.Pair[int64]
	// dated is filled by a survey that Examine has asked for.
	dated ovn.Pair[*Dated]
}

// Open opens a pair of files. A file that will not open shows in the survey.
func Open(paths ovn.Pair[string]) *OpenPair {
	pair := &OpenPair{paths: paths}
	for db, path := range paths {
		pair.Files[db], pair.infos[db], pair.errs[db] = ovsdb.Open(path)
		if pair.errs[db] == nil {
			pair.Sizes[db] = pair.infos[db].Size()
		}
	}
	return pair
}

// Path returns the path that a file was opened by.
func (p *OpenPair) Path(db ovn.DB) string { return p.paths[db] }

// Err says why a file would not open.
func (p *OpenPair) Err(db ovn.DB) error { return p.errs[db] }

// Close closes the files.
func (p *OpenPair) Close() {
	for _, f := range p.Files {
		if f != nil {
			f.Close()
		}
	}
}

// OpenFiles opens a pair of files and describes exactly what it has opened.
func OpenFiles(ctx context.Context, paths ovn.Pair[string]) (*OpenPair, Survey, error) {
	return OpenFilesOf(ctx, ovn.NB, paths)
}

// OpenFilesOf is OpenFiles for the pair that a database belongs to.
func OpenFilesOf(ctx context.Context, db ovn.DB, paths ovn.Pair[string]) (*OpenPair, Survey, error) {
	pair := Open(paths)
	pair.Interconnect = db.IsInterconnect()
	survey, err := pair.Survey(ctx, NoSchemas)
	if err != nil {
		pair.Close()
		return nil, survey, err
	}
	return pair, survey, nil
}

func (p *OpenPair) hasSoundSums(ctx context.Context) bool {
	return ovn.OnBoth(func(db ovn.DB) error {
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

// OpenOnHost opens and describes a bundle's copy from its host.
func OpenOnHost(ctx context.Context, dbDir string) (*OpenPair, Survey, error) {
	paths, err := PathsOnHost(dbDir)
	if err != nil {
		return nil, Survey{}, err
	}
	return OpenFiles(ctx, paths)
}

// PathsOnHost returns the files that a bundle's servers have open, or else those in the host's directory, if the bundle maps one.
func PathsOnHost(dbDir string) (ovn.Pair[string], error) {
	paths, _, found := FindLive()
	if !found && dbDir == "" {
		return paths, errors.New("the bundle's servers do not run here, and it maps no directory for the databases")
	} else if !found {
		paths = Files{ovn.Layout{DBDir: dbDir}}.Paths()
	}
	return paths, nil
}

// FindLive finds the databases that this host's servers have open, even on a
// container's own layer and whichever agent started them.
func FindLive() (paths ovn.Pair[string], servers ovn.Pair[process.ID], found bool) {
	for _, db := range ovn.Both {
		servers[db], paths[db] = process.FindOpen("ovsdb-server", db.FileName())
	}
	return paths, servers, paths[ovn.NB] != "" && paths[ovn.SB] != ""
}
