package watch

import (
	"bytes"
	"context"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
)

// syncInterval is the least time from the start of one sync to that of the next. A write after a quiet spell is synced at once.
const syncInterval = 100 * time.Millisecond

// syncWrites puts a standalone file's writes on the disk. ovsdb-server leaves that to the kernel, which takes up to 30 s.
// It does sync a Raft member's log, and the file that a compaction puts in place.
func (d Database) syncWrites(ctx context.Context) error {
	type end struct {
		inode uint64
		size  int64
	}
	var synced end
	round := func(context.Context, time.Time) (time.Duration, error) {
		file, err := dbfile.OpenLive(d.Journal.Path())
		if err != nil {
			// The server has yet to create it. Anything worse is for the monitor to report.
			return retryInterval, nil
		}
		defer file.Close()
		// The file only grows, except when the server cuts a torn record off.
		now := end{file.Inode(), file.Size()}
		if now == synced || isClustered(file) {
			return time.Minute, nil
		}
		synced = now
		return time.Minute, unix.Fdatasync(int(file.Fd()))
	}
	return filewatch.Loop{Path: d.Journal.Path, Spacing: syncInterval, Round: round}.Run(ctx)
}

func isClustered(file *dbfile.Live) bool {
	magic := []byte("OVSDB CLUSTER")
	start := make([]byte, len(magic))
	_, _ = file.ReadAt(start, 0) // a shorter file is no member's
	return bytes.Equal(start, magic)
}
