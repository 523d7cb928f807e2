package watch

import (
	"bytes"
	"context"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
)

// syncWrites puts a standalone file's writes on the disk. ovsdb-server leaves that to the kernel, which takes up to 30 s.
// A write after a quiet spell is synced at once, and any other at the next tick.
// The server does sync a Raft member's log, and the file that a compaction puts in place.
func (d Database) syncWrites(ctx context.Context) error {
	s := syncer{path: d.Journal.Path}
	defer func() { s.file.Close() }()
	return filewatch.Loop{Path: s.path, Spacing: filewatch.Tick, Round: s.round}.Run(ctx)
}

type syncer struct {
	path func() string
	file *dbfile.Live
	// synced is the file's size at the last sync. It only grows, except when the server cuts a torn record off.
	synced int64
	// isStandalone is known once the file has its first bytes.
	isStandalone bool
}

func (s *syncer) round(context.Context, time.Time) (time.Duration, error) {
	if path := s.path(); s.file == nil || !s.file.IsAt(path) {
		s.file.Close()
		s.file, _ = dbfile.OpenLive(path) // see below
		s.synced, s.isStandalone = 0, false
	}
	if s.file == nil {
		// The server has yet to create it. Anything worse is for the monitor to report.
		return retryInterval, nil
	}
	size := s.file.Size()
	s.isStandalone = s.isStandalone || isStandalone(s.file)
	if size == s.synced || !s.isStandalone {
		return time.Minute, nil
	}
	s.synced = size
	return time.Minute, unix.Fdatasync(int(s.file.Fd()))
}

func isStandalone(file *dbfile.Live) bool {
	magic := []byte("OVSDB JSON")
	start := make([]byte, len(magic))
	_, _ = file.ReadAt(start, 0) // a shorter file has no write yet
	return bytes.Equal(start, magic)
}
