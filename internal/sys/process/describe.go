package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Named lists the processes of a program, in whichever container.
func Named(program string) (ids []ID) {
	comms, _ := filepath.Glob("/proc/[0-9]*/comm") // the pattern is valid
	for _, comm := range comms {
		if text, _ := os.ReadFile(comm); strings.TrimSpace(string(text)) == program {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(comm)))
			ids = append(ids, Identify(pid))
		}
	}
	return ids
}

// Arguments returns the process's command line.
func (id ID) Arguments() []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", id.PID)) // a process that has gone has none
	return strings.Split(string(text), "\x00")
}

// IsStopped reports whether a signal has stopped the process.
func (id ID) IsStopped() bool {
	activity, alive := id.Activity()
	return alive && activity.State == 'T'
}

// Memory returns the bytes that the process has resident, and false if it has gone.
func (id ID) Memory() (bytes int64, known bool) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", id.PID)) // the scan then fails
	var size, resident int64
	_, err := fmt.Sscan(string(text), &size, &resident)
	return resident * int64(os.Getpagesize()), err == nil
}

// Reach returns a path that opens, from here, what the process knows by some path. The two differ if it is in a container.
func (id ID) Reach(path string) string {
	theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/mnt", id.PID))
	own, _ := os.Readlink("/proc/self/ns/mnt") // it fails only where the other does
	switch {
	case path == "" || err != nil:
		return path
	case !filepath.IsAbs(path):
		return fmt.Sprintf("/proc/%d/cwd/%s", id.PID, path)
	case theirs == own:
		return path
	}
	// That link is absolute, and would lead out of the container.
	if rest, found := strings.CutPrefix(path, "/var/run/"); found {
		path = "/run/" + rest
	}
	return fmt.Sprintf("/proc/%d/root%s", id.PID, path)
}
