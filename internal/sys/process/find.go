package process

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Listener returns the process that listens on a unix socket, or the zero ID.
// The kernel answers even for a process that is frozen.
func Listener(socket string) ID {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return ID{}
	}
	defer unix.Close(fd)
	if unix.Connect(fd, &unix.SockaddrUnix{Name: socket}) != nil {
		return ID{}
	}
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return ID{}
	}
	return Identify(int(peer.Pid))
}

// LockHolder returns the process that has an fcntl lock on a file, or the zero
// ID. Unlike the number in a pid file, the lock dies with its owner.
func LockHolder(path string) ID { return Identify(int(lockOn(path).Pid)) }

// IsLocked is also true of a holder in another PID namespace, which has no number here.
func IsLocked(path string) bool { return lockOn(path).Type != unix.F_UNLCK }

func lockOn(path string) unix.Flock_t {
	f, err := os.Open(path)
	if err != nil {
		return unix.Flock_t{Type: unix.F_UNLCK}
	}
	defer f.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK {
		return unix.Flock_t{Type: unix.F_UNLCK}
	}
	return lock
}

// HoldLock takes the lock that LockHolder looks for, until the file is closed.
func HoldLock(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(f.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		f.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return f, nil
}

// FindOpen finds a running program that has a file of that name open, in
// whichever container. The path that it returns opens the file from here.
func FindOpen(program, name string) (id ID, path string) {
	for _, id := range Named(program) {
		for target, path := range id.openFiles() {
			if filepath.Base(target) == name {
				return id, path
			}
		}
	}
	return ID{}, ""
}

// Option returns the value of a "--name=value" on the process's command line, or "".
func (id ID) Option(name string) string {
	for _, arg := range id.Arguments() {
		if value, found := strings.CutPrefix(arg, name+"="); found {
			return value
		}
	}
	return ""
}

// HasOpen reports whether the process has the file that is now at path open.
// Where /proc hides the process's files, it says yes.
func (id ID) HasOpen(path string) bool {
	files := id.openFiles()
	return files[path] != "" || len(files) == 0
}

// OpenPaths lists the files that the process has open, by its own names for them.
func (id ID) OpenPaths() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(id.openFiles())), func(path string) bool { return !filepath.IsAbs(path) })
}

// openFiles maps what the process has open to a path under /proc that opens it too.
func (id ID) openFiles() map[string]string {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", id.PID)) // the pattern is valid
	targets := map[string]string{}
	for _, path := range paths {
		if target, err := os.Readlink(path); err == nil {
			targets[target] = path
		}
	}
	return targets
}

// OffsetIn returns how far the process has got in a file, and false if it does not
// have that file open. Where /proc hides the process's files, it says 0 and true.
func (id ID) OffsetIn(file fs.FileInfo) (offset int64, open bool) {
	files := id.openFiles()
	for target, path := range files {
		if !filepath.IsAbs(target) {
			continue
		}
		if info, err := os.Stat(path); err == nil && os.SameFile(info, file) {
			text, _ := os.ReadFile(strings.Replace(path, "/fd/", "/fdinfo/", 1))
			_, _ = fmt.Sscanf(string(text), "pos: %d", &offset) // a process that has gone has got nowhere
			return offset, true
		}
	}
	return 0, len(files) == 0
}
