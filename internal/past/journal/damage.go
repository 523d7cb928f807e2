package journal

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// reportedSuffix names the mark beside a damaged segment that an event has told of.
const reportedSuffix = ".damaged"

type damage struct {
	Segment  string `json:"segment"`
	IsMended bool   `json:"mended"`
}

func (g Generation) isDamaged(s Segment) bool {
	_, err := g.read(s)
	return err != nil
}

// ReportDamage logs an event for a segment that cannot be mended, unless that has been done.
func (j Journal) ReportDamage(log events.Log, path string) {
	mark, err := os.OpenFile(path+reportedSuffix, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return
	} else if err == nil {
		mark.Close()
	}
	log.Record(events.Damage, damage{Segment: path},
		"the journal of %v has a gap from the damaged %s to the next compaction; another node or a backup may have that time", j.DB, path)
}

// mend writes the damaged segments of the generation that is being recorded anew, from its file.
// After one that is missing, the next flush copies the file again.
func (r *Recorder) mend() {
	segments := r.generation.Segments()
	for i, s := range segments {
		if !r.generation.isDamaged(s) {
			continue
		}
		path := r.generation.PathOf(s)
		from := End(wholeRecords(segments[:i])).To
		last := i + slices.IndexFunc(segments[i:], func(s Segment) bool { return !s.Time.IsZero() })
		if !hasRecords(r.file, from, segments[last].To) || r.copyAgain(s) != nil {
			r.ReportDamage(r.Log, path)
			continue
		}
		r.Log.Record(events.Damage, damage{path, true}, "%s was damaged, and is written anew from %v's file; check the disk", path, r.DB)
	}
	if end := End(segments).To; end < r.copied.to && statefile.Exists(r.generation.Dir) {
		r.Log.Record(events.Damage, damage{r.generation.Dir, true},
			"%s lacked the segment after byte %d, which is written anew from %v's file", r.generation.Dir, end, r.DB)
		r.copied = markAt(r.file, end)
	}
}

// copyAgain needs no more room than the segment had.
func (r *Recorder) copyAgain(s Segment) error {
	plain := make([]byte, s.To-s.From)
	if _, err := r.file.ReadAt(plain, s.From); err != nil {
		return err
	}
	return r.generation.store(s, Compress(nil, plain))
}

// checkNext checks one generation at each call, from the newest back to the oldest, and then begins again.
func (r *Recorder) checkNext() {
	generations := r.Generations()
	if len(generations) == 0 {
		return
	}
	next := generations[len(generations)-1]
	for _, g := range generations {
		if g.Name < r.checked {
			next = g
		}
	}
	r.checked = next.Name
	if r.file != nil && next.Name == r.generation.Name {
		r.mend()
		return
	}
	reader := r.OpenSound(next)
	defer reader.Close()
	if reader.damaged != "" {
		r.ReportDamage(r.Log, reader.damaged)
	}
}
