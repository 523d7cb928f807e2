package backup

import (
	"context"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

// Pruning is the plan to delete what is too old.
type Pruning struct {
	// Generations counts those that go, and Kept those that stay.
	Generations, Kept int

	doomed, kept []generation
	// covered are the segments that longer ones have replaced, and others the notes, lengths and verifications that go.
	covered, others []string
}

// PlanPrune changes nothing, and needs no key. A cluster's age counts back from its own last write, so one that has
// stopped keeps all that it had, whatever else writes to the place. The time around a loss stays for good.
func (b Backup) PlanPrune(ctx context.Context, keep time.Duration) (p Pruning, err error) {
	shipped, err := b.catalog(ctx)
	if err != nil {
		return p, err
	}
	clouds, err := b.cloudsOf(ctx, shipped)
	if err != nil {
		return p, err
	}
	for _, s := range shipped {
		p.add(s, clouds, keep)
	}
	for _, g := range p.kept {
		covered, lengths, err := b.replacedIn(ctx, g)
		if err != nil {
			return p, err
		}
		p.covered, p.others = append(p.covered, covered...), append(p.others, lengths...)
	}
	verifications, err := b.names(ctx, verifiedDir)
	for _, name := range verifications[:max(len(verifications)-1, 0)] {
		p.others = append(p.others, verifiedDir+name)
	}
	p.Generations, p.Kept = len(p.doomed), len(p.kept)
	return p, err
}

func (p *Pruning) add(s *nodeJournals, clouds []Cloud, keep time.Duration) {
	spans, before := s.spans(), len(p.kept)
	// isKept asks each cluster that the node had at that time.
	isKept := func(from, to time.Time) bool {
		return len(spans) == 0 || slices.ContainsFunc(spans, func(span span) bool {
			c := clouds[slices.IndexFunc(clouds, func(c Cloud) bool { return c.ID == span.lineage })]
			// A note of another lineage follows the change by some seconds.
			cutoff := earlier(c.To, time.Now()).Add(-keep)
			if span.isOver {
				cutoff = cutoff.Add(-staleAfter)
			}
			return (!span.isOver || from.Before(span.to)) && !to.Before(cutoff) || journal.HoldsLoss(from, to, timesOf(c.Losses))
		})
	}
	for _, generations := range s.generations {
		for i, g := range generations {
			// It is needed until one that can be restored takes over.
			ended := later(s.end(ovn.NB), s.end(ovn.SB), g.Began)
			if next := slices.IndexFunc(generations[i+1:], func(g generation) bool { return g.end.To > 0 }); next >= 0 {
				ended = generations[i+1+next].Began
			}
			if isKept(g.Began, ended) {
				p.kept = append(p.kept, g)
			} else {
				p.doomed = append(p.doomed, g)
			}
		}
	}
	for _, span := range spans {
		for i, name := range span.notes {
			isSuperseded := i > 0 && i+1 < len(span.notes) && !name.IsLoss && !isKept(name.Time, span.notes[i+1].Time)
			if isSuperseded || len(p.kept) == before {
				p.others = append(p.others, s.noteObject(name))
			}
		}
	}
}

// Prune deletes a generation's header last, so that the next run finishes one that was cut short.
func (b Backup) Prune(ctx context.Context, p Pruning) error {
	for _, g := range p.doomed {
		segments, err := b.segments(ctx, g)
		if err != nil {
			return err
		}
		objects := slices.Clone(g.lengths)
		for _, s := range segments {
			objects = append(objects, s.object)
		}
		if err := b.removeInOrder(ctx, objects, []string{g.headerObject()}); err != nil {
			return err
		}
	}
	return b.removeInOrder(ctx, p.covered, p.others)
}
