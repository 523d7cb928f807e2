// Package dir keeps a backup in a directory, which may be on a network file system.
package dir

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/filetree"
)

// maxCalls bounds the threads and buffers that a hung mount can hold.
const maxCalls = 4

// Open returns the place. It does not touch the directory yet.
func Open(config place.Config) (place.Place, error) {
	if !filepath.IsAbs(config.Path) {
		return nil, fmt.Errorf("the directory %q is not an absolute path", config.Path)
	}
	return filetree.New(&storage{path: filepath.Clean(config.Path), calls: make(chan struct{}, maxCalls)}), nil
}

type storage struct {
	path  string
	calls chan struct{}
}

// Do leaves work running when the context ends, as nothing interrupts a system
// call on a hung mount. It opens the root each time, to see a new mount.
func (s *storage) Do(ctx context.Context, work func(filetree.Files) error) error {
	select {
	case s.calls <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	done := make(chan error, 1)
	go func() {
		defer func() { <-s.calls }()
		done <- s.run(work)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *storage) run(work func(filetree.Files) error) error {
	if err := checkMounted("/etc/fstab", s.path); err != nil {
		return err
	}
	local := &files{path: s.path}
	defer local.close()
	err := work(local)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return place.ErrFull
	}
	return err
}

func (s *storage) Close() error   { return nil }
func (s *storage) String() string { return s.path }
