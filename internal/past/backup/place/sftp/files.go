package sftp

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/pkg/sftp"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
)

// Less free space than this counts as none, when a write has failed.
const fullBelow = 1 << 20

// files ignores a failure to set a mode, since servers on other storage have none.
type files struct {
	client *sftp.Client
	root   string
}

func (f files) path(name string) string { return path.Join(f.root, name) }

func (f files) OpenRoot() error {
	info, err := f.client.Stat(f.path("."))
	if err == nil && !info.IsDir() {
		return errors.New("it is not a directory")
	}
	return err
}

func (f files) MakeRoot() error {
	if err := f.Mkdir("."); err != nil {
		return err
	}
	_ = f.client.Chmod(f.root, 0o700)
	return f.SyncDir("..")
}

func (f files) Lstat(name string) (fs.FileInfo, error)     { return f.client.Lstat(f.path(name)) }
func (f files) ReadDir(name string) ([]fs.FileInfo, error) { return f.client.ReadDir(f.path(name)) }
func (f files) Remove(name string) error                   { return f.client.Remove(f.path(name)) }

// Mkdir looks after a failure, because SFTP has no code for a name that is taken.
// It tries again if the name is free, since a Delete may have removed the directory in between.
func (f files) Mkdir(name string) (err error) {
	for range 10 {
		err = f.client.Mkdir(f.path(name))
		if !isFailure(err) {
			return err
		}
		if _, missing := f.Lstat(name); missing == nil {
			return fs.ErrExist
		}
	}
	return f.explain(err)
}

// Rename is the protocol's own, which unlike OpenSSH's posix-rename does not overwrite.
func (f files) Rename(from, to string) error {
	return f.explain(f.client.Rename(f.path(from), f.path(to)))
}

func (f files) Read(name string, size, limit int64) ([]byte, error) {
	file, err := f.client.Open(f.path(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return place.ReadAll(file, size, limit)
}

func (f files) Write(name string, data []byte) error {
	file, err := f.client.OpenFile(f.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return f.explain(err)
	}
	_ = file.Chmod(0o640)
	_, err = file.Write(data)
	if err == nil && f.canSync() {
		err = file.Sync()
	}
	closeErr := file.Close()
	return f.explain(cmp.Or(err, closeErr))
}

func (f files) canSync() bool {
	version, _ := f.client.HasExtension("fsync@openssh.com")
	return version == "1"
}

// SyncDir opens the directory as a file. OpenSSH allows that; another server's
// refusal is no error, as there is no other way.
func (f files) SyncDir(name string) error {
	if !f.canSync() {
		return nil
	}
	dir, err := f.client.Open(f.path(name))
	if err == nil {
		syncErr := dir.Sync()
		closeErr := dir.Close()
		err = cmp.Or(syncErr, closeErr)
	}
	if errors.As(err, new(*sftp.StatusError)) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

func isFailure(err error) bool {
	status, is := errors.AsType[*sftp.StatusError](err)
	return is && status.FxCode() == sftp.ErrSSHFxFailure
}

// explain asks for the free space, since OpenSSH says only "Failure".
func (f files) explain(err error) error {
	if !isFailure(err) {
		return err
	}
	disk, unknown := f.client.StatVFS(f.root)
	if unknown == nil && (disk.Bavail*disk.Frsize < fullBelow || disk.Files > 0 && disk.Favail == 0) {
		return place.ErrFull
	}
	return fmt.Errorf("the server cannot write; look for a quota or a read-only disk: %w", err)
}
