package backup

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

// segment is one in a place. Its name lets a host without the key tell whether it is sound, and whose bytes it has.
type segment struct {
	journal.Segment
	// object is its whole name, and label the one that it holds.
	object, label string
	// fileSum is that of the recipients and of the file up to its end, and objectSum that of the object. Older names have neither.
	fileSum, objectSum string
	// listedSize is the size that the place has told.
	listedSize int64
}

const segmentSuffix = ".zst"

func objectSumOf(object []byte) string {
	return fmt.Sprintf("%d-%08x", len(object), crc32.ChecksumIEEE(object))
}

func parseSegment(dir, name string) (s segment, ok bool) {
	stem, hasSuffix := strings.CutSuffix(name, segmentSuffix)
	parts := strings.Split(stem, "_")
	if len(parts) == 4 {
		s.fileSum, s.objectSum = parts[1], parts[2]
	} else if len(parts) != 1 {
		return s, false
	}
	s.Segment, ok = journal.ParseSegment(parts[0] + segmentSuffix)
	s.object, s.label = dir+name, dir+s.Name()
	return s, ok && hasSuffix
}

// segments lists all of a generation's, whether or not they chain.
func (b Backup) segments(ctx context.Context, g generation) (segments []segment, err error) {
	objects, err := b.objects(ctx, g.segmentsDir())
	for _, object := range objects {
		if s, ok := parseSegment(g.segmentsDir(), object.Name); ok {
			s.listedSize = object.Size
			segments = append(segments, s)
		}
	}
	return segments, err
}

// putSegment gives each attempt a name of its own, so that a damaged object never stands in the way of a sound one.
func (b Backup) putSegment(ctx context.Context, g generation, span journal.Segment, fileSum string, plain []byte) (segment, error) {
	object, err := b.encrypt(journal.Compress(label(g.segmentsDir()+span.Name()), plain))
	if err != nil {
		return segment{}, err
	}
	parts := []string{strings.TrimSuffix(span.Name(), segmentSuffix), fileSum, objectSumOf(object), strings.ToLower(rand.Text()[:6])}
	s, _ := parseSegment(g.segmentsDir(), strings.Join(parts, "_")+segmentSuffix) // it was made a line above
	s.listedSize = int64(len(object))
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s, b.Place.Add(ctx, s.object, object)
}

// checkSize judges a segment by the listing alone.
func checkSize(_ context.Context, s segment) error {
	if s.listedSize == 0 || s.objectSum != "" && !strings.HasPrefix(s.objectSum, fmt.Sprint(s.listedSize, "-")) {
		return &Fault{s.object, "it was altered or cut short"}
	}
	return nil
}

// checkObjectSum reads a segment, and needs no key. A host that may not read goes by the size.
func (b Backup) checkObjectSum(ctx context.Context, s segment) error {
	if err := checkSize(ctx, s); err != nil || s.objectSum == "" {
		return err
	}
	object, err := b.load(ctx, s.object)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err == nil && objectSumOf(object) != s.objectSum {
		return &Fault{s.object, "it was altered or cut short"}
	}
	return err
}

// chainOf is journal.Chain. Of two with the same bytes every host takes the same, so no two hosts delete both.
func chainOf(segments []segment) (chain []segment) {
	bySpan := map[journal.Segment]segment{}
	var spans []journal.Segment
	for _, s := range segments {
		other, exists := bySpan[s.Segment]
		if !exists || s.object < other.object {
			bySpan[s.Segment] = s
		}
		spans = append(spans, s.Segment)
	}
	for _, span := range journal.Chain(spans) {
		chain = append(chain, bySpan[span])
	}
	return chain
}

func endOf(chain []segment) journal.Segment {
	if len(chain) == 0 {
		return journal.Segment{}
	}
	return chain[len(chain)-1].Segment
}

// furthest returns the last end of a record among some segments, which may lie beyond a hole.
func furthest(segments []segment) (end journal.Segment) {
	for _, s := range segments {
		if s.To > end.To && !s.Time.IsZero() {
			end = s.Segment
		}
	}
	return end
}

// soundChain returns the longest chain of segments that pass a check, and the faults of those that have failed it.
func soundChain(ctx context.Context, segments []segment, check func(context.Context, segment) error) ([]segment, []Fault, error) {
	var faults []Fault
	isSound := map[string]bool{}
	for segments = slices.Clone(segments); ; {
		chain := chainOf(segments)
		unchecked := slices.DeleteFunc(slices.Clone(chain), func(s segment) bool { return isSound[s.object] })
		if len(unchecked) == 0 {
			return chain, faults, nil
		}
		found := make([]*Fault, len(unchecked))
		err := inParallel(ctx, len(unchecked), func(ctx context.Context, i int) error {
			err := check(ctx, unchecked[i])
			if errors.As(err, &found[i]) {
				return nil
			}
			return err
		})
		if err != nil {
			return nil, nil, err
		}
		for i, s := range unchecked {
			isSound[s.object] = found[i] == nil
			if found[i] != nil {
				faults = append(faults, *found[i])
			}
		}
		segments = slices.DeleteFunc(segments, func(s segment) bool {
			sound, isChecked := isSound[s.object]
			return isChecked && !sound
		})
	}
}

// coveredBy names those of some segments whose bytes a chain has in others.
func coveredBy(chain, segments []segment) (objects []string) {
	inChain := map[string]bool{}
	for _, s := range chain {
		inChain[s.object] = true
	}
	for _, s := range segments {
		if !inChain[s.object] && s.To <= endOf(chain).To {
			objects = append(objects, s.object)
		}
	}
	return objects
}

// fileSums gives the sums in the names of one generation's segments. It reads each byte once if it is asked in order.
type fileSums struct {
	recipients []age.Recipient
	hash       hash.Hash
	read       int64
}

func (f *fileSums) upTo(file io.ReaderAt, end int64) (string, error) {
	if f.hash == nil || end < f.read {
		var keys []string
		for _, recipient := range f.recipients {
			keys = append(keys, fmt.Sprint(recipient))
		}
		slices.Sort(keys)
		f.hash, f.read = sha256.New(), 0
		fmt.Fprintln(f.hash, slices.Compact(keys))
	}
	n, err := io.CopyN(f.hash, io.NewSectionReader(file, f.read, end-f.read), end-f.read)
	f.read += n
	if err != nil {
		return "", unreadable{err}
	}
	return fmt.Sprintf("%.8x", f.hash.Sum(nil)), nil
}

// unreadable is a fault of the node's own journal.
type unreadable struct{ error }

func isUnreadable(err error) bool {
	return errors.As(err, new(journal.ReadError)) || errors.As(err, new(unreadable))
}
