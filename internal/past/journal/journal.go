// Package journal keeps the bytes of a database's files, as they are appended, beyond their compaction.
//
// Each file that the server has had is a generation: a directory of compressed
// segments, which put end to end are that file. A segment never changes.
package journal

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// DirName is a store's directory for its journals. The dot keeps it from passing for a snapshot.
const DirName = ".journal"

const headerName = "generation.json"

// Journal is that of one database on one node.
type Journal struct {
	DB ovn.DB
	// Stores are the directories of the node's snapshots. What is new goes to the first.
	Stores []string
	// Paths says where the database's pair of files is now. It is nil for a journal from elsewhere.
	Paths func() ovn.Pair[string]
}

func (j Journal) dirIn(store string) string { return filepath.Join(store, DirName, j.DB.Short()) }

// File returns the path of one of the journal's own files.
func (j Journal) File(name string) string { return filepath.Join(j.dirIn(j.Stores[0]), name) }

// Path returns where the database's file is now, or "".
func (j Journal) Path() string {
	if j.Paths == nil {
		return ""
	}
	return j.Paths()[j.DB.Side()]
}

// Header describes a generation.
type Header struct {
	// Name sorts it among the others. Chain is the same for all generations of one journal.
	Name  string `json:"name"`
	Chain string `json:"chain"`
	// Began is when its file became the database's.
	Began time.Time `json:"began"`
	// Follows names the generation before it, if that was recorded to its end, and FollowsSize is that end.
	Follows     string `json:"follows,omitzero"`
	FollowsSize int64  `json:"follows_size,omitzero"`
	// Dated is the date of its file's first record, if that is earlier. The clock that dates the records may be behind.
	Dated time.Time `json:"dated,omitzero"`
	// Inherited is the most bytes that its file can have had by then.
	Inherited int64 `json:"inherited,omitzero"`
	// Shared is the length of the records that the generation before it has too, as after the loss of a tail.
	Shared int64 `json:"shared,omitzero"`
	// Overlaps is the latest time that the generation before it saw, if the clock has gone back since.
	Overlaps time.Time `json:"overlaps,omitzero"`
	// Inode and Fingerprint tell its file from any other.
	Inode       uint64 `json:"inode"`
	Fingerprint string `json:"fingerprint"`
}

// Generation is one of the files that the database has had.
type Generation struct {
	Header
	Dir string
}

// Generations lists them, the oldest first. It passes over any whose header cannot be read, and those are never pruned.
func (j Journal) Generations() (generations []Generation) {
	for _, store := range j.Stores {
		entries, _ := os.ReadDir(j.dirIn(store)) // a missing journal has none
		for _, entry := range entries {
			dir := filepath.Join(j.dirIn(store), entry.Name())
			if header, err := statefile.Read[Header](filepath.Join(dir, headerName)); err == nil && header.Name == entry.Name() {
				generations = append(generations, Generation{header, dir})
			}
		}
	}
	slices.SortFunc(generations, func(a, b Generation) int { return strings.Compare(a.Name, b.Name) })
	return generations
}

// Add begins a generation.
func (j Journal) Add(header Header) (Generation, error) {
	g := Generation{header, j.File(header.Name)}
	if err := os.MkdirAll(g.Dir, 0o700); err != nil {
		return g, err
	}
	err := statefile.Write(filepath.Join(g.Dir, headerName), header)
	if err != nil {
		os.Remove(g.Dir)
	}
	syncErr := statefile.Sync(filepath.Dir(g.Dir))
	return g, cmp.Or(err, syncErr)
}

// Span returns where, among some generations in order, those are that hold a span of time. A zero time is no bound.
// If the clock went back over the span, they hold its last pass, and any other in the generations beside that.
func Span(headers []Header, since, until time.Time) (first, end int) {
	for i, header := range headers {
		if !header.Began.After(since) {
			first = i
		}
		// A generation has dates from before its beginning if the clock went back during it, or its records' clock is behind.
		ended := time.Now()
		if i+1 < len(headers) {
			ended = headers[i+1].Began
		}
		hasEarlier := ended.Before(header.Began) || !header.Dated.IsZero() && !header.Dated.After(until)
		if i == 0 || until.IsZero() || !header.Began.After(until) || hasEarlier && end == i {
			end = i + 1
		}
	}
	for first > 0 && (headers[first].Overlaps.After(since) || !headers[first-1].Began.Before(since)) {
		first--
	}
	return min(first, max(end-1, 0)), end
}

// GapBefore returns what is missing between a generation and the one before it, of which some segments are at hand.
func (h Header) GapBefore(last Header, segments []Segment) (gap history.Gap, exists bool) {
	end := End(segments)
	return history.Gap{From: cmp.Or(end.Time, last.Began), To: h.Began}, h.Follows != last.Name || h.FollowsSize > end.To
}

// lastWriteSlack allows for a Raft member, which goes on writing to its old file while it compacts.
const lastWriteSlack = time.Minute

// headerAfter describes a file that has taken the place of a generation's, which was last written at some time.
func (g Generation) headerAfter(file *dbfile.Live, lastWrite time.Time) Header {
	size := file.Size()
	next := Header{Chain: g.Chain, Inode: file.Inode(), Fingerprint: ovsdb.Fingerprint(file, size), Inherited: size}
	if next.Fingerprint == g.Fingerprint {
		// It is the same file without its tail, and begins anew with the first record that differs.
		same := g.sharedWith(file)
		next.Shared, _ = ovsdb.SoundUpTo(file, 0, same, same) // it then ends early
		next.Inherited = cmp.Or(next.Shared, size)
	}
	first := ovsdb.FirstDate(io.NewSectionReader(file, next.Shared, size-next.Shared), size-next.Shared)
	if next.Shared > 0 && next.Shared == End(g.Segments()).To {
		first = lastWrite // it is a copy, and lacks nothing
	}
	next.Began = beginningOf(first, lastWrite)
	if next.Shared == 0 && dbfile.IsPlausible(first) && first.Before(next.Began) {
		next.Dated = first.UTC()
	}
	for _, s := range g.Segments() {
		if s.Time.After(time.Now()) && s.Time.After(next.Overlaps) {
			next.Overlaps = s.Time
		}
	}
	return next
}

// wentBackTo reports whether the generation may have records of a time before its beginning, because the clock went back.
func (g Generation) wentBackTo(t time.Time) bool {
	return slices.ContainsFunc(g.Segments(), func(s Segment) bool {
		return !s.Time.IsZero() && s.Time.Before(g.Began.Add(-time.Second)) && !s.Time.After(t.Add(flushInterval))
	})
}

// logOf gives a generation's bytes their place among the database's files.
func (h Header) logOf(file io.ReaderAt, size int64) history.Log {
	return history.Log{ReaderAt: file, Size: size, Began: h.Began, Inherited: h.Inherited, Shared: h.Shared}
}

// lastSeen returns when the generation's file was last seen to grow.
func (g Generation) lastSeen() time.Time { return cmp.Or(End(g.Segments()).Time, g.Began) }

// beginningOf says when a file whose first record has some date took the place of one that was last written at some time.
func beginningOf(first, lastWrite time.Time) time.Time {
	now := time.Now()
	if lastWrite.After(now) {
		lastWrite = now // the clock has gone back
	}
	switch {
	case !dbfile.IsPlausible(first), first.Before(lastWrite.Add(-lastWriteSlack)), first.After(now):
		return now.UTC() // it was restored, and its dates are those of another file
	case first.Before(lastWrite):
		return lastWrite.UTC()
	default:
		return first.UTC()
	}
}

const recorderLock, pausedMark = "recorder.lock", "paused"

// RecorderLock returns the file that a recorder locks, and leaves behind.
func (j Journal) RecorderLock() string { return j.File(recorderLock) }

// IsRecorded reports whether some process records the journal now.
func (j Journal) IsRecorded() bool { return statefile.IsLocked(j.File(recorderLock)) }

// IsCurrent reports whether the last generation is of the file that the database has now.
func (j Journal) IsCurrent() bool {
	generations := j.Generations()
	live, _ := dbfile.OpenLive(j.Path()) // a missing file is no generation's
	defer live.Close()
	return len(generations) > 0 && generations[len(generations)-1].IsOf(live)
}

// IsPaused reports whether that process has no room to write.
func (j Journal) IsPaused() bool { return statefile.Exists(j.File(pausedMark)) && j.IsRecorded() }
