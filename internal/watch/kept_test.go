package watch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// keep writes an earlier file of a database, with a second of a past day as its time.
func keep(t *testing.T, live, kind string, second int, contents string) string {
	return testenv.WriteFile(t, fmt.Sprintf("%s.%s-20200101T0000%02d.000Z", live, kind, second), contents)
}

func pruneOnce(t *testing.T, d Database) {
	p := pruner{d, map[string]time.Time{}}
	p.judge(t.Context())
	require.NoError(t, p.prune(t.Context()))
}

func TestOnlyFilesWithNothingOfTheirOwnComeUnderTheRetention(t *testing.T) {
	for name, clustered := range map[string]bool{"standalone": false, "clustered": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := journaltest.Start(t, clustered)
			live := s.Journal.Path()
			s.Transact(addSwitch("deleted later"))
			s.Transact(addSwitch("stays"))
			earlier := testenv.ReadFile(t, live)
			damaged := strings.Replace(earlier, "deleted later", "deleted LATER", 1)
			var memory strings.Builder
			require.NoError(t, s.Dump().Write(&memory))
			ahead := memory.String() + testenv.Record(`{"Logical_Switch":{"00000001-0000-4000-8001-000000000001":{"name":"only here"}}}`)
			foreign, _ := testenv.Cloud(t, testenv.Dir(t), 7, 2)
			s.Transact(ovsdb.Delete("Logical_Switch", ovsdb.Where{{"name", "==", "deleted later"}}), addSwitch("newer"))
			memory.Reset()
			require.NoError(t, s.Dump().Write(&memory))

			own := []string{
				keep(t, live, "aside", 1, ahead), keep(t, live, "memory", 2, ahead), keep(t, live, "damaged", 3, damaged),
				keep(t, live, "damaged", 4, testenv.ReadFile(t, foreign)),
				testenv.WriteFile(t, live+".aside-20200101T000005.000Z.for-support", earlier),
			}
			spare := []string{
				keep(t, live, "aside", 6, earlier), keep(t, live, "memory", 7, memory.String()), keep(t, live, "damaged", 8, damaged),
			}
			dbfile.Mended.Set(own[3])
			dbfile.Mended.Set(spare[2])
			own = append(own, keep(t, live, "aside", 9, earlier))

			d := databaseOf(s)
			pruneOnce(t, d)
			for _, path := range spare {
				assert.FileExists(t, path, "it is within the retention")
			}

			d.Store.Retention.Count = 1
			inBackground(t, func(ctx context.Context) { Watch(ctx, d) })
			require.Eventually(t, func() bool { return !statefile.Exists(spare[2]) }, time.Minute, 10*time.Millisecond)
			for _, path := range spare {
				assert.NoFileExists(t, path)
			}
			for _, path := range own {
				assert.FileExists(t, path)
			}

			t.Log("the next file that is kept pushes the last one out")
			_, err := dbfile.FileAt(live).KeepAs("damaged")
			require.NoError(t, err)
			s.Compact()
			require.Eventually(t, func() bool { return !statefile.Exists(own[5]) }, time.Minute, 10*time.Millisecond)
		})
	}
}

func TestRowsThatUsersDeleteLaterDoNotKeepAFile(t *testing.T) {
	t.Parallel()
	s := journaltest.Start(t, false)
	s.Transact(addSwitch("stays"))
	s.Transact(addSwitch("deleted later"))
	old := keep(t, s.Journal.Path(), "aside", 1, testenv.ReadFile(t, s.Journal.Path()))
	d := databaseOf(s)
	pruneOnce(t, d)

	s.Transact(ovsdb.Delete("Logical_Switch", ovsdb.Where{{"name", "==", "deleted later"}}))
	keep(t, s.Journal.Path(), "aside", 2, "")
	d.Store.Retention.Count = 1
	pruneOnce(t, d)

	assert.NoFileExists(t, old)
}

// filesOf returns a cloud's files with no server, and a retention that no kept file fits into.
func filesOf(t *testing.T, db ovn.DB) Database {
	testenv.NeedOVN(t)
	dir := testenv.Dir(t)
	nb, sb := testenv.Cloud(t, dir, 1, 3)
	store := snapshot.Store{Dir: filepath.Join(dir, "store"), Retention: snapshot.Retention{Count: 24, Bytes: 1}}
	d := Database{Store: store, Log: &journaltest.Log{T: t}}
	d.Journal.DB, d.Journal.Paths = db, func() ovn.Pair[string] { return ovn.Pair[string]{nb, sb} }
	return d
}

func TestFileStaysWhileTheLiveOneIsEmptyAndGoesOnceASnapshotPinsIt(t *testing.T) {
	d := filesOf(t, ovn.NB)
	live := d.Journal.Path()
	full := testenv.ReadFile(t, live)
	saved, err := d.Store.TakeFiles(t.Context(), d.Journal.Paths(), "n1", snapshot.BeforeFollowing)
	require.NoError(t, err)
	old := keep(t, live, "aside", 1, full)
	keep(t, live, "aside", 2, "")

	require.NoError(t, os.Remove(live))
	pruneOnce(t, d)
	testenv.Cloud(t, filepath.Dir(live), 1, 0)
	pruneOnce(t, d)
	require.FileExists(t, old, "the retention may delete the snapshot")

	require.NoError(t, saved.MarkLost(guard.LostWrites{ID: "1", Rows: 6}))
	pruneOnce(t, d)
	assert.NoFileExists(t, old)
}

func TestWhatNorthdWroteIsNotASouthboundFilesOwn(t *testing.T) {
	d := filesOf(t, ovn.SB)
	live := d.Journal.Path()
	_, larger := testenv.Cloud(t, testenv.Dir(t), 1, 5)
	derived := keep(t, live, "aside", 1, testenv.ReadFile(t, larger))
	registered := keep(t, live, "aside", 2, testenv.ReadFile(t, live)+testenv.Record(`{
		"Encap":{"00000001-0000-4000-8006-000000000001":{"type":"geneve","ip":"192.0.2.1"}},
		"Chassis":{"00000001-0000-4000-8007-000000000001":{"name":"c","encaps":["uuid","00000001-0000-4000-8006-000000000001"]}}}`))
	keep(t, live, "aside", 3, "")

	pruneOnce(t, d)

	assert.NoFileExists(t, derived)
	assert.FileExists(t, registered)
}
