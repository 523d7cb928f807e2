// Package filetree keeps objects as files, for a local directory and SFTP
// alike. So a backup that was written through one can be read through the other.
package filetree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync/atomic"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
)

// MaxDirectory bounds the entries of one directory, which are in memory together.
const MaxDirectory = 250_000

// Files is a file system for the length of one call. Names are relative to the
// root, and OpenRoot must succeed before any is used.
type Files interface {
	OpenRoot() error
	MakeRoot() error // creates only the last element
	Lstat(name string) (fs.FileInfo, error)
	ReadDir(name string) ([]fs.FileInfo, error)
	Read(name string, size, limit int64) ([]byte, error)
	Mkdir(name string) error
	Write(name string, data []byte) error // creates the file, and syncs it
	Rename(from, to string) error         // fails if the new name is taken
	SyncDir(name string) error
	Remove(name string) error // a file, or an empty directory
}

// Storage gives access to Files.
type Storage interface {
	// Do runs work, and returns when the context ends even if work has not.
	Do(ctx context.Context, work func(Files) error) error
	Close() error
	String() string
}

// New returns the place that keeps its objects in storage.
func New(storage Storage) place.Place { return place.Checked(&tree{Storage: storage}) }

type tree struct {
	Storage
	sawRoot     atomic.Bool
	lastCleanup atomic.Int64 // Unix time
}

// inRoot runs work in a root that exists. Its result comes through a channel,
// because work may outlive the call.
func inRoot[T any](ctx context.Context, t *tree, work func(Files) (T, error)) (none T, err error) {
	result := make(chan T, 1)
	if err := t.Do(ctx, func(files Files) error {
		if err := t.openRoot(files); err != nil {
			return err
		}
		value, err := work(files)
		result <- value
		return err
	}); err != nil {
		return none, err
	}
	return <-result, nil
}

func (t *tree) openRoot(files Files) error {
	err := files.OpenRoot()
	if errors.Is(err, fs.ErrNotExist) {
		return place.ErrNoRoot
	} else if err == nil {
		t.sawRoot.Store(true)
	}
	return err
}

// lookUp follows no symbolic link below the root, since one could lead outside it.
func lookUp(files Files, name string) (info fs.FileInfo, err error) {
	walked := ""
	for element := range strings.SplitSeq(name, "/") {
		if info != nil && !info.IsDir() {
			return nil, fs.ErrNotExist
		}
		walked = path.Join(walked, element)
		info, err = files.Lstat(walked)
		if err != nil {
			return nil, err
		}
	}
	return info, nil
}

// findObject takes only a regular file for an object, as a listing does. Opening a FIFO would block.
func findObject(files Files, name string) (fs.FileInfo, error) {
	info, err := lookUp(files, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fs.ErrNotExist
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("it is not a regular file: %w", fs.ErrNotExist)
	}
	return info, err
}

func (t *tree) Get(ctx context.Context, name string, limit int64) ([]byte, error) {
	return inRoot(ctx, t, func(files Files) ([]byte, error) {
		info, err := findObject(files, name)
		if err != nil {
			return nil, err
		}
		return files.Read(name, info.Size(), limit)
	})
}

// Delete gives each file a call of its own, so that a write need not wait for all of them.
func (t *tree) Delete(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := t.delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) delete(ctx context.Context, name string) error {
	return t.Do(ctx, func(files Files) error {
		err := t.openRoot(files)
		if err == nil {
			_, err = findObject(files, name)
		}
		if err == nil {
			err = files.Remove(name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		// Empty directories would slow every listing for ever.
		for dir := path.Dir(name); err == nil && dir != "."; dir = path.Dir(dir) {
			if files.Remove(dir) != nil {
				break
			}
		}
		return err
	})
}
