package process

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// AvailableMemory returns the bytes that a new process could take, within the limit of this one's container.
func AvailableMemory() int64 { return availableMemory(os.DirFS("/")) }

func availableMemory(root fs.FS) int64 {
	kB, _ := numberIn(root, "proc/meminfo", "MemAvailable:") // without it, none counts as spare
	spare := kB << 10
	// A container sees its own cgroup at the top. The kernel takes back its cache of files when it must.
	for _, cgroup := range []struct{ limit, stat, used string }{
		{"sys/fs/cgroup/memory.max", "sys/fs/cgroup/memory.stat", "anon "},
		{"sys/fs/cgroup/memory/memory.limit_in_bytes", "sys/fs/cgroup/memory/memory.stat", "total_rss "},
	} {
		limit, isLimited := numberIn(root, cgroup.limit, "")
		if isLimited {
			used, _ := numberIn(root, cgroup.stat, cgroup.used) // the two files come together
			spare = min(spare, limit-used)
		}
	}
	return spare
}

// numberIn reads the number that follows a label at the start of a line.
func numberIn(root fs.FS, path, label string) (number int64, found bool) {
	text, _ := fs.ReadFile(root, path) // the scan then fails
	_, rest, _ := strings.Cut("\n"+string(text), "\n"+label)
	_, err := fmt.Sscan(rest, &number)
	return number, err == nil
}

// MakeExpendable has the kernel end the process before any other when memory runs out.
func (id ID) MakeExpendable() error { return id.adjustOOMScore([]byte("1000")) }

// ShareOOMScore undoes MakeExpendable: the process ranks as one that the caller starts.
func (id ID) ShareOOMScore() error {
	own, err := os.ReadFile("/proc/self/oom_score_adj")
	if err != nil {
		return err
	}
	return id.adjustOOMScore(own)
}

func (id ID) adjustOOMScore(score []byte) error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", id.PID), score, 0)
}
