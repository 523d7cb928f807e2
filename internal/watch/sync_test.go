package watch

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// beforeWriteback is well short of the 30 s after which the kernel writes a page by itself.
const beforeWriteback = 10 * time.Second

func databaseOf(s *journaltest.Server) Database {
	store := snapshot.Store{Dir: s.Journal.Stores[0], Retention: snapshot.Retention{Count: 24, Bytes: 1 << 30}}
	return Database{Journal: s.Journal, Store: store, Node: "n1", Log: s.Log, Socket: func() string { return s.Socket }}
}

// inBackground runs until the end of a test.
func inBackground(t testing.TB, work func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { work(t.Context()) })
	t.Cleanup(running.Wait)
}

func addSwitch(name string) ovsdb.Operation {
	return ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{"name": name})
}

func TestWritesReachTheDiskOnAMasterAndAFollowerAcrossCompactions(t *testing.T) {
	testenv.NeedPageCache(t)
	master := journaltest.Start(t, false)
	master.StopRecording()
	master.Transact(addSwitch("first"))
	require.NotZero(t, testenv.UnsyncedPages(t, master.Journal.Path()), "the server does not sync")

	follower, dir := databaseOf(master), testenv.Dir(t)
	path := testenv.Create(t, dir+"/ovnnb_db.db", testenv.NBSchema)
	follower.Journal.Stores, follower.Journal.Paths = []string{dir}, func() ovn.Pair[string] { return ovn.Pair[string]{path} }
	socket, control := testenv.Serve(t, path, "--sync-from=unix:"+master.Socket)
	inBackground(t, func(ctx context.Context) { Watch(ctx, databaseOf(master), follower) })

	for _, name := range []string{"a", "b", "c", "d"} {
		master.Transact(addSwitch(name))
		testenv.Run(t, "ovn-nbctl", "--db=unix:"+socket, "--timeout=60", "wait-until", "Logical_Switch", name)
		for _, file := range []string{master.Journal.Path(), path} {
			isSynced := func() bool { return testenv.UnsyncedPages(t, file) == 0 }
			assert.Eventually(t, isSynced, beforeWriteback, time.Millisecond, "%s in %s", name, file)
		}
		if name == "b" {
			master.Compact()
			testenv.Run(t, "ovs-appctl", "-t", control, "ovsdb-server/compact")
		}
	}
}

// BenchmarkSync shows what the sync costs a client that writes as fast as it can.
func BenchmarkSync(b *testing.B) {
	for _, name := range []string{"without", "with"} {
		b.Run(name, func(b *testing.B) {
			s := journaltest.Start(b, false)
			s.StopRecording()
			if name == "with" {
				inBackground(b, func(ctx context.Context) { _ = databaseOf(s).syncWrites(ctx) })
			}
			for b.Loop() {
				s.Transact(addSwitch("s"))
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "writes/s")
		})
	}
}

// BenchmarkSyncDelay shows how long after its acknowledgement a write is on the disk.
func BenchmarkSyncDelay(b *testing.B) {
	testenv.NeedPageCache(b)
	s := journaltest.Start(b, false)
	s.StopRecording()
	inBackground(b, func(ctx context.Context) { _ = databaseOf(s).syncWrites(ctx) })
	var delays []time.Duration
	for b.Loop() {
		s.Transact(addSwitch("s"))
		began := time.Now()
		for testenv.UnsyncedPages(b, s.Journal.Path()) > 0 {
			time.Sleep(time.Millisecond)
		}
		delays = append(delays, time.Since(began))
	}
	b.ReportMetric(float64(slices.Max(delays).Milliseconds()), "longest-ms")
}
