package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/progress"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Unfinished work has a name that starts with a dot, which List passes over.
const (
	partialName   = ".partial"
	discardedName = ".discarded"
)

// Store is a directory of snapshots.
type Store struct {
	Dir       string
	Retention Retention
}

// List returns the snapshots, newest first, and an error for each that cannot
// be opened. Those are never deleted.
func (s Store) List() (snapshots []Snapshot, faults []error) {
	entries, err := os.ReadDir(s.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		faults = append(faults, err)
	}
	for _, entry := range entries {
		if !entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if snapshot, err := Open(filepath.Join(s.Dir, entry.Name())); err == nil {
			snapshots = append(snapshots, snapshot)
		} else {
			faults = append(faults, err)
		}
	}
	sortNewestFirst(snapshots)
	return snapshots, faults
}

// Take saves an open copy, reads it back, and only then gives it its name. If
// the store has that very copy already, it returns that one, unless the reason
// is Manual. If neither file is worth saving, it returns the zero Snapshot.
func (s Store) Take(ctx context.Context, pair *dbfile.OpenPair, survey dbfile.Survey, node guard.Node, reason Reason) (Snapshot, error) {
	return s.take(ctx, pair, survey, Manifest{Reason: reason, Node: node})
}

// take dates the snapshot now, unless the manifest has a time.
func (s Store) take(ctx context.Context, pair *dbfile.OpenPair, survey dbfile.Survey, manifest Manifest) (Snapshot, error) {
	defer progress.Begin(ctx, "saving a snapshot").End()
	if survey.Copy.Unreadable {
		return Snapshot{}, errors.New(survey.Copy.Damage)
	} else if !survey.Files[ovn.NB].IsWorthSaving() && !survey.Files[ovn.SB].IsWorthSaving() {
		return Snapshot{}, nil
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	defer unlock()
	if twin, found := s.twinOf(ctx, survey, manifest.Reason); found {
		return twin, nil
	}
	manifest.Taken, manifest.Copy = cmp.Or(manifest.Taken, time.Now()).UTC().Truncate(time.Millisecond), survey.Copy
	partial := Snapshot{ID: "new", Dir: filepath.Join(s.Dir, partialName), Manifest: manifest}
	defer os.RemoveAll(partial.Dir)
	if err := errors.Join(os.RemoveAll(partial.Dir), s.CheckRoom(survey)); err != nil {
		return Snapshot{}, err
	}
	if err := partial.write(ctx, pair, survey); err != nil {
		return Snapshot{}, err
	}
	dir := filepath.Join(s.Dir, manifest.id())
	if err := errors.Join(statefile.Rename(partial.Dir, dir), statefile.Sync(filepath.Dir(s.Dir))); err != nil {
		return Snapshot{}, err
	}
	s.prune()
	return Open(dir)
}

// TakeFiles is Take of a pair of paths. If only the store fails, the result still describes the copy.
func (s Store) TakeFiles(ctx context.Context, paths ovn.Pair[string], node guard.Node, reason Reason) (Snapshot, error) {
	pair, survey, err := dbfile.OpenFiles(ctx, paths)
	if err != nil {
		return Snapshot{}, err
	}
	defer pair.Close()
	taken, err := s.Take(ctx, pair, survey, node, reason)
	if err != nil {
		taken.Copy, err = survey.Copy, fmt.Errorf("no snapshot in %s: %w", s.Dir, err)
	}
	return taken, err
}

func (s *Snapshot) write(ctx context.Context, pair *dbfile.OpenPair, survey dbfile.Survey) error {
	if err := os.Mkdir(s.Dir, 0o700); err != nil {
		return err
	}
	var files ovn.Pair[*File]
	compress := func(db ovn.DB) func() error {
		return func() (err error) {
			if pair.Files[db] != nil {
				files[db], err = s.compress(ctx, db, pair.Files[db], survey.Files[db])
			}
			return err
		}
	}
	if err := parallel.Do(compress(ovn.NB), compress(ovn.SB)); err != nil {
		return err
	}
	s.NB, s.SB = files[ovn.NB], files[ovn.SB]
	if err := s.Verify(ctx); err != nil {
		return err
	}
	return statefile.Write(filepath.Join(s.Dir, manifestName), s.Manifest)
}

// Import copies a snapshot from another store, unless it is here already.
func (s Store) Import(ctx context.Context, from Snapshot) (Snapshot, error) {
	dir := filepath.Join(s.Dir, from.ID)
	if here, err := Open(dir); err == nil && here.Taken.Equal(from.Taken) {
		return here, nil
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	defer unlock()
	partial := Snapshot{ID: from.ID, Dir: filepath.Join(s.Dir, partialName), Manifest: from.Manifest}
	defer os.RemoveAll(partial.Dir)
	if err := errors.Join(os.RemoveAll(partial.Dir), os.Mkdir(partial.Dir, 0o700)); err != nil {
		return Snapshot{}, err
	}
	for _, name := range []string{filepath.Base(from.path(ovn.NB)), filepath.Base(from.path(ovn.SB)), manifestName} {
		if err := statefile.Create(filepath.Join(partial.Dir, name), 0o600, dbfile.CopyOf(filepath.Join(from.Dir, name), -1)); err != nil {
			return Snapshot{}, err
		}
	}
	if err := partial.Verify(ctx); err != nil {
		return Snapshot{}, err
	}
	if err := statefile.Rename(partial.Dir, dir); err != nil {
		return Snapshot{}, err
	}
	return Open(dir)
}

func (s Store) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	return statefile.Lock(ctx, filepath.Join(s.Dir, ".lock"))
}

// twinOf finds a snapshot of the same copy that retention will keep at least as
// long as a new one with that reason.
func (s Store) twinOf(ctx context.Context, survey dbfile.Survey, reason Reason) (Snapshot, bool) {
	if reason == Manual || reason == BeforeLoss {
		return Snapshot{}, false
	}
	snapshots, _ := s.List() // one that cannot be opened is no twin
	for i, old := range snapshots {
		same := old.Copy.HasRowsOf(survey.Copy) && old.Copy.Schemas == survey.Copy.Schemas && old.Fault() == nil
		for db, file := range survey.Files {
			same = same && old.Cluster(ovn.DB(db)) == file.Cluster
			// The digests leave out the housekeeping, so a copy that is about to go must not have been written at all.
			if same && !reason.isRoutine() {
				same = cmp.Or(old.file(ovn.DB(db)), new(File)).Size == file.Length
			}
		}
		lasts := reason.isRoutine() && i == 0 || !reason.isRoutine() && !old.Reason.isRoutine()
		if same && lasts && old.Verify(ctx) == nil {
			return old, true
		}
	}
	return Snapshot{}, false
}

// ErrNoRoom says that a snapshot would leave the databases too little.
var ErrNoRoom = errors.New("there is no room")

type roomError struct{ error }

func (roomError) Is(target error) bool { return target == ErrNoRoom }

// CheckRoom keeps a snapshot from taking the space that the databases, which
// often share the disk, need to grow and to compact.
func (s Store) CheckRoom(survey dbfile.Survey) error {
	needed := RoomFor(survey)
	if free, err := FreeSpace(s.Dir); err == nil && free < needed {
		return roomError{fmt.Errorf("%s has %d kB free, and a snapshot needs %d kB", s.Dir, free>>10, needed>>10)}
	}
	return nil
}

// RoomFor returns the free space below which no snapshot of a copy is taken:
// enough for one compaction, and for the snapshot at a poor compression.
func RoomFor(survey dbfile.Survey) int64 {
	return (survey.Files[ovn.NB].Length + survey.Files[ovn.SB].Length) * 3 / 2
}

// FreeSpace returns the bytes that can be written under a directory.
func FreeSpace(dir string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return int64(stat.Bavail) * stat.Bsize, err
}

// prune renames before it deletes, so that a kill leaves no half of a snapshot.
func (s Store) prune() {
	snapshots, _ := s.List() // those that cannot be opened stay
	discarded := filepath.Join(s.Dir, discardedName)
	for _, surplus := range s.Retention.surplus(snapshots) {
		if os.RemoveAll(discarded) == nil {
			_ = os.Rename(surplus.Dir, discarded) // the next prune tries again
		}
	}
	_ = os.RemoveAll(discarded)
}
