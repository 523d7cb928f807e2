package backup

import (
	"context"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

const (
	// A row of small segments is shipped again as one once it has coverCount of them,
	// or lastCoverCount at a file's end, or coverSize bytes.
	coverCount, lastCoverCount = 256, 4
	coverSize                  = journal.SegmentSize * 3 / 4
)

// smallTail returns how many small segments of whole records end a chain, and where those begin.
func smallTail(chain []segment) (count int, from int64) {
	from = endOf(chain).To
	for i, s := range slices.Backward(chain) {
		before := endOf(chain[:i])
		beginsInRecord := i > 0 && before.Time.IsZero()
		if s.To-s.From >= coverSize/2 || beginsInRecord {
			break
		}
		count, from = count+1, before.To
	}
	return count, from
}

// cover ships a generation's last small segments again in longer ones, if there are enough. The small ones are then of no use.
func (s *shipper) cover(ctx context.Context, p *shipment, enough int) error {
	count, from := smallTail(p.chain)
	end := endOf(p.chain)
	if count < enough && end.To-from < coverSize || end.To != p.end.To || end.To > p.reader.Size() {
		return nil
	}
	defer p.reader.Forget()
	segments := slices.Clone(p.chain)
	for from < end.To {
		longer, err := s.putNext(ctx, p, from, end.To, end.Time)
		if err != nil || len(longer) == 0 {
			return err
		}
		segments, from = append(segments, longer...), endOf(longer).To
	}
	p.chain = chainOf(segments)
	p.covered = append(p.covered, coveredBy(p.chain, segments)...)
	return nil
}

// tidy deletes what others have replaced, beside the shipping. A prune takes whatever it leaves, and reports why.
func (s *shipper) tidy(ctx context.Context, p *shipment) {
	covered, lengths := p.covered, p.outdatedLengths()
	p.covered = nil
	if s.horizon == 0 || len(covered)+len(lengths) == 0 {
		return
	}
	p.lengths = slices.DeleteFunc(p.lengths, func(object string) bool { return slices.Contains(lengths, object) })
	s.deletions.Go(func() { _ = s.removeInOrder(ctx, covered, lengths) })
}

// replacedIn names a generation's objects that others have replaced, once it has read those. It needs no key.
func (b Backup) replacedIn(ctx context.Context, g generation) (covered, lengths []string, err error) {
	lengths = g.outdatedLengths()
	if g.isDone && len(lengths) == 0 {
		return nil, nil, nil // those go last, so it has been tidied
	}
	segments, err := b.segments(ctx, g)
	if err != nil {
		return nil, nil, err
	}
	segments = slices.DeleteFunc(segments, func(s segment) bool { return s.objectSum == "" })
	if len(coveredBy(chainOf(segments), segments)) == 0 {
		return nil, lengths, nil
	}
	chain, _, err := soundChain(ctx, segments, b.checkObjectSum)
	return coveredBy(chain, segments), lengths, err
}
