package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// cachedSegments allows for a large record, which one core parses while another sums it.
const cachedSegments = 4

// Reader reads a generation as the file that it was. What is not in a segment yet comes from that file, if it is still at hand.
type Reader struct {
	Generation
	segments []Segment
	live     *dbfile.Live
	// damaged is the path of the segment before which OpenSound has ended it.
	damaged string

	mutex sync.Mutex
	cache []unpacked
}

type unpacked struct {
	segment int
	plain   []byte
}

// Open is followed by Close.
func (j Journal) Open(g Generation) *Reader {
	r := &Reader{Generation: g, segments: g.Segments()}
	if live, _ := dbfile.OpenLive(j.Path()); g.IsOf(live) && !j.isTakenUpAgain(g) { // a missing file is not the generation's
		r.live = live
	} else {
		live.Close()
	}
	return r
}

// isTakenUpAgain reports whether a later generation has the same file, which had lost its tail.
func (j Journal) isTakenUpAgain(g Generation) bool {
	return slices.ContainsFunc(j.Generations(), func(later Generation) bool {
		return later.Name > g.Name && later.Inode == g.Inode && later.Fingerprint == g.Fingerprint
	})
}

// OpenSound is Open for a replay. Unless the generation's file is at hand, the reader ends before any damaged segment,
// since each record is a change to the state before it.
func (j Journal) OpenSound(g Generation) *Reader {
	r := j.Open(g)
	if r.live != nil {
		return r
	}
	if i := slices.IndexFunc(r.segments, g.isDamaged); i >= 0 {
		r.damaged, r.segments = g.PathOf(r.segments[i]), wholeRecords(r.segments[:i])
	}
	return r
}

// gapBefore returns what is missing between the reader's end and the next generation.
func (r *Reader) gapBefore(next Header) (gap history.Gap, exists bool) {
	gap, exists = next.GapBefore(r.Header, r.segments)
	gap.Damaged = r.damaged
	return gap, exists || r.damaged != ""
}

// Close closes the database's file.
func (r *Reader) Close() { r.live.Close() }

// IsLive reports whether the server still writes to the generation's file, which is at a path.
func (r *Reader) IsLive(path string) bool {
	return r.live != nil && r.live.IsAt(path) && !r.isOverwritten(r.live)
}

// HasFile reports whether the reader has the generation's own file open.
func (r *Reader) HasFile() bool { return r.live != nil }

// SeenAt returns when the journal first had the bytes before an offset, or a given time if it has not yet.
func (r *Reader) SeenAt(offset int64, otherwise time.Time) time.Time {
	for _, s := range r.segments[sort.Search(len(r.segments), func(i int) bool { return r.segments[i].To >= offset }):] {
		if !s.Time.IsZero() {
			return s.Time
		}
	}
	return otherwise
}

// Size returns the length now. The last record may be unfinished.
func (r *Reader) Size() int64 {
	if r.live == nil {
		return End(r.segments).To
	}
	return max(End(r.segments).To, r.live.Size())
}

// ReadAt prefers the segments, which damage to the file since has not reached. The file stands in for a damaged one.
func (r *Reader) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		i := sort.Search(len(r.segments), func(i int) bool { return r.segments[i].To > at })
		if i == len(r.segments) && r.live == nil {
			return n, io.EOF
		} else if i == len(r.segments) {
			more, err := r.live.ReadAt(p[n:], at)
			return n + more, err
		}
		plain, err := r.unpack(i)
		if err != nil {
			return n, err
		}
		n += copy(p[n:], plain[at-r.segments[i].From:])
	}
	return n, nil
}

func (r *Reader) unpack(segment int) (plain []byte, err error) {
	r.mutex.Lock()
	if i := slices.IndexFunc(r.cache, func(u unpacked) bool { return u.segment == segment }); i >= 0 {
		plain = r.cache[i].plain
		r.cache = slices.Delete(r.cache, i, i+1)
	}
	r.mutex.Unlock()
	if plain == nil {
		plain, err = r.readOrCopy(r.segments[segment])
		if err != nil {
			return nil, err
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.cache = append(r.cache, unpacked{segment, plain})
	if len(r.cache) > cachedSegments {
		r.cache = slices.Delete(r.cache, 0, 1)
	}
	return plain, nil
}

func (r *Reader) readOrCopy(s Segment) ([]byte, error) {
	plain, err := r.read(s)
	if err == nil || r.live == nil {
		return plain, err
	}
	plain = make([]byte, s.To-s.From)
	if _, fileErr := r.live.ReadAt(plain, s.From); fileErr != nil {
		return nil, err
	}
	return plain, nil
}

// Forget frees what the reader has unpacked.
func (r *Reader) Forget() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.cache = nil
}

// recorderPatience is how long a reader waits for the recorder to notice a new file.
const recorderPatience = 3 * time.Second

// ErrNothing says that there is neither a journal nor a file.
var ErrNothing = errors.New("there is no journal and no database")

// OpenLogs is a history.Opener. The database's own file comes last, whether or not it has been recorded.
func (j Journal) OpenLogs(ctx context.Context, since, until time.Time) (logs history.Logs, err error) {
	generations, unrecorded, isCurrent := j.current(ctx)
	headers := make([]Header, len(generations))
	for i, g := range generations {
		headers[i] = g.Header
	}
	if unrecorded != nil {
		headers = append(headers, Header{})
		if last := len(generations) - 1; last >= 0 {
			headers[last+1] = generations[last].headerAfter(unrecorded, generations[last].lastSeen())
		}
	}
	var readers []*Reader
	first, end := Span(headers, since, until)
	for end < len(generations) && generations[end].wentBackTo(until) {
		end++
	}
	// The state at the span's start is that at the end of the last generation that has any.
	for first > 0 && first < len(generations) && j.isBlank(generations[first]) {
		first--
	}
	logs.IsAll, logs.Close = first == 0, func() {
		for _, r := range readers {
			r.Close()
		}
		unrecorded.Close()
	}
	for i := first; i < min(end, len(generations)); i++ {
		r := j.OpenSound(generations[i])
		readers = append(readers, r)
		if r.Size() > 0 {
			log := r.logOf(r, r.Size())
			log.Done = r.Forget
			logs.Files = append(logs.Files, log)
		}
		next := Header{Follows: r.Name}
		if i+1 < len(headers) {
			next = headers[i+1]
		} else if r.damaged != "" {
			next.Began = r.lastSeen()
		}
		if gap, exists := r.gapBefore(next); exists {
			logs.Gaps = append(logs.Gaps, gap)
		}
	}
	if isCurrent && end == len(generations) && !readers[len(readers)-1].HasFile() {
		logs.Close()
		return j.OpenLogs(ctx, since, until) // a compaction has just taken the file, and with it what no segment has yet
	}
	if end > len(generations) {
		logs.Files = append(logs.Files, headers[end-1].logOf(unrecorded, unrecorded.Size()))
	}
	if len(logs.Files) > 0 {
		return logs, nil
	}
	logs.Close()
	if len(logs.Gaps) > 0 && logs.Gaps[0].Damaged != "" {
		return logs, fmt.Errorf("%w of that time, because %s is damaged; try another node or a backup", ErrNothing, logs.Gaps[0].Damaged)
	}
	return logs, fmt.Errorf("%w of %v in %s", ErrNothing, j.DB, filepath.Dir(j.Stores[0]))
}

// isBlank reports whether nothing can be read of a generation.
func (j Journal) isBlank(g Generation) bool {
	for _, s := range g.Segments() {
		if g.isDamaged(s) {
			break
		} else if !s.Time.IsZero() {
			return false
		}
	}
	r := j.Open(g)
	defer r.Close()
	return !r.HasFile()
}

// current returns the generations, and the database's file unless it is the last one's, which isCurrent says.
func (j Journal) current(ctx context.Context) (_ []Generation, unrecorded *dbfile.Live, isCurrent bool) {
	for began := time.Now(); ; {
		generations := j.Generations()
		live, err := dbfile.OpenLive(j.Path())
		switch last := len(generations) - 1; {
		case err != nil:
			return generations, nil, false
		case last < 0:
			return nil, live, false
		case generations[last].IsOf(live):
			live.Close()
			return generations, nil, true
		case time.Since(began) > recorderPatience || ovsdb.Fingerprint(live, live.Size()) == "" || !j.IsRecorded():
			return generations, live, false
		}
		if err := process.Sleep(ctx, 10*time.Millisecond); err != nil {
			return generations, live, false
		}
		live.Close()
	}
}
