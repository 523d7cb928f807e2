package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

const (
	// auditInterval is how often the objects of the present file are read back, and
	// pastAuditInterval how often those of the journal's other files are listed.
	auditInterval, pastAuditInterval = time.Hour, 24 * time.Hour
	// auditPause is the least time between two audits that a fault of the file brings about.
	auditPause = 10 * time.Second
	// rereadInterval is how soon an audit follows one that could not read an object.
	rereadInterval = time.Minute
)

var (
	errNoJournal = errors.New("the journal has nothing yet")
	errUnread    = errors.New("new writes are shipped, but an earlier object cannot be read back")
)

// audit compares the place with the journal, and leaves pending whatever is missing, damaged, or not as it would be shipped now.
func (s *shipper) audit(ctx context.Context) error {
	s.audited = time.Time{}
	s.unread.Store(nil)
	local, chained := s.journal.Generations(), s.nb.Generations()
	if len(local) == 0 || len(chained) == 0 {
		return errNoJournal
	}
	if err := s.mark.check(ctx); err != nil {
		return err
	}
	s.shipped = &nodeJournals{name: journalsName(s.node, chained[len(chained)-1].Chain)}
	names, err := s.names(ctx, generationsDir+s.dir())
	if err != nil {
		return err
	}
	notes, err := s.names(ctx, notesDir+s.shipped.name+"/")
	if err != nil {
		return err
	}
	s.close()
	s.known = map[string]bool{}
	for _, note := range notes {
		s.known[note] = true
	}
	shipped := map[string]generation{}
	for _, g := range generationsIn(s.dir(), names) {
		shipped[g.localName()] = g
	}
	withPast := time.Since(s.pastAudited) > pastAuditInterval
	for i, g := range local {
		s.known[g.Name] = true
		var ended time.Time
		if i+1 < len(local) {
			ended = local[i+1].Began
		}
		there := shipped[g.Name]
		if !ended.IsZero() && (s.wouldBePruned(ended) || there.isDone && !withPast) {
			continue
		}
		p, err := s.resume(ctx, g, there, ended)
		if err != nil {
			return err
		}
		if ended.IsZero() || !p.isDone {
			s.pending = append(s.pending, p)
		}
	}
	s.audited = time.Now()
	if withPast {
		s.pastAudited = s.audited
	}
	return nil
}

// resume finds where to go on with a generation. There is what the place last had of it, and ended is zero for the journal's last.
func (s *shipper) resume(ctx context.Context, local journal.Generation, there generation, ended time.Time) (*shipment, error) {
	file := s.journal.Open(local)
	defer file.Close()
	p := s.newShipment(local)
	if there.Name != "" {
		p.generation, p.hasHeader = there, true
	}
	for {
		goesOn, err := s.examine(ctx, p, file, ended.IsZero())
		if err != nil || goesOn {
			return p, err
		}
		p = s.anew(p, ended)
	}
}

// examine sets a shipment's end to that of its sound objects, and reports whether the file can be added to those.
func (s *shipper) examine(ctx context.Context, p *shipment, file *journal.Reader, isLast bool) (goesOn bool, err error) {
	listed, err := s.segments(ctx, p.generation)
	if err != nil {
		return false, err
	}
	check := func(ctx context.Context, listed segment) error { return s.onlyFault(s.checkObjectSum(ctx, listed)) }
	if p.isDone {
		check = checkSize
	}
	p.chain, _, err = soundChain(ctx, listed, check)
	if err != nil {
		return false, err
	}
	p.end = endOf(p.chain)
	reached := furthest(append(listed, segment{Segment: p.reached}))
	if p.isDone && !isLast && p.end.To >= min(reached.To, file.Size()) {
		return true, nil
	}
	isAhead := reached.To > file.Size()
	if isLast && file.HasFile() && (isAhead || p.isDone) {
		return false, nil // the file has lost a tail that was shipped
	}
	p.isDone = false
	isSame, err := p.isOf(file, listed)
	switch {
	case err != nil && isLast:
		return false, err
	case err != nil || !isSame && isAhead:
		p.end = reached  // the journal has nothing better than the place
		return true, nil //nolint:nilerr // a file that has ended and cannot be read stays as it was shipped
	case !isSame || !isLast || !p.hasHeader:
		return isSame, nil
	}
	_, err = getValue[journal.Header](ctx, s.Backup, p.headerObject())
	return s.onlyFault(err) == nil, nil
}

// onlyFault only notes a failure to read an object back, since that must not keep new writes from being shipped.
func (s *shipper) onlyFault(err error) error {
	if err == nil || errors.As(err, new(*Fault)) {
		return err
	}
	if !errors.Is(err, fs.ErrPermission) {
		s.unread.Store(new(fmt.Errorf("%w: %w", errUnread, err)))
	}
	return nil
}

// isOf reports whether some segments have a file's bytes as far as that goes, for the present recipients.
func (p *shipment) isOf(file *journal.Reader, segments []segment) (bool, error) {
	segments = slices.SortedFunc(slices.Values(segments), func(a, b segment) int { return cmp.Compare(a.To, b.To) })
	size := file.Size()
	for _, s := range segments {
		if s.To > size {
			break
		}
		sum, err := p.sums.upTo(file, s.To)
		if err != nil || sum != s.fileSum {
			return false, err
		}
	}
	return true, nil
}

// anew returns the shipment of the same file under the next name. That takes over where the sound objects of the old one end.
func (s *shipper) anew(old *shipment, ended time.Time) *shipment {
	p, header := s.newShipment(old.local), old.Header
	header.Name, p.replaces = old.nextName(), old.replaces
	if old.hasHeader {
		header = old.local.Header
		header.Name, header.Follows, header.FollowsSize = old.nextName(), old.Name, 0
		header.Began = later(old.Began, old.end.Time.Add(time.Millisecond))
		if !ended.IsZero() {
			header.Began = earlier(header.Began, ended)
		}
		p.replaces = &old.generation
	}
	p.generation = newGeneration(s.dir(), header)
	return p
}
