package journal

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// SegmentSize is the most bytes of a file that one segment holds.
const SegmentSize = 4 << 20

// Segment is a range of a generation's bytes.
type Segment struct {
	From, To int64
	// Time is when the file was seen to have them. It is zero if they end within a record.
	Time time.Time
}

// Name sorts segments in their order.
func (s Segment) Name() string {
	return fmt.Sprintf("%012d-%012d-%d.zst", s.From, s.To, max(s.Time.UnixMilli(), 0))
}

// ParseSegment reads a Name.
func ParseSegment(name string) (s Segment, ok bool) {
	var ms int64
	_, err := fmt.Sscanf(name, "%d-%d-%d.zst", &s.From, &s.To, &ms)
	if ms > 0 {
		s.Time = time.UnixMilli(ms).UTC()
	}
	isInRange := s.From >= 0 && s.To > s.From && s.To-s.From <= SegmentSize
	return s, err == nil && isInRange && s.Name() == name && (ms == 0 || dbfile.IsPlausible(s.Time))
}

// Chain picks those of some segments that lead from a file's start, without a hole, to the end of a record.
// A writer that was killed may have left two that overlap.
func Chain(segments []Segment) (chain []Segment) {
	slices.SortFunc(segments, func(a, b Segment) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(b.To, a.To), a.Time.Compare(b.Time))
	})
	for _, s := range segments {
		if end := End(chain).To; s.From <= end && (s.To > end || s.To == end && End(chain).Time.IsZero()) {
			chain = append(chain, s)
		}
	}
	return wholeRecords(chain)
}

// wholeRecords leaves out the last segments of a chain, as far as they end within a record.
func wholeRecords(chain []Segment) []Segment {
	for len(chain) > 0 && End(chain).Time.IsZero() {
		chain = chain[:len(chain)-1]
	}
	return chain
}

// End returns the last of some segments, or the zero Segment.
func End(chain []Segment) Segment {
	if len(chain) == 0 {
		return Segment{}
	}
	return chain[len(chain)-1]
}

// Segments returns the generation's Chain.
func (g Generation) Segments() []Segment {
	entries, _ := os.ReadDir(g.Dir) // one that was pruned has none
	var segments []Segment
	for _, entry := range entries {
		if s, ok := ParseSegment(entry.Name()); ok {
			segments = append(segments, s)
		}
	}
	return Chain(segments)
}

// PathOf returns where a segment is, or belongs.
func (g Generation) PathOf(s Segment) string { return filepath.Join(g.Dir, s.Name()) }

// The options are valid, so neither fails.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil,
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true),
		)
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(2*SegmentSize))
		return d
	})
)

// Compress appends the stored form of some bytes, which has a checksum.
func Compress(dst, plain []byte) []byte { return encoder().EncodeAll(plain, dst) }

// Decompress undoes Compress, for no more than a segment's worth.
func Decompress(packed []byte) ([]byte, error) { return decoder().DecodeAll(packed, nil) }

// Check says why some bytes are not the segment's stored form, or returns nil.
func (s Segment) Check(packed []byte) error {
	checking <- struct{}{}
	defer func() { <-checking }()
	_, err := s.unpack(packed)
	return err
}

// checking bounds the memory of many checks at once.
var checking = make(chan struct{}, 2)

func (s Segment) unpack(packed []byte) ([]byte, error) {
	plain, err := decoder().DecodeAll(packed, make([]byte, 0, s.To-s.From))
	if err == nil && int64(len(plain)) != s.To-s.From {
		err = fmt.Errorf("it holds %d bytes, not %d", len(plain), s.To-s.From)
	}
	return plain, err
}

func (g Generation) read(s Segment) ([]byte, error) {
	packed, err := os.ReadFile(g.PathOf(s))
	if err != nil {
		return nil, err
	}
	plain, err := s.unpack(packed)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", g.PathOf(s), err)
	}
	return plain, nil
}

// ReadError says that a file cannot be read on, or is damaged there.
type ReadError struct{ error }

// Cut hands over the next whole and sound records of a file, from the end of one, as segments with their
// bytes. It returns where it got to, which is from if there is no such record.
func Cut(r io.ReaderAt, from, size int64, put func(Segment, []byte) error) (end int64, err error) {
	now := time.Now()
	end, fault := ovsdb.SoundUpTo(r, from, size, SegmentSize*3/4)
	if end == from && fault != nil {
		return from, ReadError{fault}
	} else if end == from {
		return from, nil
	}
	plain := make([]byte, min(end-from, SegmentSize))
	for at := from; at < end; at += SegmentSize {
		s := Segment{From: at, To: min(at+SegmentSize, end)}
		if s.To == end {
			s.Time = now
		}
		if n, err := r.ReadAt(plain[:s.To-s.From], at); int64(n) < s.To-s.From {
			return from, ReadError{err}
		} else if err := put(s, plain[:n]); err != nil {
			return from, err
		}
	}
	return end, nil
}
