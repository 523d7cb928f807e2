package backup

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// meter is a place in memory that counts requests as S3 does. The tests of package s3 show what each call sends.
type meter struct {
	mutex    sync.Mutex
	objects  map[string][]byte
	requests int
	// failures has the objects that cannot be read.
	failures map[string]error
}

func (m *meter) Put(ctx context.Context, name string, data []byte) error {
	if _, err := m.Get(ctx, name, 0); err == nil {
		return fs.ErrExist
	}
	return m.Add(ctx, name, data)
}

func (m *meter) Add(_ context.Context, name string, data []byte) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.requests++
	m.objects[name] = data
	return nil
}

func (m *meter) Get(_ context.Context, name string, _ int64) ([]byte, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.requests++
	if data, exists := m.objects[name]; exists {
		return data, m.failures[name]
	}
	return nil, fs.ErrNotExist
}

func (m *meter) List(_ context.Context, prefix string) iter.Seq2[place.Object, error] {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	found := maps.Clone(m.objects)
	maps.DeleteFunc(found, func(name string, _ []byte) bool { return !strings.HasPrefix(name, prefix) })
	m.requests += 1 + len(found)/1000
	return func(yield func(place.Object, error) bool) {
		for name, data := range found {
			if !yield(place.Object{Name: name, Size: int64(len(data))}, nil) {
				return
			}
		}
	}
}

func (m *meter) Delete(_ context.Context, names ...string) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.requests++
	for _, name := range names {
		delete(m.objects, name)
	}
	return nil
}

func (*meter) Close() error   { return nil }
func (*meter) String() string { return "meter" }

// busyFile is a database that gets a write every two seconds, and is compacted every few hours.
type busyFile struct {
	*shipper
	t         testing.TB
	place     *meter
	writeSize int
	files     int
}

const compactionInterval, compactedSize = 3 * time.Hour, 10 << 20

func newBusyFile(t testing.TB, writeSize int, keep time.Duration) *busyFile {
	dir := t.TempDir()
	f := &busyFile{t: t, place: &meter{objects: map[string][]byte{}}, writeSize: writeSize}
	j := journal.Journal{DB: ovn.NB, Stores: []string{dir}, Paths: func() ovn.Pair[string] { return ovn.Pair[string]{dir + "/nb.db"} }}
	b := Backup{Place: f.place}
	f.shipper = &shipper{Backup: b, journal: j, nb: j, node: "n1", horizon: keep, mark: &mark{Backup: b, progressFile: dir + "/place.json"}}
	t.Cleanup(f.close)
	f.compact()
	return f
}

func padded(size int) string {
	return testenv.Record(fmt.Sprintf(`{"_comment":"%s%*s"}`, rand.Text(), size, ""))
}

func (f *busyFile) compact() {
	path := f.journal.Path()
	require.NoError(f.t, os.Rename(testenv.WriteFile(f.t, path+".tmp", padded(0)+padded(compactedSize)), path))
	live, err := dbfile.OpenLive(path)
	require.NoError(f.t, err)
	defer live.Close()
	f.files++
	began := time.Now().UTC().Add(time.Duration(f.files) * time.Millisecond)
	header := journal.Header{Name: began.Format("20060102T150405.000Z"), Chain: "chain", Began: began}
	header.Inode, header.Fingerprint = live.Inode(), ovsdb.Fingerprint(live, live.Size())
	_, err = f.journal.Add(header)
	require.NoError(f.t, err)
}

// run takes the shipper through some time, in which it has a round at each interval.
func (f *busyFile) run(span, interval time.Duration) {
	for now := interval; now <= span; now += interval {
		file, err := os.OpenFile(f.journal.Path(), os.O_WRONLY|os.O_APPEND, 0)
		require.NoError(f.t, err)
		for range interval / shipInterval {
			_, err = file.WriteString(padded(f.writeSize))
			require.NoError(f.t, err)
		}
		require.NoError(f.t, file.Close())
		if now%lengthInterval == 0 {
			f.lengthTold = time.Time{}
			note := journal.Note{Time: time.Now().Add(now), Lineage: "0a0a0a0a-0000-4000-8000-000000000000"}
			require.NoError(f.t, f.journal.AddNote(note))
		}
		if now%auditInterval == auditInterval/2 {
			f.audited = time.Time{}
		}
		if now%compactionInterval == 0 {
			f.compact()
		}
		_, err = f.round(f.t.Context(), time.Minute)
		if f.place.failures == nil {
			require.NoError(f.t, err)
		}
		f.deletions.Wait()
	}
}

// clusterMonth returns what three nodes ship of NB and SB in 30 days, from a simulation of some time.
func clusterMonth(t testing.TB, span time.Duration) (objects, requests int) {
	for db, writeSize := range map[ovn.DB]int{ovn.NB: 1 << 10, ovn.SB: 4 << 10} {
		for interval, nodes := range map[time.Duration]int{shipInterval: 1, followerInterval: 2} {
			f := newBusyFile(t, writeSize, 30*24*time.Hour)
			f.run(span, interval)
			times := nodes * int(30*24*time.Hour/span)
			for name := range f.place.objects {
				if db == ovn.NB || !strings.HasPrefix(name, notesDir) {
					objects += times
				}
			}
			requests += times * f.place.requests
		}
	}
	return objects, requests
}

func TestShipperLeavesFewObjectsAndMakesAboutOneRequestForAWrite(t *testing.T) {
	const writes = 2*coverCount + 10
	f := newBusyFile(t, 1<<10, time.Hour)

	f.run(writes*shipInterval, shipInterval)

	assert.Less(t, len(f.place.objects), 30)
	assert.Less(t, f.place.requests, writes*11/10)
	assert.True(t, f.shipped() == testenv.ReadFile(t, f.journal.Path())) //nolint:testifylint // a diff would be megabytes
}

// BenchmarkBusyClustersMonth simulates six hours, and takes them 120 times.
func BenchmarkBusyClustersMonth(b *testing.B) {
	var objects, requests int
	for b.Loop() {
		objects, requests = clusterMonth(b, 2*compactionInterval)
	}
	assert.LessOrEqual(b, objects, 50_000)
	// Three nodes that each make two requests for each write to each database would make 15.5 million.
	assert.LessOrEqual(b, requests, 3*2*2*int(30*24*time.Hour/shipInterval)/4)
	b.ReportMetric(float64(objects), "objects/month")
	b.ReportMetric(float64(requests), "requests/month")
}

// shipped returns the present file as a restore would get it.
func (f *busyFile) shipped() string {
	shipped, err := f.catalog(f.t.Context())
	require.NoError(f.t, err)
	d, g := f.downloadInto(f.t.TempDir()), shipped[0].generations[ovn.NB][0]
	j := d.journalOf(shipped[0], ovn.NB)
	local, err := j.Add(g.Header)
	require.NoError(f.t, err)
	require.NoError(f.t, d.fetch(f.t.Context(), g, local))
	require.Empty(f.t, d.faults)
	r := j.Open(local)
	defer r.Close()
	text := make([]byte, r.Size())
	_, err = r.ReadAt(text, 0)
	require.NoError(f.t, err)
	return string(text)
}

func TestPruneDeletesSmallSegmentsOnlyIfTheLongerOneIsSound(t *testing.T) {
	for name, isSound := range map[string]bool{"sound": true, "altered": false} {
		t.Run(name, func(t *testing.T) {
			f := newBusyFile(t, 100, 0)
			f.run(10*time.Minute, shipInterval)
			require.Greater(t, len(f.place.objects), 300, "a shipper without an age deletes nothing")
			for _, s := range f.last().chain {
				if size := s.To - s.From; !isSound && size > 10_000 && size < coverSize/2 {
					f.place.objects[s.object][100] ^= 1
				}
			}

			plan, err := f.PlanPrune(t.Context(), time.Hour)
			require.NoError(t, err)
			require.NoError(t, f.Prune(t.Context(), plan))

			assert.Equal(t, isSound, len(f.place.objects) < 60, "%d objects are left", len(f.place.objects))
			assert.True(t, f.shipped() == testenv.ReadFile(t, f.journal.Path())) //nolint:testifylint // a diff would be megabytes
		})
	}
}
