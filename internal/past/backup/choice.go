package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

const (
	// shippingLag is how far one node's last shipped write may trail another's.
	shippingLag = 5 * time.Second
	// staleAfter is how long before the others a node must have stopped shipping to count as gone.
	staleAfter = 10 * time.Minute
)

// candidate is what one node had of NB at the wanted time.
type candidate struct {
	span
	history.Last
	// at names that state to the node's log.
	at         time.Time
	gap        *history.Gap
	candidates []history.Candidate
	// download has read it, and knows its faults.
	download *download
	// states has a sum of each state in its last files, of which summed are read.
	states []uint64
	summed int
}

func (c *candidate) lost() time.Time { return c.download.lost(c.nodeJournals, ovn.NB) }

// best returns the node's copy that is furthest on at a time, which may be history.EndOfTime.
func (d *download) best(ctx context.Context, cloud Cloud, at time.Time) (*candidate, error) {
	var read, found []*candidate
	for _, s := range cloud.spans {
		if s.from.After(at) {
			continue
		}
		c := &candidate{span: s, download: d.aside()}
		exists, err := c.read(ctx, at)
		if err != nil {
			return nil, err
		}
		read = append(read, c)
		if exists {
			found = append(found, c)
		}
	}
	best, err := furthestOf(ctx, found)
	if err != nil {
		return nil, err
	}
	var lost time.Time
	for _, c := range read {
		isGone := best != nil && c != best && earlier(best.to, at).Sub(c.to) > staleAfter
		if !isGone {
			d.adopt(c.download)
			lost = later(lost, c.lost())
		}
	}
	if best == nil && len(d.faults) > 0 {
		return nil, fmt.Errorf("no node's copy can be read: %w", &d.faults[0])
	} else if best == nil {
		return nil, errors.New("no node has shipped that time; see: ovndb-ocf backup list")
	}
	// What a spoiled object held is known only by its time. A node that is sound may have stopped shipping long before that.
	isSound := slices.ContainsFunc(found, func(c *candidate) bool {
		return c.lost().IsZero() && !c.to.Before(earlier(lost, at).Add(-shippingLag))
	})
	if !lost.IsZero() && !isSound && d.soundUntil(best).Before(at) {
		return nil, SpoiledError{d.faults[0], best.Time}
	}
	return best, nil
}

// soundUntil returns the time of the last segment that could be read of a candidate's NB.
func (d *download) soundUntil(c *candidate) (until time.Time) {
	for _, g := range d.journalOf(c.nodeJournals, ovn.NB).Generations() {
		if end := journal.End(g.Segments()).Time; end.After(until) && !g.Began.After(c.Time) {
			until = end
		}
	}
	return until
}

func (c *candidate) read(ctx context.Context, at time.Time) (found bool, err error) {
	since, until := at, at
	if c.isOver && !at.Before(c.to) {
		since, until = c.notes[len(c.notes)-1].Time, c.to
	}
	h, err := history.Open(ctx, c.download.openerOf(c.nodeJournals, ovn.NB), since, until)
	if errors.Is(err, journal.ErrNothing) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer h.Close()
	if h.Damage != nil {
		c.download.faults = append(c.download.faults, Fault{segmentsDir + c.name, "NB is damaged " + h.Damage.Error()})
	}
	c.Last, found = h.Latest(c.lineage, at)
	c.at = at
	if !until.Equal(at) || h.LineageAt(at) != c.lineage {
		c.at = c.Time // another cluster's NB has taken its place since
	}
	choice, _ := h.Choose(at) // if it has no record as old, nothing was found
	c.gap, c.candidates = choice.Gap, choice.Candidates
	return found, nil
}

// furthestOf returns nil if there is no candidate.
func furthestOf(ctx context.Context, candidates []*candidate) (best *candidate, err error) {
	seed := maphash.MakeSeed()
	for _, c := range candidates {
		if best == nil {
			best = c
			continue
		}
		order, err := c.compare(ctx, best, seed)
		if err != nil {
			return nil, err
		} else if order > 0 {
			best = c
		}
	}
	return best, nil
}

// compare orders two copies by their positions, or else by their contents. Dates decide only between two that those do not relate.
func (c *candidate) compare(ctx context.Context, other *candidate, seed maphash.Seed) (int, error) {
	if c.Cluster != "" && c.Cluster == other.Cluster {
		return cmp.Compare(c.Index, other.Index), nil
	}
	if err := errors.Join(c.findWrite(ctx), other.findWrite(ctx)); err != nil {
		return 0, err
	}
	areStamped := c.Cluster == "" && other.Cluster == "" && !c.Stamp.IsZero() && !other.Stamp.IsZero()
	switch {
	case c.succeeds(other):
		return 1, nil
	case other.succeeds(c):
		return -1, nil
	case areStamped && c.Stamp != other.Stamp:
		return c.Stamp.Compare(other.Stamp), nil
	}
	if c.at.Equal(history.EndOfTime) && other.at.Equal(history.EndOfTime) {
		order, err := c.compareContents(ctx, other, seed)
		if err != nil || order != 0 {
			return order, err
		}
	}
	return c.Written.Compare(other.Written), nil
}

// succeeds reports whether a node first shipped after another had gone, and has taken writes since.
// New controllers that were restored to an earlier time count their terms on from there, so stamps do not order the two.
func (c *candidate) succeeds(other *candidate) bool {
	began := c.notes[0].Time
	return began.After(other.to) && earlier(c.Written, c.to).Sub(other.to) > staleAfter
}

// findWrite looks further back for the last write, since a node that is cut off goes on compacting.
func (c *candidate) findWrite(ctx context.Context) error {
	openLogs := c.download.aside().openerOf(c.nodeJournals, ovn.NB)
	for _, g := range slices.Backward(c.generations[ovn.NB][1:]) {
		if !c.Written.IsZero() {
			return nil
		} else if g.Began.After(c.Time) {
			continue
		}
		before := g.Began.Add(-time.Millisecond)
		h, err := history.Open(ctx, openLogs, before, before)
		if errors.Is(err, journal.ErrNothing) {
			break
		} else if err != nil {
			return err
		}
		last, _ := h.Latest(c.lineage, c.at) // without the lineage it has no write
		h.Close()
		c.Written = last.Written
	}
	c.Written = cmp.Or(c.Written, c.from)
	return nil
}

// sinceLast returns a time from which a candidate's log has its last few files.
func (c *candidate) sinceLast(files int) time.Time {
	generations := c.generations[ovn.NB]
	return generations[max(len(generations)-files+1, 0)].Began.Add(-time.Millisecond)
}

// compareContents puts a copy ahead of one whose last state it has been in. It reads far back only if the last files do not tell.
func (c *candidate) compareContents(ctx context.Context, other *candidate, seed maphash.Seed) (int, error) {
	for _, files := range []int{2, 16} {
		if err := errors.Join(c.sumStates(ctx, seed, files), other.sumStates(ctx, seed, files)); err != nil {
			return 0, err
		}
		isAhead, isBehind := c.hasPassed(other), other.hasPassed(c)
		switch {
		case isAhead && isBehind:
			return 0, nil
		case isAhead:
			return 1, nil
		case isBehind:
			return -1, nil
		}
	}
	return 0, nil
}

func (c *candidate) hasPassed(other *candidate) bool {
	return len(other.states) > 0 && slices.Contains(c.states, other.states[len(other.states)-1])
}

// sumStates replays the last files. A follower's shares no offset or date with its master's, but it passes through the same rows.
func (c *candidate) sumStates(ctx context.Context, seed maphash.Seed, files int) error {
	if c.summed >= files {
		return nil
	}
	c.states, c.summed = nil, files
	logs, err := c.download.aside().openerOf(c.nodeJournals, ovn.NB)(ctx, c.sinceLast(files), history.EndOfTime)
	if err != nil {
		return err
	}
	defer logs.Close()
	var sum uint64
	toggle := func(table string, id ovsdb.UUID, row ovsdb.Row) {
		if ovn.IsTenantTable(table) {
			sum ^= maphash.String(seed, id.String()+string(row.JSON()))
		}
	}
	observe := func(_ *dbfile.Contents, db *ovsdb.Database, record ovsdb.Record) {
		for _, change := range record.Changes {
			if change.InA {
				toggle(change.Table, change.ID, change.A)
			}
			if change.InB {
				toggle(change.Table, change.ID, change.B)
			}
		}
		if record.First || len(record.Changes) == 0 && len(record.Tables) > 0 {
			sum = 0
			for table := range db.Schema.Tables {
				for id, row := range db.Rows(table) {
					toggle(table, id, row)
				}
			}
		}
		c.states = append(c.states, sum)
	}
	for _, file := range logs.Files {
		first := len(c.states)
		if _, err := dbfile.Replay(ctx, file, file.Size, ovsdb.Options{Keep: ovsdb.KeepAll, Track: true}, observe); err != nil {
			return err
		}
		// Writes that nothing recorded before a compaction show only in the next file's beginning.
		if first > 0 && first < len(c.states) && c.states[first] != c.states[first-1] {
			c.Written = later(c.Written, file.Began)
		}
	}
	return nil
}

// orderForSB moves another node to the front if its SB is further on than the first one's, which may be a follower's.
// It reads only those that have shipped since, because SB is large.
func (d *download) orderForSB(ctx context.Context, spans []span, at time.Time) ([]span, error) {
	var front history.Last
	for i, s := range spans {
		shipped := spans[0].end(ovn.SB)
		if !shipped.Before(at) || !s.end(ovn.SB).After(shipped) {
			continue
		}
		last, err := d.lastOfSB(ctx, s, at)
		if err == nil && front.Time.IsZero() {
			front, err = d.lastOfSB(ctx, spans[0], at)
		}
		if err != nil {
			return nil, err
		}
		isFurther := last.Written.After(front.Time)
		if last.Cluster != "" && last.Cluster == front.Cluster {
			isFurther = last.Index > front.Index
		}
		if isFurther {
			spans[0], spans[i], front = s, spans[0], last
		}
	}
	return spans, nil
}

// lastOfSB returns the zero Last if a node has no SB of that time.
func (d *download) lastOfSB(ctx context.Context, s span, at time.Time) (last history.Last, err error) {
	h, err := history.Open(ctx, d.aside().openerOf(s.nodeJournals, ovn.SB), at, at)
	if errors.Is(err, journal.ErrNothing) {
		return last, nil
	} else if err != nil {
		return last, err
	}
	defer h.Close()
	last, _ = h.Latest(h.LineageAt(at), at)
	return last, nil
}
