// Package dbfile reads and replaces the files of NB and SB.
package dbfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// File is the real path of one database's file. Whatever replaces it, in either mode,
// writes a successor with Stage, keeps what must stay with KeepAs, and ends with Swap.
type File string

// FileAt follows a link to another of OVN's directories.
func FileAt(path string) File {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return File(resolved)
	}
	return File(path)
}

// Staged is where the file's successor waits.
func (f File) Staged() string { return string(f) + ".staged" }

// Unstage removes the successor, and the lock that ovsdb-tool leaves of it.
func (f File) Unstage() error { return statefile.Remove(f.Staged(), File(f.Staged()).Lock()) }

// Stage writes the successor.
func (f File) Stage(stream Stream) error {
	if err := errors.Join(os.MkdirAll(filepath.Dir(string(f)), 0o755), f.Unstage()); err != nil {
		return err
	}
	return statefile.Create(f.Staged(), 0o640, stream)
}

// Swap puts the successor in place, with the file's owner and mode. It never does so under a server.
func (f File) Swap() error {
	if err := f.CheckUnused(); err != nil {
		return err
	}
	if old, err := os.Stat(string(f)); err == nil && old.Mode().IsRegular() && os.Geteuid() == 0 {
		chownErr := os.Chown(f.Staged(), int(statOf(old).Uid), int(statOf(old).Gid))
		chmodErr := os.Chmod(f.Staged(), old.Mode().Perm())
		if err := errors.Join(chownErr, chmodErr); err != nil {
			return err
		}
	}
	return statefile.Rename(f.Staged(), string(f))
}

// Lock returns the file that OVS locks in this one's stead.
func (f File) Lock() string {
	return filepath.Join(filepath.Dir(string(f)), "."+filepath.Base(string(f))+".~lock~")
}

// IsInUse reports whether a process, in whichever container, has the file open as a database.
func (f File) IsInUse() bool { return process.IsLocked(f.Lock()) }

// CheckUnused fails if one has.
func (f File) CheckUnused() error {
	if user := process.LockHolder(f.Lock()); user.IsAlive() {
		return fmt.Errorf("process %d has %s open", user.PID, f)
	} else if f.IsInUse() {
		return fmt.Errorf("a process in another container has %s open", f)
	}
	return nil
}

// Files is a node's copy on disk.
type Files struct{ Layout ovn.Layout }

// File returns one of the two.
func (f Files) File(db ovn.DB) File { return FileAt(f.Layout.File(db)) }

// Path returns where a database really is.
func (f Files) Path(db ovn.DB) string { return string(f.File(db)) }

// Paths returns where the databases really are.
func (f Files) Paths() ovn.Pair[string] { return ovn.Pair[string]{f.Path(ovn.NB), f.Path(ovn.SB)} }

// sidecar returns the path of one of the agent's files that belong to the copy.
func (f Files) sidecar(name string) string {
	return filepath.Join(filepath.Dir(f.Path(ovn.NB)), "ovndb-ocf."+name)
}

// Installed reads the schemas of this OVN.
func (f Files) Installed() (schemas ovn.Pair[*ovsdb.Schema], err error) {
	err = ovn.OnBoth(func(db ovn.DB) (err error) {
		schemas[db], err = ovsdb.ReadSchema(f.Layout.Schema(db))
		return err
	})
	return schemas, err
}

func statOf(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

// Inode returns the number of a file in its file system.
func Inode(info fs.FileInfo) uint64 { return statOf(info).Ino }

// FileID tells one file from another, through any bind mount. It is empty for a missing file.
func FileID(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(statOf(info).Dev, ":", Inode(info))
}

func isSameFile(a, b string) bool { return FileID(a) != "" && FileID(a) == FileID(b) }
