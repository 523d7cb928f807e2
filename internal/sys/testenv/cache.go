package testenv

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// NeedPageCache leaves a test out unless UnsyncedPages can tell a synced temporary file from one that is not.
func NeedPageCache(t testing.TB) {
	t.Helper()
	path := WriteFile(t, filepath.Join(Dir(t), "trial"), "text")
	if pages, err := unsyncedPages(path); err != nil || pages == 0 {
		leaveOut(t, "Linux 6.5 or later, and TMPDIR on a disk")
	}
}

// UnsyncedPages asks the kernel how many pages of a file a power cut would lose.
func UnsyncedPages(t testing.TB, path string) uint64 {
	t.Helper()
	pages, err := unsyncedPages(path)
	require.NoError(t, err)
	return pages
}

func unsyncedPages(path string) (uint64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var pages unix.Cachestat_t
	err = unix.Cachestat(uint(file.Fd()), new(unix.CachestatRange), &pages, 0)
	return pages.Dirty + pages.Writeback, err
}
