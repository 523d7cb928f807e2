// Package dbfile reads and replaces the files of NB and SB.
package dbfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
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
func (f File) Unstage() error { return statefile.Remove(f.Staged(), File(f.Staged()).lock()) }

// Stage writes the successor.
func (f File) Stage(source Source) error {
	if err := errors.Join(os.MkdirAll(filepath.Dir(string(f)), 0o755), f.Unstage()); err != nil {
		return err
	}
	return statefile.Create(f.Staged(), 0o640, source)
}

// Swap puts the successor in place, with the file's owner and mode.
func (f File) Swap() error {
	if old, err := os.Stat(string(f)); err == nil && old.Mode().IsRegular() && os.Geteuid() == 0 {
		if err := errors.Join(os.Chown(f.Staged(), int(statOf(old).Uid), int(statOf(old).Gid)), os.Chmod(f.Staged(), old.Mode().Perm())); err != nil {
			return err
		}
	}
	return statefile.Rename(f.Staged(), string(f))
}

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
	kept = string(f) + "." + why + "-" + time.Now().UTC().Format("20060102T150405.000Z")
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

// lock returns the file that OVS locks in this one's stead.
func (f File) lock() string {
	return filepath.Join(filepath.Dir(string(f)), "."+filepath.Base(string(f))+".~lock~")
}

// User identifies the process that has the file open as a database, if one has.
func (f File) User() process.ID { return process.LockHolder(f.lock()) }

// CheckUnused fails if one has.
func (f File) CheckUnused() error {
	if user := f.User(); user.IsAlive() {
		return fmt.Errorf("process %d has %s open", user.PID, f)
	}
	return nil
}
