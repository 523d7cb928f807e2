package backup

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

const (
	// shipInterval leaves most of five seconds for the transfer.
	shipInterval = 2 * time.Second
	// followerInterval is that of a node whose writes another has taken, and has shipped.
	followerInterval = 20 * time.Second
	// lengthInterval is how often the place is told how long the present file is, so that the loss of its last segments shows.
	lengthInterval = 10 * time.Minute
)

// shipper ships one database's journal. It keeps no state of its own on disk: the place says what it has.
type shipper struct {
	Backup
	// The journal goes under the name of its pair's NB, so that the two are found together.
	journal, nb journal.Journal
	node        guard.Node
	mark        *mark
	// horizon is the age of the oldest generation that is shipped, or 0. Without one the shipper deletes nothing.
	horizon time.Duration

	shipped              *nodeJournals
	audited, pastAudited time.Time
	// unread is why the last audit could not read an object, if it could not.
	unread atomic.Pointer[error]
	// pending has the generations that the place does not have whole, the oldest first. The last is the journal's last.
	pending []*shipment
	// known has the names of the generations and notes that are in the place, or pending.
	known map[string]bool
	// lastWrite is when it last shipped a record, and lengthTold when it last told the length.
	lastWrite, lengthTold time.Time
	deletions             sync.WaitGroup
}

type shipment struct {
	generation
	local     journal.Generation
	reader    *journal.Reader
	sums      fileSums
	hasHeader bool
	// chain has its sound segments in the place, and covered names those that longer ones have just replaced.
	chain   []segment
	covered []string
	// replaces is the same file under its last name, until that is marked as done.
	replaces *generation
}

func (s *shipper) dir() string { return s.shipped.name + "/" + s.journal.DB.Short() + "/" }

func (s *shipper) newShipment(g journal.Generation) *shipment {
	return &shipment{generation: newGeneration(s.dir(), g.Header), local: g, sums: fileSums{recipients: s.Recipients}}
}

func (s *shipper) close() {
	for _, p := range s.pending {
		if p.reader != nil {
			p.reader.Close()
		}
	}
	s.pending = nil
}

func (s *shipper) last() *shipment { return s.pending[len(s.pending)-1] }

// round ships what is new, and then older generations for some time. It reports whether any of those are left.
func (s *shipper) round(ctx context.Context, backlogTime time.Duration) (hasBacklog bool, err error) {
	if err := s.prepare(ctx); err != nil {
		return false, err
	}
	// The rest of the file before is a few records, whereas a new file is the whole database.
	for _, p := range s.pending[:len(s.pending)-1] {
		if p.reader == nil {
			continue
		}
		if err := s.ship(ctx, p, time.Time{}); err != nil && !isUnreadable(err) {
			return false, err
		}
	}
	err = s.ship(ctx, s.last(), time.Time{})
	if isUnreadable(err) && time.Since(s.audited) > auditPause {
		s.audited = time.Time{} // it may have other bytes than were shipped
	}
	if err != nil {
		return false, err
	}
	if err := s.shipNotes(ctx); err != nil {
		return false, err
	}
	if err := s.cover(ctx, s.last(), coverCount); err != nil {
		return false, err
	}
	if time.Since(s.lengthTold) > lengthInterval {
		if err := s.tellLength(ctx, s.last(), hasWord); err != nil {
			return false, err
		}
		s.lengthTold = time.Now()
	}
	s.tidy(ctx, s.last())
	for deadline := time.Now().Add(backlogTime); len(s.pending) > 1 && time.Now().Before(deadline); {
		if err := s.finish(ctx, len(s.pending)-2, deadline); err != nil {
			return true, err
		}
	}
	if unread := s.unread.Load(); unread != nil && len(s.pending) == 1 {
		return false, *unread
	}
	return len(s.pending) > 1, nil
}

// prepare makes sure of the place, and brings the pending generations up to date.
func (s *shipper) prepare(ctx context.Context) error {
	isDue := time.Since(s.audited) > auditInterval || s.unread.Load() != nil && time.Since(s.audited) > rereadInterval
	if isDue || s.isLive() && s.last().reader.Size() < s.last().end.To {
		return s.audit(ctx)
	}
	if s.IsMountable {
		if err := s.mark.check(ctx); err != nil {
			s.audited = time.Time{} // the last objects may have gone astray
			return err
		}
	}
	if !s.isLive() {
		s.addGenerations()
	}
	return nil
}

// isLive reports whether the server still writes to the file that is being shipped.
func (s *shipper) isLive() bool {
	return s.last().reader != nil && s.last().reader.IsLive(s.journal.Path())
}

// journalsName replaces what a place does not take in a name.
func journalsName(node guard.Node, chain string) string {
	name := strings.Map(func(r rune) rune {
		if r == '@' || r == '/' || place.CheckName("a"+string(r)) != nil {
			return '-'
		}
		return r
	}, strings.TrimLeft(string(node), "."))
	return fmt.Sprintf("%.200s@%s", name, chain)
}

// wouldBePruned reports whether a generation that ended at some time is too old to ship.
func (s *shipper) wouldBePruned(ended time.Time) bool {
	return s.horizon > 0 && time.Since(ended) > s.horizon
}

// addGenerations takes up those that have begun since the audit.
func (s *shipper) addGenerations() {
	for _, g := range s.journal.Generations() {
		if !s.known[g.Name] {
			s.known[g.Name] = true
			s.pending = append(s.pending, s.newShipment(g))
		}
	}
}

// ship sends what a generation has gained, until a deadline unless that is zero.
func (s *shipper) ship(ctx context.Context, p *shipment, deadline time.Time) error {
	// Without the file, only a new look finds the segments that the recorder has added.
	if p.reader == nil || !p.reader.HasFile() {
		p.reader = s.journal.Open(p.local)
	}
	defer p.reader.Forget()
	// A file that is shipped anew must not pass for the latest before it has caught up.
	if p.replaces == nil {
		if err := s.announce(ctx, p); err != nil {
			return err
		}
	}
	for size := p.reader.Size(); p.end.To < size; {
		if !deadline.IsZero() && time.Now().After(deadline) {
			return nil
		}
		segments, err := s.putNext(ctx, p, p.end.To, size, time.Now())
		if err != nil {
			return err
		} else if len(segments) == 0 {
			break
		}
		p.chain = append(p.chain, segments...)
		p.end, s.lastWrite = endOf(p.chain), time.Now().UTC()
	}
	return s.announce(ctx, p)
}

// putNext ships some whole records, if there are any. They count as seen at a time, unless the journal had them before.
func (s *shipper) putNext(ctx context.Context, p *shipment, from, size int64, seen time.Time) (segments []segment, err error) {
	_, err = journal.Cut(p.reader, from, size, func(span journal.Segment, plain []byte) error {
		if !span.Time.IsZero() {
			span.Time = earlier(p.reader.SeenAt(span.To, seen), seen)
		}
		sum, err := p.sums.upTo(p.reader, span.To)
		if err != nil {
			return err
		}
		stored, err := s.putSegment(ctx, p.generation, span, sum, plain)
		segments = append(segments, stored)
		return err
	})
	return segments, err
}

// announce puts a generation's header in the place, and ends the one that it replaces.
func (s *shipper) announce(ctx context.Context, p *shipment) error {
	if !p.hasHeader {
		if err := putValue(ctx, s.Backup, p.headerObject(), p.Header); err != nil {
			return err
		}
		p.hasHeader = true
	}
	if old := p.replaces; old != nil {
		if err := putValue(ctx, s.Backup, old.lengthObject(doneWord, old.end), old.Header); err != nil {
			return err
		}
		p.replaces = nil
	}
	return nil
}

// tellLength notes in the place how far a generation goes.
func (s *shipper) tellLength(ctx context.Context, p *shipment, word string) error {
	if !p.hasHeader || word == hasWord && p.end.To <= p.reached.To {
		return nil
	}
	object := p.lengthObject(word, p.end)
	if err := putValue(ctx, s.Backup, object, p.Header); err != nil {
		return err
	}
	p.lengths, p.isDone = append(p.lengths, object), word == doneWord
	if p.end.To > p.reached.To {
		p.reached = p.end
	}
	return nil
}

// finish ships a generation that has ended, and says so in the place. One that cannot be read on ends there.
func (s *shipper) finish(ctx context.Context, i int, deadline time.Time) error {
	p := s.pending[i]
	err := s.ship(ctx, p, deadline)
	isLeft := err == nil && p.end.To < p.reader.Size() && !time.Now().Before(deadline)
	if err == nil && !isLeft {
		err = s.cover(ctx, p, lastCoverCount)
	}
	p.reader.Close()
	p.reader = nil
	if isLeft || err != nil && !isUnreadable(err) {
		return err
	}
	if err := s.tellLength(ctx, p, doneWord); err != nil {
		return err
	}
	s.tidy(ctx, p)
	s.pending = slices.Delete(s.pending, i, i+1)
	return nil
}

func (s *shipper) shipNotes(ctx context.Context) error {
	for _, name := range slices.Backward(s.journal.Notes()) {
		if s.known[name.String()] {
			continue
		}
		if note, err := s.journal.ReadNote(name); err == nil {
			if err := putValue(ctx, s.Backup, s.shipped.noteObject(name), note); err != nil {
				return err
			}
		}
		s.known[name.String()] = true
	}
	return nil
}
