package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/journal"
)

const (
	// shipInterval leaves most of five seconds for the transfer.
	shipInterval = 2 * time.Second
	// auditInterval is how often the place is asked what it has, so that an object which has gone is shipped again.
	auditInterval = time.Hour
)

// shipper ships one database's journal. It keeps no state of its own on disk: the place says what it has.
type shipper struct {
	Backup
	// The journal goes under the name of its pair's NB, so that the two are found together.
	journal, nb journal.Journal
	node        guard.Node
	// horizon is the age of the oldest generation that is shipped, or 0.
	horizon time.Duration

	source  *source
	audited time.Time
	// pending has the generations that the place does not have whole, the oldest first. The last is the journal's last.
	pending []*shipment
	// known has the names of the generations and notes that are in the place, or pending.
	known map[string]bool
	// lastWrite is when it last shipped a record.
	lastWrite time.Time
}

type shipment struct {
	generation
	local     journal.Generation
	reader    *journal.Reader
	hasHeader bool
}

func (s *shipper) close() {
	for _, p := range s.pending {
		if p.reader != nil {
			p.reader.Close()
		}
	}
	s.pending = nil
}

// round ships what is new, and then older generations for some time. It reports whether any of those are left.
func (s *shipper) round(ctx context.Context, backlogTime time.Duration) (hasBacklog bool, err error) {
	if time.Since(s.audited) > auditInterval {
		if err := s.audit(ctx); err != nil {
			return false, err
		}
	}
	if !s.isLive() {
		s.addGenerations(s.journal.Generations(), nil)
	}
	// The rest of the file before is a few records, whereas a new file is the whole database.
	for i, p := range s.pending {
		if p.reader != nil || i == len(s.pending)-1 {
			if err := s.ship(ctx, p, time.Time{}); err != nil && (i == len(s.pending)-1 || !errors.As(err, new(journal.ReadError))) {
				return false, err
			}
		}
	}
	if err := s.shipNotes(ctx); err != nil {
		return false, err
	}
	for deadline := time.Now().Add(backlogTime); len(s.pending) > 1 && time.Now().Before(deadline); {
		if err := s.finish(ctx, len(s.pending)-2, deadline); err != nil {
			return true, err
		}
	}
	return len(s.pending) > 1, nil
}

// isLive reports whether the server still writes to the file that is being shipped.
func (s *shipper) isLive() bool {
	last := s.pending[len(s.pending)-1]
	return last.reader != nil && last.reader.IsLive(s.journal.Path())
}

var errNoJournal = errors.New("the journal has nothing yet")

func (s *shipper) audit(ctx context.Context) error {
	local, chained := s.journal.Generations(), s.nb.Generations()
	if len(local) == 0 || len(chained) == 0 {
		return errNoJournal
	}
	s.source = &source{name: sourceName(s.node, chained[len(chained)-1].Chain)}
	dir := s.source.name + "/" + s.journal.DB.Short() + "/"
	names, err := s.names(ctx, generationsDir+dir)
	if err != nil && !errors.Is(err, place.ErrNoRoot) {
		return err
	}
	notes, err := s.names(ctx, notesDir+s.source.name+"/")
	if err != nil && !errors.Is(err, place.ErrNoRoot) {
		return err
	}
	s.close()
	s.known = map[string]bool{}
	for _, note := range notes {
		s.known[note] = true
	}
	s.addGenerations(local, generationsIn(dir, names))
	for _, p := range s.pending {
		if p.hasHeader {
			segments, err := s.segments(ctx, p.generation)
			if p.end = journal.End(journal.Chain(segments)); err != nil {
				return err
			}
		}
	}
	s.audited = time.Now()
	return nil
}

// sourceName replaces what a place does not take in a name.
func sourceName(node guard.Node, chain string) string {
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

func (s *shipper) addGenerations(local []journal.Generation, shipped []generation) {
	for i, g := range local {
		if s.known[g.Name] {
			continue
		}
		s.known[g.Name] = true
		there := slices.IndexFunc(shipped, func(other generation) bool { return other.Name == g.Name })
		hasEnded, isShipped := i < len(local)-1, there >= 0 && shipped[there].isDone
		if hasEnded && (isShipped || s.wouldBePruned(local[i+1].Began)) {
			continue
		}
		path := s.source.name + "/" + s.journal.DB.Short() + "/" + g.Name
		s.pending = append(s.pending, &shipment{generation: generation{Header: g.Header, path: path}, local: g, hasHeader: there >= 0})
	}
}

// ship sends what a generation has gained, until a deadline unless that is zero.
func (s *shipper) ship(ctx context.Context, p *shipment, deadline time.Time) error {
	// Without the file, only a new look finds the segments that the recorder has added.
	if p.reader == nil || !p.reader.HasFile() {
		p.reader = s.journal.Open(p.local)
	}
	defer p.reader.Forget()
	if !p.hasHeader {
		if err := putValue(ctx, s.Backup, p.headerObject(), p.Header); err != nil {
			return err
		}
		p.hasHeader = true
	}
	for size := p.reader.Size(); p.end.To < size && (deadline.IsZero() || time.Now().Before(deadline)); {
		from := p.end.To
		_, err := journal.Cut(p.reader, from, size, func(segment journal.Segment, plain []byte) error {
			if !segment.Time.IsZero() {
				segment.Time = p.reader.SeenAt(segment.To, segment.Time)
			}
			err := s.put(ctx, p.segmentObject(segment), plain)
			if err == nil && !segment.Time.IsZero() {
				p.end, s.lastWrite = segment, time.Now().UTC()
			}
			return err
		})
		if err != nil || p.end.To == from {
			return err
		}
	}
	return nil
}

// finish ships a generation that has ended, and says so in the place. One that cannot be read on ends there.
func (s *shipper) finish(ctx context.Context, i int, deadline time.Time) error {
	p := s.pending[i]
	err := s.ship(ctx, p, deadline)
	isLeft := err == nil && p.end.To < p.reader.Size() && !time.Now().Before(deadline)
	p.reader.Close()
	if p.reader = nil; isLeft || err != nil && !errors.As(err, new(journal.ReadError)) {
		return err
	}
	if err := putValue(ctx, s.Backup, p.doneObject(), p.Header); err != nil {
		return err
	}
	s.pending = slices.Delete(s.pending, i, i+1)
	return nil
}

func (s *shipper) shipNotes(ctx context.Context) error {
	for _, name := range slices.Backward(s.journal.Notes()) {
		if s.known[name.String()] {
			continue
		}
		if note, err := s.journal.ReadNote(name); err == nil {
			if err := putValue(ctx, s.Backup, s.source.noteObject(name), note); err != nil {
				return err
			}
		}
		s.known[name.String()] = true
	}
	return nil
}
