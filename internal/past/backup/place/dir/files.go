package dir

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/filetree"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// files goes through os.Root, which holds even if a symbolic link appears after a check.
// The umask decides what the group may do, and others may do nothing.
type files struct {
	path string
	*os.Root
}

func (f *files) OpenRoot() (err error) {
	// With the slash, a FIFO in its place fails instead of blocking.
	f.Root, err = os.OpenRoot(f.path + "/")
	return err
}

func (f *files) close() {
	if f.Root != nil {
		f.Close()
	}
}

func (f *files) MakeRoot() error {
	if err := os.Mkdir(f.path, 0o700); err != nil {
		return err
	}
	return statefile.Sync(filepath.Dir(f.path))
}

func (f *files) Mkdir(name string) error { return f.Root.Mkdir(name, 0o770) }

func (f *files) openDir(name string) (*os.File, error) {
	return f.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
}

func (f *files) ReadDir(name string) (entries []fs.FileInfo, err error) {
	dir, err := f.openDir(name)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	for len(entries) <= filetree.MaxDirectory {
		more, err := dir.Readdir(1000)
		if err == io.EOF {
			return entries, nil
		} else if err != nil {
			return nil, err
		}
		entries = append(entries, more...)
	}
	return nil, place.ErrTooMany
}

func (f *files) Read(name string, size, limit int64) ([]byte, error) {
	file, err := f.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return place.ReadAll(file, size, limit)
}

func (f *files) Write(name string, data []byte) error {
	file, err := f.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o660)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	syncErr := file.Sync()
	closeErr := file.Close()
	return cmp.Or(err, syncErr, closeErr)
}

// Rename needs two ways: NFS lacks RENAME_NOREPLACE, and FAT and some SMB servers lack hard links.
func (f *files) Rename(from, to string) error {
	fromDir, err := f.openDir(filepath.Dir(from))
	if err != nil {
		return err
	}
	defer fromDir.Close()
	toDir, err := f.openDir(filepath.Dir(to))
	if err != nil {
		return err
	}
	defer toDir.Close()
	err = unix.Renameat2(int(fromDir.Fd()), filepath.Base(from), int(toDir.Fd()), filepath.Base(to), unix.RENAME_NOREPLACE)
	if !isUnsupported(err) {
		return os.NewSyscallError("rename", err)
	}
	err = f.Link(from, to)
	if err == nil {
		_ = f.Remove(from) // the object is stored, and abandoned files are removed later
	}
	return err
}

func (f *files) SyncDir(name string) error {
	dir, err := f.openDir(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	// A network file system that cannot sync a directory changes it synchronously.
	if err := dir.Sync(); !isUnsupported(err) {
		return err
	}
	return nil
}

func isUnsupported(err error) bool {
	return errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}
