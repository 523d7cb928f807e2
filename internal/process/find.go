package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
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
func LockHolder(path string) ID {
	f, err := os.Open(path)
	if err != nil {
		return ID{}
	}
	defer f.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK {
		return ID{}
	}
	return Identify(int(lock.Pid))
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
	comms, _ := filepath.Glob("/proc/[0-9]*/comm") // the pattern is valid
	for _, comm := range comms {
		if text, _ := os.ReadFile(comm); strings.TrimSpace(string(text)) != program {
			continue
		}
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(comm)))
		id := Identify(pid)
		for target, path := range id.openFiles() {
			if filepath.Base(target) == name {
				return id, path
			}
		}
	}
	return ID{}, ""
}
