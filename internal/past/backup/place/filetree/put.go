package filetree

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
)

// An object is written in one directory for all, so that what a killed writer
// left is found without a walk.
const (
	temporaryDir    = ".ovndb-tmp"
	abandonedAfter  = 24 * time.Hour
	cleanupInterval = time.Hour
)

func (t *tree) Put(ctx context.Context, name string, data []byte) error {
	return t.Do(ctx, func(files Files) error {
		if err := t.openOrMakeRoot(files); err != nil {
			return err
		}
		if err := makeDirs(files, temporaryDir); err != nil {
			return err
		}
		t.removeAbandoned(files)
		temporary := path.Join(temporaryDir, rand.Text())
		err := files.Write(temporary, data)
		if err == nil {
			// Once the context has ended, the caller may have been changing data during the write.
			err = ctx.Err()
		}
		if err == nil {
			err = publish(files, temporary, name)
		}
		if err != nil {
			_ = files.Remove(temporary) // or else removeAbandoned will
		}
		return err
	})
}

func (t *tree) Add(ctx context.Context, name string, data []byte) error {
	return t.Put(ctx, name, data)
}

// openOrMakeRoot never replaces a root that has gone: its disk was probably unmounted.
func (t *tree) openOrMakeRoot(files Files) error {
	sawRoot := t.sawRoot.Load()
	if err := t.openRoot(files); !errors.Is(err, place.ErrNoRoot) {
		return err
	}
	if sawRoot {
		return fmt.Errorf("%w any more; mount its disk, or create it again", place.ErrNoRoot)
	}
	made := files.MakeRoot()
	if errors.Is(made, fs.ErrNotExist) {
		return fmt.Errorf("%w, nor does its parent; mount its disk, or create it", place.ErrNoRoot)
	}
	// Another writer may have been first.
	if err := t.openRoot(files); err != nil {
		return cmp.Or(made, err)
	}
	return nil
}

// publish tries again when a Delete has removed the directory, which was still empty.
func publish(files Files, temporary, name string) (err error) {
	for range 10 {
		err = makeDirs(files, path.Dir(name))
		if err == nil {
			err = renameIfFree(files, temporary, name)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

// renameIfFree looks before the rename because some SFTP servers overwrite, and
// after a failure because SFTP has no code for a name that is taken.
func renameIfFree(files Files, temporary, name string) error {
	info, err := files.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		failure := files.Rename(temporary, name)
		if failure == nil {
			return files.SyncDir(path.Dir(name))
		}
		info, err = files.Lstat(name)
		if err != nil {
			return failure
		}
	}
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("something that is not a regular file has that name")
	}
	// Its writer may have been killed before the sync, and the caller will rely on it.
	if err := files.SyncDir(path.Dir(name)); err != nil {
		return err
	}
	return fs.ErrExist
}

func makeDirs(files Files, dir string) error {
	if dir == "." {
		return nil
	}
	walked := ""
	for element := range strings.SplitSeq(dir, "/") {
		walked = path.Join(walked, element)
		info, err := files.Lstat(walked)
		if errors.Is(err, fs.ErrNotExist) {
			// Another writer may be first.
			if made := files.Mkdir(walked); made != nil && !errors.Is(made, fs.ErrExist) {
				return made
			}
			err = files.SyncDir(path.Dir(walked))
			if err == nil {
				info, err = files.Lstat(walked)
			}
		}
		if err != nil {
			return err
		}
		if !info.IsDir() {
			return fmt.Errorf("%s is not a directory", walked)
		}
	}
	return nil
}

// removeAbandoned only saves space, so no failure of it stops a Put.
func (t *tree) removeAbandoned(files Files) {
	if time.Since(time.Unix(t.lastCleanup.Load(), 0)) < cleanupInterval {
		return
	}
	t.lastCleanup.Store(time.Now().Unix())
	entries, _ := files.ReadDir(temporaryDir)
	for _, entry := range entries {
		if place.CheckName(entry.Name()) == nil && time.Since(entry.ModTime()) > abandonedAfter {
			_ = files.Remove(path.Join(temporaryDir, entry.Name()))
		}
	}
}
