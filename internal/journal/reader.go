package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

// cachedSegments allows for a large record, which one core parses while another sums it.
const cachedSegments = 4

// Reader reads a generation as the file that it was. What is not in a segment yet comes from that file, if it is still at hand.
type Reader struct {
	Generation
	segments []Segment
	live     *dbfile.Live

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
	if live, _ := dbfile.OpenLive(j.Path()); g.IsOf(live) { // a missing file is not the generation's
		r.live = live
	} else {
		live.Close()
	}
	return r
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

// ReadAt prefers the segments, which damage to the file since has not reached.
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
		if plain, err = r.read(r.segments[segment]); err != nil {
			return nil, err
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.cache = append(r.cache, unpacked{segment, plain}); len(r.cache) > cachedSegments {
		r.cache = slices.Delete(r.cache, 0, 1)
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

// Source is a history.Source. The database's own file comes last, whether or not it has been recorded.
func (j Journal) Source(ctx context.Context, since, until time.Time) (logs history.Logs, err error) {
	generations, unrecorded, isCurrent := j.current(ctx)
	headers := make([]Header, len(generations))
	for i, g := range generations {
		headers[i] = g.Header
	}
	if unrecorded != nil {
		headers = append(headers, Header{})
		if last := len(generations) - 1; last >= 0 {
			headers[last+1].Began = beginningOf(unrecorded, cmp.Or(End(generations[last].Segments()).Time, headers[last].Began))
		}
	}
	var readers []*Reader
	first, end := Span(headers, since, until)
	logs.IsAll, logs.Close = first == 0, func() {
		for _, r := range readers {
			r.Close()
		}
		unrecorded.Close()
	}
	for i := first; i < min(end, len(generations)); i++ {
		r := j.Open(generations[i])
		if readers = append(readers, r); r.Size() > 0 {
			logs.Files = append(logs.Files, history.Log{ReaderAt: r, Size: r.Size(), Began: r.Began, Done: r.Forget})
		}
		if i+1 < len(headers) {
			if gap, exists := headers[i+1].GapBefore(r.Header, r.segments); exists {
				logs.Gaps = append(logs.Gaps, gap)
			}
		}
	}
	if isCurrent && end == len(generations) && !readers[len(readers)-1].HasFile() {
		logs.Close()
		return j.Source(ctx, since, until) // a compaction has just taken the file, and with it what no segment has yet
	}
	if end > len(generations) {
		logs.Files = append(logs.Files, history.Log{ReaderAt: unrecorded, Size: unrecorded.Size(), Began: headers[end-1].Began})
	}
	if len(logs.Files) > 0 {
		return logs, nil
	} else if logs.Close(); first > 0 {
		return j.Source(ctx, headers[first].Began.Add(-time.Millisecond), until)
	}
	return logs, fmt.Errorf("%w of %v in %s", ErrNothing, j.DB, filepath.Dir(j.Stores[0]))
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
		case time.Since(began) > recorderPatience || ovsdb.Fingerprint(live, live.Size()) == "" || !j.IsRecorded() || process.Sleep(ctx, 10*time.Millisecond) != nil:
			return generations, live, false
		}
		live.Close()
	}
}
