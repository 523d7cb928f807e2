package backup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

// maxGeneration is far above the file of any cloud.
const maxGeneration = 32 << 30

// download is journals that are copied from a place into a directory, where they are read as a node's own are.
type download struct {
	Backup
	dir  string
	have map[string]bool
	// faults has what was wrong, and lostUntil the time of the last segment that could not be used because of it, for each source and database.
	faults    []Fault
	lostUntil map[string]time.Time
	// unencrypted counts each node's segments that anybody can read, if encryption is expected.
	unencrypted map[string]int
}

func (b Backup) downloadInto(dir string) *download {
	return &download{Backup: b, dir: dir, have: map[string]bool{}, lostUntil: map[string]time.Time{}, unencrypted: map[string]int{}}
}

// journalOf names the directory by a sum, so that no name from the place is a path here.
func (d *download) journalOf(s *source, side ovn.DB) journal.Journal {
	return journal.Journal{DB: side.In(s.nb.IsInterconnect()), Stores: []string{filepath.Join(d.dir, fmt.Sprintf("%x", sha256.Sum256([]byte(s.name))))}}
}

// sourceOf fetches what each call needs.
func (d *download) sourceOf(s *source, side ovn.DB) history.Source {
	return func(ctx context.Context, since, until time.Time) (history.Logs, error) {
		j, generations := d.journalOf(s, side), s.generations[side]
		headers := make([]journal.Header, len(generations))
		for i, g := range generations {
			headers[i] = g.Header
		}
		first, end := journal.Span(headers, since, until)
		// The next one's header tells of a gap.
		if end < len(headers) {
			if _, err := j.Add(headers[end]); err != nil {
				return history.Logs{}, err
			}
		}
		// A generation is done only once the next one's header is there.
		if last := len(generations) - 1; end > last && last >= 0 && generations[last].isDone && d.lost(s, side).IsZero() {
			d.faults = append(d.faults, Fault{generationsDir + generations[last].path, "the generation after it is missing"})
			d.lostUntil[path.Dir(generations[last].path)] = generations[last].end.Time
		}
		i := end - 1
		for isReadable := false; i >= 0 && (i >= first || !isReadable); i-- {
			local, err := j.Add(headers[i])
			if err == nil {
				err = d.fetch(ctx, generations[i], local)
			}
			if err != nil {
				return history.Logs{}, err
			}
			isReadable = len(local.Segments()) > 0
		}
		logs, err := j.Source(ctx, since, until)
		logs.IsAll = i < 0
		return logs, err
	}
}

// fetch leaves out what is spoiled, so the generation ends before it.
func (d *download) fetch(ctx context.Context, g generation, local journal.Generation) error {
	if d.have[g.path] {
		return nil
	}
	d.have[g.path] = true
	var fault *Fault
	if _, err := getValue[journal.Header](ctx, d.Backup, g.headerObject()); errors.As(err, &fault) {
		d.faults = append(d.faults, *fault)
	} else if err != nil {
		return err
	}
	segments, err := d.segments(ctx, g)
	if err == nil && hasHole(segments) {
		segments, err = d.segments(ctx, g) // a listing can pass over an object that is being added
	}
	if err != nil {
		return err
	}
	chain := journal.Chain(segments)
	if journal.End(chain).To > maxGeneration {
		return fmt.Errorf("%s%s is larger than the limit of %d GB", segmentsDir, g.path, maxGeneration>>30)
	}
	spoiled := make([]*Fault, len(chain))
	var unencrypted atomic.Int64
	if err := inParallel(ctx, len(chain), func(ctx context.Context, i int) error {
		isEncrypted, err := d.fetchSegment(ctx, g.segmentObject(chain[i]), chain[i], local)
		if errors.As(err, &spoiled[i]) {
			return nil
		} else if !isEncrypted {
			unencrypted.Add(1)
		}
		return err
	}); err != nil {
		return err
	}
	if n := int(unencrypted.Load()); n > 0 && d.expectsEncryption() {
		d.unencrypted[nodeIn(g.path)] += n
	}
	if spoiled = slices.DeleteFunc(spoiled, func(f *Fault) bool { return f == nil }); hasHole(segments) || g.isDone && journal.End(chain).To < g.end.To {
		spoiled = append(spoiled, &Fault{segmentsDir + g.path, fmt.Sprintf("the segment after byte %d is missing", journal.End(chain).To)})
	}
	if len(spoiled) > 0 {
		d.faults = append(d.faults, *spoiled[0])
		d.lostUntil[path.Dir(g.path)] = slices.MaxFunc(append(segments, g.end, journal.Segment{Time: d.lostUntil[path.Dir(g.path)]}), func(a, b journal.Segment) int { return a.Time.Compare(b.Time) }).Time
	}
	return nil
}

// hasHole reports whether some segment lies beyond the chain. Those of a record that was never finished do not count.
func hasHole(segments []journal.Segment) bool {
	end := journal.End(journal.Chain(segments)).To
	return slices.ContainsFunc(segments, func(s journal.Segment) bool { return s.To > end && !s.Time.IsZero() })
}

func (d *download) fetchSegment(ctx context.Context, name string, s journal.Segment, local journal.Generation) (isEncrypted bool, err error) {
	packed, isEncrypted, err := d.get(ctx, name)
	if err != nil {
		return false, err
	} else if err := s.Check(packed); err != nil {
		return false, &Fault{name, "it was altered or cut short"}
	}
	return isEncrypted, os.WriteFile(local.PathOf(s), packed, 0o600)
}

// lost returns until when one database of a source has had segments that are of no use.
func (d *download) lost(s *source, side ovn.DB) time.Time {
	return d.lostUntil[s.name+"/"+side.In(s.nb.IsInterconnect()).Short()]
}

// Source reads one database of a cluster, through a directory for what it fetches. It goes by the
// node that has the whole span and has shipped last, and by the next if that one's objects are spoiled.
func (b Backup) Source(ctx context.Context, dir string, r Request, warn func(Fault)) (history.Source, error) {
	cluster, err := b.clusterFor(ctx, r)
	if err != nil {
		return nil, err
	}
	d := b.downloadInto(dir)
	return func(ctx context.Context, since, until time.Time) (logs history.Logs, err error) {
		spans := slices.Clone(cluster.spans)
		slices.SortFunc(spans, func(a, b span) int {
			return cmp.Or(cmp.Compare(b.share(since, until), a.share(since, until)), b.to.Compare(a.to))
		})
		// If none that has as much is sound, the first serves as far as it is.
		first := spans[0]
		spans = append(slices.DeleteFunc(spans, func(s span) bool { return first.share(since, until)-s.share(since, until) > staleAfter }), first)
		for i, s := range spans {
			known := len(d.faults)
			logs, err = d.sourceOf(s.source, r.DB.Side())(ctx, since, until)
			for _, fault := range d.faults[known:] {
				warn(fault)
			}
			if isSound := err == nil && d.lost(s.source, r.DB.Side()).IsZero(); isSound || i == len(spans)-1 || err != nil && !errors.Is(err, journal.ErrNothing) {
				break
			} else if err == nil {
				logs.Close()
			}
		}
		return logs, err
	}, nil
}

// share is how much of a span of time a source has, to within what nodes differ by.
func (s span) share(since, until time.Time) time.Duration {
	from := later(s.from, since)
	to := earlier(s.to, cmp.Or(until, s.to))
	return to.Sub(from).Round(time.Minute)
}
