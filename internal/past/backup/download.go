package backup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/progress"
)

// maxGeneration is far above the file of any cloud.
const maxGeneration = 32 << 30

// download is journals that are copied from a place into a directory, where they are read as a node's own are.
type download struct {
	Backup
	dir string
	// fetched has the outcome for each generation in the directory, and used says which of those count here.
	fetched map[string]outcome
	used    map[string]bool
	// headers has those that were read from the place.
	headers map[string]journal.Header
	// faults has what was wrong, and lostUntil the time of the last segment that could not be used because of it,
	// for each node's journals and database.
	faults    []Fault
	lostUntil map[string]time.Time
	// unencrypted counts each node's segments that anybody can read, if encryption is expected.
	unencrypted map[string]int
}

// outcome is what came of fetching a generation.
type outcome struct {
	// fingerprint is that of its file, or "" if its header is spoiled.
	fingerprint string
	faults      []Fault
	lostUntil   time.Time
	unencrypted int
}

func (b Backup) downloadInto(dir string) *download {
	return &download{
		Backup: b, dir: dir, fetched: map[string]outcome{}, used: map[string]bool{}, headers: map[string]journal.Header{},
		lostUntil: map[string]time.Time{}, unencrypted: map[string]int{},
	}
}

// aside shares the directory, and keeps its faults to itself. It reads what a restore can do without.
func (d *download) aside() *download {
	other := d.downloadInto(d.dir)
	other.fetched, other.headers = d.fetched, d.headers
	return other
}

// report adds the faults that are new.
func (d *download) report(faults ...Fault) {
	for _, fault := range faults {
		if !slices.Contains(d.faults, fault) {
			d.faults = append(d.faults, fault)
		}
	}
}

// adopt makes the faults that another has met its own.
func (d *download) adopt(other *download) {
	d.report(other.faults...)
	for dir, until := range other.lostUntil {
		d.lostUntil[dir] = later(d.lostUntil[dir], until)
	}
	for path := range other.used {
		d.use(path)
	}
}

// journalOf names the directory by a sum, so that no name from the place is a path here.
func (d *download) journalOf(s *nodeJournals, side ovn.DB) journal.Journal {
	sum := sha256.Sum256([]byte(s.name))
	store := filepath.Join(d.dir, fmt.Sprintf("%x", sum))
	return journal.Journal{DB: side.In(s.nb.IsInterconnect()), Stores: []string{store}}
}

// openerOf fetches what each call needs.
func (d *download) openerOf(s *nodeJournals, side ovn.DB) history.Opener {
	return func(ctx context.Context, since, until time.Time) (history.Logs, error) {
		j, generations := d.journalOf(s, side), s.generations[side]
		headers, first, end, err := d.spanOf(ctx, generations, since, until)
		if err != nil {
			return history.Logs{}, err
		}
		// The next one's header tells of a gap.
		if end < len(headers) {
			if _, err := j.Add(headers[end]); err != nil {
				return history.Logs{}, err
			}
		}
		// A generation is done only once the next one's header is there.
		if last := len(generations) - 1; end > last && last >= 0 && generations[last].isDone && d.lost(s, side).IsZero() {
			d.faults = append(d.faults, Fault{generationsDir + generations[last].path(), "the generation after it is missing"})
			d.lostUntil[generations[last].dir] = generations[last].end.Time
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
		logs, err := j.OpenLogs(ctx, since, until)
		logs.IsAll = i < 0
		return logs, err
	}
}

// spanOf is journal.Span. A header's name tells only a part of it, so this reads those that bear on the span.
func (d *download) spanOf(
	ctx context.Context, generations []generation, since, until time.Time,
) (headers []journal.Header, first, end int, err error) {
	for _, g := range generations {
		headers = append(headers, g.Header)
	}
	for hasGrown := true; hasGrown; {
		first, end = journal.Span(headers, since, until)
		for i := first; i < min(end+1, len(headers)); i++ {
			headers[i], err = d.headerOf(ctx, generations[i])
			if err != nil {
				return nil, 0, 0, err
			}
		}
		wholeFirst, wholeEnd := journal.Span(headers, since, until)
		hasGrown = wholeFirst < first || wholeEnd > end
	}
	return headers, first, end, nil
}

// headerOf adds nothing to the name of a header that is spoiled, or of a file that was shipped anew: that repeats the one before.
func (d *download) headerOf(ctx context.Context, g generation) (journal.Header, error) {
	header := g.Header
	stored, err := d.storedHeader(ctx, g)
	if errors.As(err, new(*Fault)) || g.Name != g.localName() {
		return header, nil
	}
	header.Dated, header.Inherited, header.Shared, header.Overlaps = stored.Dated, stored.Inherited, stored.Shared, stored.Overlaps
	return header, err
}

func (d *download) storedHeader(ctx context.Context, g generation) (journal.Header, error) {
	if header, isKnown := d.headers[g.path()]; isKnown {
		return header, nil
	}
	header, err := getValue[journal.Header](ctx, d.Backup, g.headerObject())
	if err == nil {
		d.headers[g.path()] = header
	}
	return header, err
}

// fetch leaves out what is spoiled, so the generation ends before it.
func (d *download) fetch(ctx context.Context, g generation, local journal.Generation) (err error) {
	o, isFetched := d.fetched[g.path()]
	if !isFetched {
		o, err = d.fetchGeneration(ctx, g, local)
		if err != nil {
			return err
		}
	}
	d.fetched[g.path()] = o
	d.report(o.faults...)
	d.lostUntil[g.dir] = later(d.lostUntil[g.dir], o.lostUntil)
	d.use(g.path())
	return nil
}

// use counts a generation's segments once.
func (d *download) use(path string) {
	count := d.fetched[path].unencrypted
	if count > 0 && d.expectsEncryption() && !d.used[path] {
		d.unencrypted[nodeIn(path)] += count
	}
	d.used[path] = true
}

func (d *download) fetchGeneration(ctx context.Context, g generation, local journal.Generation) (o outcome, err error) {
	header, err := d.storedHeader(ctx, g)
	if fault, isFault := errors.AsType[*Fault](err); isFault {
		o.faults = append(o.faults, *fault)
	} else if err != nil {
		return o, err
	}
	o.fingerprint = header.Fingerprint
	var unencrypted atomic.Int64
	var have sync.Map
	fetch := func(ctx context.Context, s segment) error {
		if _, has := have.Load(s.object); has {
			return nil
		}
		isEncrypted, err := d.fetchSegment(ctx, s, local)
		if err != nil {
			return err
		}
		have.Store(s.object, true)
		if !isEncrypted {
			unencrypted.Add(1)
		}
		return nil
	}
	fault, lostUntil, err := d.fetchSegments(ctx, g, fetch)
	if fault != nil {
		// A listing can pass over an object that is being added, and name one that a longer one has replaced since.
		fault, lostUntil, err = d.fetchSegments(ctx, g, fetch)
	}
	if fault != nil {
		o.faults, o.lostUntil = append(o.faults, *fault), lostUntil
	}
	o.unencrypted = int(unencrypted.Load())
	return o, err
}

// fetchSegments returns a fault unless the sound segments go as far as the generation is known to.
func (d *download) fetchSegments(ctx context.Context, g generation, fetch func(context.Context, segment) error) (*Fault, time.Time, error) {
	listed, err := d.segments(ctx, g)
	if err != nil {
		return nil, time.Time{}, err
	}
	reached := furthest(append(listed, segment{Segment: g.reached}))
	if reached.To > maxGeneration {
		return nil, time.Time{}, fmt.Errorf("%s is larger than the limit of %d GB", g.segmentsDir(), maxGeneration>>30)
	}
	step := progress.BeginBytes(ctx, "fetching a file", reached.To)
	defer step.End()
	chain, faults, err := soundChain(ctx, listed, func(ctx context.Context, s segment) error {
		defer step.Reach(s.To)
		return fetch(ctx, s)
	})
	if err != nil || endOf(chain).To >= reached.To {
		return nil, time.Time{}, err
	}
	faults = append(faults, Fault{segmentsDir + g.path(), fmt.Sprintf("the segment after byte %d is missing", endOf(chain).To)})
	return &faults[0], reached.Time, nil
}

func (d *download) fetchSegment(ctx context.Context, s segment, local journal.Generation) (isEncrypted bool, err error) {
	packed, isEncrypted, err := d.get(ctx, s.object, s.label)
	if err != nil {
		return false, err
	} else if err := s.Check(packed); err != nil {
		return false, &Fault{s.object, "it was altered or cut short"}
	}
	return isEncrypted, os.WriteFile(local.PathOf(s.Segment), packed, 0o600)
}

// lost returns until when one database of a node has had segments that are of no use.
func (d *download) lost(s *nodeJournals, side ovn.DB) time.Time {
	return d.lostUntil[s.name+"/"+side.In(s.nb.IsInterconnect()).Short()+"/"]
}

// Opener reads one database of a cluster, through a directory for what it fetches. Of the nodes that have the whole span,
// it goes by the one that a restore would take, and by the next if that one's objects are spoiled.
func (b Backup) Opener(ctx context.Context, dir string, r Request, warn func(Fault)) (history.Opener, error) {
	cloud, err := b.cloudFor(ctx, r)
	if err != nil {
		return nil, err
	}
	d, side := b.downloadInto(dir), r.DB.Side()
	return func(ctx context.Context, since, until time.Time) (history.Logs, error) {
		read := func(s span) (history.Logs, error) {
			known := len(d.faults)
			logs, err := d.openerOf(s.nodeJournals, side)(ctx, since, until)
			for _, fault := range d.faults[known:] {
				warn(fault)
			}
			return logs, err
		}
		spans := d.spansFor(ctx, cloud, since, until)
		for _, s := range spans {
			logs, err := read(s)
			switch {
			case errors.Is(err, journal.ErrNothing):
			case err != nil || d.lost(s.nodeJournals, side).IsZero():
				return logs, err
			default:
				logs.Close()
			}
		}
		// None is sound, so the first serves as far as it is.
		return read(spans[0])
	}, nil
}

// spansFor returns those that have the most of a span of time, with the one that is furthest on at its end first.
func (d *download) spansFor(ctx context.Context, cloud Cloud, since, until time.Time) []span {
	spans := slices.Clone(cloud.spans)
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(b.share(since, until), a.share(since, until)) })
	most := spans[0].share(since, until)
	cloud.spans = slices.DeleteFunc(spans, func(s span) bool { return most-s.share(since, until) > staleAfter })
	if len(cloud.spans) == 1 {
		return cloud.spans
	}
	best, err := d.aside().best(ctx, cloud, cmp.Or(until, history.EndOfTime))
	if err != nil {
		return cloud.spans // reading each in turn tells why
	}
	others := slices.DeleteFunc(cloud.spans, func(s span) bool { return s.nodeJournals == best.nodeJournals })
	return append([]span{best.span}, others...)
}

// share is how much of a span of time a node has, to within what nodes differ by.
func (s span) share(since, until time.Time) time.Duration {
	from := later(s.from, since)
	to := earlier(s.to, cmp.Or(until, s.to))
	return to.Sub(from).Round(time.Minute)
}
