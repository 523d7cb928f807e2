package watch

import (
	"bytes"
	"context"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// syncInterval is the least time from the start of one sync to that of the next. A write after a quiet spell is synced at once.
const syncInterval = 100 * time.Millisecond

// syncWrites puts a standalone file's writes on the disk. ovsdb-server leaves that to the kernel, which takes up to 30 s.
// It does sync a Raft member's log, and the file that a compaction puts in place.
func (d Database) syncWrites(ctx context.Context) error {
	changes := filewatch.New()
	defer changes.Close()
	for ctx.Err() == nil {
		path := d.Journal.Path()
		changes.OnReplace(path)
		file, err := dbfile.OpenLive(path)
		if err != nil {
			// The server has yet to create it. Anything worse is for the monitor to report.
			_ = changes.Wait(ctx, retryInterval)
			continue
		}
		err = syncUntilReplaced(ctx, file, path, changes)
		file.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func syncUntilReplaced(ctx context.Context, file *dbfile.Live, path string, changes *filewatch.Watcher) error {
	for synced := int64(-1); file.IsAt(path); {
		began := time.Now()
		if !isClustered(file) {
			changes.OnWrite(path)
			// The file only grows, except when the server cuts a torn record off.
			if size := file.Size(); size != synced {
				if err := unix.Fdatasync(int(file.Fd())); err != nil {
					return err
				}
				synced = size
			}
		}
		if err := changes.Wait(ctx, time.Minute); err != nil {
			return err
		}
		_ = process.Sleep(ctx, syncInterval-time.Since(began)) // the next wait sees the end of the context
	}
	return nil
}

func isClustered(file *dbfile.Live) bool {
	magic := []byte("OVSDB CLUSTER")
	start := make([]byte, len(magic))
	_, _ = file.ReadAt(start, 0) // a shorter file is no member's
	return bytes.Equal(start, magic)
}
