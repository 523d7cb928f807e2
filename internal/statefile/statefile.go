// Package statefile writes files so that a kill or a power cut at any moment
// leaves the old contents or the new, and versions the JSON ones.
package statefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2"
)

// version is that of every JSON file. A release may add members without raising it.
const version = 1

// ErrNewer marks a file from a newer release, which must be left alone.
var ErrNewer = errors.New("it was written by a newer ovndb-ocf")

type versioned[T any] struct {
	Version int `json:"v"`
	Value   T   `json:",embed"`
}

// Read reads a JSON file.
func Read[T any](path string) (value T, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	var header versioned[struct{}]
	var whole versioned[T]
	switch err = json.Unmarshal(text, &header); {
	case err != nil:
	case header.Version > version:
		err = fmt.Errorf("%w (format %d)", ErrNewer, header.Version)
	case header.Version < 1:
		err = errors.New("it has no format version")
	default:
		err = json.Unmarshal(text, &whole)
	}
	if err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return whole.Value, nil
}

func encode[T any](value T) ([]byte, error) {
	text, err := json.Marshal(versioned[T]{version, value}, jsontext.Multiline(true), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	return append(text, '\n'), err
}

// Write replaces a JSON file durably, unless a newer release wrote it.
func Write[T any](path string, value T) error {
	if _, err := Read[struct{}](path); errors.Is(err, ErrNewer) {
		return err
	}
	text, err := encode(value)
	if err != nil {
		return err
	}
	return Replace(path, 0o600, func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
}

// WriteVolatile replaces a JSON file that means nothing after a reboot.
func WriteVolatile[T any](path string, value T) error {
	text, err := encode(value)
	if err != nil {
		return err
	}
	return ReplaceVolatile(path, 0o600, text)
}

// ReplaceVolatile replaces a file without waiting for the disk. Two processes
// must not do so at once.
func ReplaceVolatile(path string, mode fs.FileMode, contents []byte) error {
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
	if err = write(f); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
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
