package process

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Option returns the value of a "--name=value" on the process's command line, or "".
func (id ID) Option(name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", id.PID)) // a process that has gone has no options
	for arg := range strings.SplitSeq(string(text), "\x00") {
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
