package dbfile

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// CopyElsewhere is a copy in another of OVN's directories.
type CopyElsewhere struct {
	Dir  string
	Copy guard.Copy
}

// CopiesElsewhere finds copies that an image with another layout has left, and that no
// server has open.
func (f Files) CopiesElsewhere(ctx context.Context) (copies []CopyElsewhere) {
	seen := []string{f.Path(ovn.NB)}
	for _, dir := range f.Layout.OtherDirs {
		other := Files{ovn.Layout{DBDir: dir}}
		paths := other.Paths()
		isItsNB := func(path string) bool { return isSameFile(path, paths[ovn.NB]) }
		if !statefile.Exists(paths[ovn.NB]) || slices.ContainsFunc(seen, isItsNB) {
			continue
		}
		seen = append(seen, paths[ovn.NB])
		if other.File(ovn.NB).IsInUse() || other.File(ovn.SB).IsInUse() {
			continue
		}
		if survey, err := SurveyFiles(ctx, paths, NoSchemas); err == nil {
			copies = append(copies, CopyElsewhere{filepath.Dir(paths[ovn.NB]), survey.Copy})
		}
	}
	return copies
}

// UseCopyElsewhere links the expected paths to such a copy. The data stays where it
// is, so the old image finds it up to date if the update is rolled back. The
// servers must be stopped.
func (f Files) UseCopyElsewhere(ctx context.Context, elsewhere CopyElsewhere, save Saver) error {
	if err := errors.Join(save(ctx), os.MkdirAll(f.Layout.DBDir, 0o755)); err != nil {
		return err
	}
	// NB goes last: until it is linked, the next start finds the copy again.
	for _, db := range []ovn.DB{ovn.SB, ovn.NB} {
		link := f.Layout.File(db) + ".staged"
		if err := errors.Join(statefile.Remove(link), os.Symlink(filepath.Join(elsewhere.Dir, db.FileName()), link)); err != nil {
			return err
		}
		if err := os.Rename(link, f.Layout.File(db)); err != nil {
			return err
		}
	}
	return nil
}
