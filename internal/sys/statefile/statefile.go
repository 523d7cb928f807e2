// Package statefile writes files so that a kill or a power cut at any moment
// leaves the old contents or the new, and versions the JSON ones.
package statefile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// Read reads a JSON file.
func Read[T any](path string) (value T, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	value, err = versioned.Decode[T](string(text))
	if err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

// Write replaces a JSON file durably, unless a newer release wrote it.
func Write[T any](path string, value T) error {
	if _, err := Read[struct{}](path); errors.Is(err, versioned.ErrNewer) {
		return err
	}
	return Replace(path, 0o600, func(w io.Writer) error {
		_, err := io.WriteString(w, versioned.Encode(value)+"\n")
		return err
	})
}

// WriteVolatile replaces a JSON file that means nothing after a reboot.
func WriteVolatile[T any](path string, value T) error {
	return ReplaceVolatile(path, 0o600, []byte(versioned.Encode(value)+"\n"))
}

// ReplaceVolatile replaces a file that differs, without waiting for the disk. Two processes
// must not do so at once.
func ReplaceVolatile(path string, mode fs.FileMode, contents []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, contents) {
		return nil
	}
	if err := os.WriteFile(path+".tmp", contents, mode); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

// Replace replaces a file durably.
func Replace(path string, mode fs.FileMode, write func(io.Writer) error) error {
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // it has nothing to do after success
	if err := write(pending); err != nil {
		return err
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}

// Create writes a new file durably, and leaves none if it fails.
func Create(path string, mode fs.FileMode, write func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	err = write(f)
	if err == nil {
		err = f.Sync()
	}
	closeErr := f.Close()
	err = errors.Join(err, closeErr)
	if err != nil {
		os.Remove(path)
	}
	return err
}

// Rename renames a file or a directory durably.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return Sync(filepath.Dir(to))
}

// Sync waits until a file or a directory is on disk.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// Remove removes those of some files that exist.
func Remove(paths ...string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Exists reports whether a path leads to something.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ErrBusy says that another process kept a lock to the end of the wait.
var ErrBusy = errors.New("another ovndb-ocf is at work")

// Lock takes a lock that dies with the process, waiting until ctx ends.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return func() { f.Close() }, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			select {
			case <-time.After(5 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = fmt.Errorf("%w: %w", ErrBusy, context.Cause(ctx))
			}
		}
		f.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
}

// IsLocked reports whether Lock has been given a path, by whichever process.
func IsLocked(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// AwaitLock is Lock for a process that stands by for as long as another has the lock.
func AwaitLock(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	for {
		attempt, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
		unlock, err = Lock(attempt, path)
		cancel()
		if !errors.Is(err, ErrBusy) {
			return unlock, err
		} else if err := process.Sleep(ctx, 2*time.Second); err != nil {
			return nil, err
		}
	}
}
