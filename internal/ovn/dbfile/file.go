// Package dbfile reads and replaces the files of NB and SB.
package dbfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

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

// KeptTime is the form of the time in a kept file's name.
const KeptTime = "20060102T150405.000Z"

// KeepAs gives the file a second name, FILE.WHY-TIME, unless it has such a name already.
// That needs no room on the disk. It returns "" if there is no file.
func (f File) KeepAs(why string) (kept string, err error) {
	if !statefile.Exists(string(f)) {
		return "", nil
	}
	for _, kept := range f.KeptAs(why) {
		if isSameFile(kept, string(f)) {
			return kept, nil
		}
	}
	kept = string(f) + "." + why + "-" + time.Now().UTC().Format(KeptTime)
	return kept, os.Link(string(f), kept)
}

// KeptAs lists the names that KeepAs has given, the oldest first.
func (f File) KeptAs(why string) (paths []string) {
	dir := filepath.Dir(string(f))
	entries, _ := os.ReadDir(dir) // a missing directory keeps nothing
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filepath.Base(string(f))+"."+why+"-") {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// Mark is what is known of a kept file.
type Mark string

const (
	// Mended says that a server has written a sound file from its memory in its place.
	Mended Mark = "mended"
	// Spare says that its successor had all of its rows.
	Spare Mark = "spare"
)

// path is hidden, so that KeptAs and an operator's patterns pass over it.
func (m Mark) path(kept string) string {
	return filepath.Join(filepath.Dir(kept), "."+filepath.Base(kept)+"."+string(m))
}

// Set marks a kept file, if there is one.
func (m Mark) Set(kept string) {
	if kept != "" {
		_ = os.WriteFile(m.path(kept), nil, 0o600) // without the mark, the file stays
	}
}

// IsOn reports whether a kept file has the mark.
func (m Mark) IsOn(kept string) bool { return statefile.Exists(m.path(kept)) }

// RemoveKept deletes a kept file, with its marks and the lock that OVS's tools leave of it.
func RemoveKept(kept string) error {
	return statefile.Remove(kept, Mended.path(kept), Spare.path(kept), File(kept).Lock())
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
