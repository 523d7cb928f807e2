// Package testenv decides what a test may leave out, and runs real OVSDB servers for tests.
package testenv

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

var announced sync.Map

// Need leaves a test out unless the programs are installed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, found := process.Find(program); !found {
			leaveOut(t, program+` (run "make setup" as root)`)
		}
	}
}

// NeedRoot leaves a test out unless it runs as root.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		leaveOut(t, `root (run "sudo make test")`)
	}
}

// leaveOut fails in CI and under "make test", where a skipped test would pass for a shown one.
func leaveOut(t testing.TB, need string) {
	t.Helper()
	if os.Getenv("OVNDB_TEST_ALL") != "" || os.Getenv("CI") != "" {
		t.Fatalf("this test needs %s", need)
	}
	if _, again := announced.LoadOrStore(need, true); !again {
		// "go test" hides the output of a package that passes, so write to its own stderr.
		if stderr, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/2", os.Getppid()), os.O_WRONLY|os.O_APPEND, 0); err == nil {
			dir, _ := os.Getwd()
			fmt.Fprintf(stderr, "left out: the tests in %s that need %s\n", dir, need)
			stderr.Close()
		}
	}
	t.Skipf("needs %s", need)
}
