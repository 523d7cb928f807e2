package raft

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// FileFault says why the file would not bring the running server back, or returns "". The server
// itself goes on from memory, and says nothing.
func (n Node) FileFault(ctx context.Context) string {
	status, err := n.Status(ctx)
	if err != nil || status.Joining {
		return ""
	}
	file, info, err := ovsdb.Open(n.File)
	if err != nil {
		return causeOf(err)
	}
	defer file.Close()
	switch m, err := ovsdb.ScanCluster(ctx, file, info.Size()); {
	case ctx.Err() != nil:
	case err != nil:
		return err.Error()
	case m.Server != status.Server:
		return "another server's file has taken its place"
	case int64(m.Index) < status.Log.Committed():
		return fmt.Sprintf("it ends at entry %d, and the server holds more", m.Index)
	}
	return ""
}

// Fault returns the gravest of what would keep a member from serving, now or after a restart, or nil.
func (n Node) Fault(fileFault, served string) *guard.Reason {
	reason := func(code guard.Code, format string, args ...any) *guard.Reason {
		return &guard.Reason{Code: code, Message: fmt.Sprintf(format, args...)}
	}
	disk := n.Disk()
	installed, noSchema := ovsdb.ReadSchema(n.Schema)
	switch {
	case disk.IsFull():
		return reason(disk.Code(), "the disk is full, so its file takes no writes; free some space there")
	case fileFault != "":
		return reason(guard.Damaged, "the file is damaged (%s); a compaction writes it again from the server's memory", fileFault)
	case n.Schema != "" && n.Credentials().Check(time.Now()) != nil:
		return reason(raftguard.Credentials, "TLS would fail after a restart: %v", n.Credentials().Check(time.Now()))
	case noSchema == nil && !n.NoUpgrade && ovsdb.Version(served).Compare(installed.Version) < 0:
		const message = "schema %s is installed, and %s is served; the conversion is under way or has failed"
		return reason(guard.Schema, message, installed.Version, served)
	case disk.State == guard.DiskLow:
		return reason(disk.Code(), "the disk is nearly full; free some space there")
	}
	return nil
}

// Disk judges the disk of the file.
func (n Node) Disk() guard.Disk {
	var size int64
	if info, err := os.Stat(n.File); err == nil {
		size = info.Size()
	}
	return dbfile.DiskOf(n.File, size)
}
