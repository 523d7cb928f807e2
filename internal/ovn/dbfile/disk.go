package dbfile

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

const (
	// workingRoom is what a disk must take to count as not full. reserveSize is less,
	// so that a disk still counts as full once the reserve has been given up.
	workingRoom = 4 << 20
	reserveSize = 1 << 20
	// comfortableRoom ends the warning on a large disk with small databases.
	comfortableRoom = 200 << 20
)

// DiskOf judges the disk that holds a file, for databases of some size.
func DiskOf(file string, size int64) guard.Disk {
	dir := filepath.Dir(file)
	var stat unix.Statfs_t
	if unix.Statfs(file, &stat) != nil && unix.Statfs(dir, &stat) != nil || stat.Blocks == 0 {
		return guard.Disk{}
	}
	disk := guard.Disk{State: guard.DiskOK, Free: int64(stat.Bavail) * stat.Bsize}
	if disk.Free < lowMark(&stat, size) {
		disk.State = guard.DiskLow
	}
	// Root may have blocks that the count leaves out, so only a write can tell.
	isSuspect := disk.Free < workingRoom || stat.Flags&unix.ST_RDONLY != 0 || stat.Files > 0 && stat.Ffree == 0
	if isSuspect && !takesWrites(dir) {
		disk.State = guard.DiskFull
	}
	return disk
}

// lowMark allows for a resync, which adds a copy to each log, and for a compaction and a snapshot, which each write another.
func lowMark(stat *unix.Statfs_t, size int64) int64 {
	return max(3*size, workingRoom, min(comfortableRoom, int64(stat.Blocks)*stat.Bsize/10))
}

// SpareRoom returns the bytes that can be written under a directory, and leave twice the room below which the
// disk counts as low for some databases. It is negative if the disk has less than that.
func SpareRoom(dir string, paths ovn.Pair[string]) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return 0
	}
	return int64(stat.Bavail)*stat.Bsize - 2*lowMark(&stat, sizeOf(paths))
}

func sizeOf(paths ovn.Pair[string]) (size int64) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}

func takesWrites(dir string) bool {
	f, err := os.CreateTemp(dir, "ovndb-ocf.trial-")
	if err == nil {
		defer f.Close()
		_ = os.Remove(f.Name())
		_, err = f.Write(make([]byte, workingRoom))
	}
	return !errors.Is(err, unix.ENOSPC) && !errors.Is(err, unix.EDQUOT) && !errors.Is(err, unix.EROFS)
}

// Disk judges the disk of the copy.
func (f Files) Disk() guard.Disk {
	paths := f.Paths()
	return DiskOf(paths[ovn.NB], sizeOf(paths))
}

// Reserve sets some of the disk aside, so that a master can write its seal when the rest is full.
func (f Files) Reserve() error {
	if info, err := os.Stat(f.sidecar("reserve")); err == nil && info.Size() == reserveSize {
		return nil
	}
	return os.WriteFile(f.sidecar("reserve"), make([]byte, reserveSize), 0o600)
}

// UseReserve gives that room back.
func (f Files) UseReserve() error { return statefile.Remove(f.sidecar("reserve")) }
