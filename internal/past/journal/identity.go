package journal

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"io"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// markedBytes reach over the date or index with which a record ends.
const markedBytes = 4096

// mark tells whether a file still has the bytes before an offset. One that has lost its tail may have grown past it again.
type mark struct {
	to  int64
	sum string
}

func markAt(file io.ReaderAt, to int64) mark {
	sum := sha256.New()
	from := max(to-markedBytes, 0)
	_, _ = io.Copy(sum, io.NewSectionReader(file, from, to-from)) // a short read differs
	return mark{to, string(sum.Sum(nil))}
}

func (m mark) isIn(file io.ReaderAt) bool { return m.to == 0 || markAt(file, m.to) == m }

// IsOf reports whether a file is the generation's, by its beginning and by the last bytes that were taken from it.
func (g Generation) IsOf(file *dbfile.Live) bool {
	if file == nil || file.Inode() != g.Inode || ovsdb.Fingerprint(file, file.Size()) != g.Fingerprint {
		return false
	}
	return g.endsIn(file)
}

// endsIn compares the last segment that is sound. For any after that, it is enough that the file has as many bytes of whole records.
func (g Generation) endsIn(file *dbfile.Live) bool {
	segments := g.Segments()
	last := len(segments) - 1
	for ; last >= 0; last-- {
		recorded, err := g.read(segments[last])
		if err != nil {
			continue
		}
		present := make([]byte, len(recorded))
		n, _ := file.ReadAt(present, segments[last].From) // a short read differs
		if !bytes.Equal(present[:n], recorded) {
			return false
		}
		break
	}
	return last == len(segments)-1 || hasRecords(file, End(wholeRecords(segments[:last+1])).To, End(segments).To)
}

// hasRecords reports whether a range of a file is whole and sound records.
func hasRecords(file io.ReaderAt, from, to int64) bool {
	end, _ := ovsdb.SoundUpTo(file, from, to, to) // it then ends early
	return end == to
}

// isOverwritten reports whether the generation's file now has another's contents, as after cp.
func (g Generation) isOverwritten(file *dbfile.Live) bool {
	return cmp.Or(ovsdb.Fingerprint(file, file.Size()), g.Fingerprint) != g.Fingerprint
}

// sharedWith returns how many of the generation's first bytes a file has too.
func (g Generation) sharedWith(file io.ReaderAt) (shared int64) {
	for _, s := range g.Segments() {
		recorded, err := g.read(s)
		if err != nil {
			return shared
		}
		present := make([]byte, len(recorded))
		n, _ := file.ReadAt(present, s.From) // a short read differs
		for shared = s.From; shared < s.To; shared++ {
			if i := shared - s.From; i >= int64(n) || present[i] != recorded[i] {
				return shared
			}
		}
	}
	return shared
}
