// Package journaltest runs a real ovsdb-server for a test, and records its journal.
package journaltest

import (
	"context"
	"crypto/rand"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// Server is one database's.
type Server struct {
	T       testing.TB
	Journal journal.Journal
	Log     *Log
	// Retention is that of the next Record.
	Retention       journal.Retention
	Socket, Control string

	conn *ovsdb.Conn
	stop func()
}

// Start serves a new NB that has its global row, standalone or as a cluster of one, and records it.
func Start(t testing.TB, clustered bool) *Server {
	t.Helper()
	testenv.NeedOVN(t)
	dir := testenv.Dir(t)
	paths := ovn.Pair[string]{filepath.Join(dir, ovn.NB.FileName()), filepath.Join(dir, ovn.SB.FileName())}
	s := &Server{
		T: t, Log: &Log{T: t}, Retention: journal.Retention{Age: time.Hour, Bytes: 1 << 30},
		Journal: journal.Journal{Stores: []string{filepath.Join(dir, "ovndb-snapshots")}, Paths: func() ovn.Pair[string] { return paths }},
	}
	if clustered {
		testenv.Run(t, "ovsdb-tool", "create-cluster", paths[ovn.NB], testenv.NBSchema, "unix:"+dir+"/raft")
	} else {
		testenv.Create(t, paths[ovn.NB], testenv.NBSchema)
	}
	s.Socket, s.Control = testenv.Serve(t, paths[ovn.NB])
	testenv.Run(t, "ovsdb-client", "wait", "unix:"+s.Socket, ovn.NB.Name(), "connected")
	var err error
	s.conn, err = ovsdb.Dial(t.Context(), "unix", s.Socket, nil)
	require.NoError(t, err)
	t.Cleanup(func() {
		s.StopRecording()
		s.conn.Close()
	})
	s.Transact(ovsdb.Insert("NB_Global", "global", ovsdb.Columns{}))
	s.Record()
	return s
}

// Conn is the test's connection to the server.
func (s *Server) Conn() *ovsdb.Conn { return s.conn }

// Transact runs a transaction that must succeed.
func (s *Server) Transact(operations ...ovsdb.Operation) {
	s.T.Helper()
	_, err := s.conn.Transact(s.T.Context(), ovn.NB.Name(), operations...)
	require.NoError(s.T, err)
}

// Dump returns the rows that the server has.
func (s *Server) Dump() *ovsdb.Database {
	s.T.Helper()
	db, err := s.conn.Dump(s.T.Context(), ovn.NB.Name())
	require.NoError(s.T, err)
	return db
}

// Moment returns a time after every transaction so far, and before the next.
func Moment() time.Time {
	time.Sleep(2 * time.Millisecond)
	defer time.Sleep(2 * time.Millisecond)
	return time.Now()
}

// Compact has the server write a new file, and waits until any recorder has taken that up.
func (s *Server) Compact() {
	s.T.Helper()
	// A member refuses to compact a log with no new entry.
	s.Transact(ovsdb.SetKey("NB_Global", ovsdb.Where{}, "external_ids", "compacted", rand.Text()))
	old := dbfile.FileID(s.Journal.Path())
	_, err := daemon.Server{ControlSocket: s.Control}.Control(s.T.Context(), "ovsdb-server/compact")
	require.NoError(s.T, err)
	require.Eventually(s.T, func() bool { return dbfile.FileID(s.Journal.Path()) != old }, time.Minute, time.Millisecond)
	if s.stop != nil {
		s.awaitRecorder()
	}
}

func (s *Server) awaitRecorder() {
	s.T.Helper()
	hasCaughtUp := func() bool { return s.Journal.IsRecorded() && s.Journal.IsCurrent() && isOpen(s.Journal.Path()) }
	require.Eventually(s.T, hasCaughtUp, time.Minute, time.Millisecond)
}

// isOpen reports whether this process has a file open. A recorder takes its lock first, and would miss a compaction in between.
func isOpen(path string) bool {
	descriptors, _ := filepath.Glob("/proc/self/fd/*") // the pattern is sound
	return slices.ContainsFunc(descriptors, func(descriptor string) bool { return dbfile.FileID(descriptor) == dbfile.FileID(path) })
}

// Record starts a recorder.
func (s *Server) Record() {
	s.T.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- (&journal.Recorder{Journal: s.Journal, Retention: s.Retention, Log: s.Log}).Run(ctx) }()
	s.stop = func() {
		cancel()
		assert.NoError(s.T, <-ended)
	}
	s.awaitRecorder()
}

// StopRecording ends the recorder, if one runs.
func (s *Server) StopRecording() {
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}
