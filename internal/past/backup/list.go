package backup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

// Cloud is what a place has of one lineage of NB.
type Cloud struct {
	ID guard.Lineage `json:"id"`
	DB string        `json:"db"`
	// From and To are the first and the last time of any node.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Counts are those of the last note, which was taken at CountedAt.
	Counts    guard.Counts   `json:"counts"`
	CountedAt time.Time      `json:"counted_at"`
	Nodes     []Node         `json:"nodes"`
	Losses    []history.Loss `json:"losses"`
	// Gaps are the times that no node has.
	Gaps []history.Gap `json:"gaps"`

	spans []span
}

// Node is what one node has shipped of a cluster's NB.
type Node struct {
	Node string        `json:"node"`
	From time.Time     `json:"from"`
	To   time.Time     `json:"to"`
	Gaps []history.Gap `json:"gaps"`
}

// HasHadData is false of a cluster that was created and never used.
func (c Cloud) HasHadData() bool { return c.Counts.Size() > 0 || len(c.Losses) > 0 }

// List returns the clusters, the one that shipped last at the end. It reads no segment, and needs no key.
func (b Backup) List(ctx context.Context) ([]Cloud, error) {
	shipped, err := b.catalog(ctx)
	if err != nil {
		return nil, err
	}
	return b.cloudsOf(ctx, shipped)
}

func (b Backup) cloudsOf(ctx context.Context, shipped []*nodeJournals) (clouds []Cloud, err error) {
	for _, s := range shipped {
		for _, span := range s.spans() {
			i := slices.IndexFunc(clouds, func(c Cloud) bool { return c.ID == span.lineage })
			if i < 0 {
				i, clouds = len(clouds), append(clouds, Cloud{ID: span.lineage, DB: s.nb.Short(), From: span.from})
			}
			if err := b.addSpan(ctx, &clouds[i], span); err != nil {
				return nil, err
			}
		}
	}
	for i := range clouds {
		clouds[i].Gaps = sharedGaps(clouds[i].Nodes)
	}
	slices.SortFunc(clouds, func(a, b Cloud) int { return a.To.Compare(b.To) })
	return clouds, nil
}

func (b Backup) addSpan(ctx context.Context, c *Cloud, s span) error {
	c.spans, c.Nodes = append(c.spans, s), append(c.Nodes, Node{Node: s.node(), From: s.from, To: s.to, Gaps: s.gaps()})
	c.From, c.To = earlier(c.From, s.from), later(c.To, s.to)
	isCounted := false
	for _, name := range slices.Backward(s.notes) {
		if isCounted && !name.IsLoss {
			continue
		}
		note, err := getValue[journal.Note](ctx, b, s.noteObject(name))
		if errors.As(err, new(*Fault)) {
			continue // the one before it serves, and a check of every object names it
		} else if err != nil {
			return err
		}
		isCounted = true
		if name.Time.After(c.CountedAt) {
			c.Counts, c.CountedAt = note.Counts, name.Time
		}
		if loss := note.Loss; loss != nil && !c.hasLoss(*loss) {
			c.Losses = append(c.Losses, *loss)
		}
	}
	slices.SortFunc(c.Losses, func(a, b history.Loss) int { return a.Time.Compare(b.Time) })
	return nil
}

// hasLoss allows for each node's telling of a loss by its own clock, and again as it goes on.
func (c Cloud) hasLoss(loss history.Loss) bool {
	return slices.ContainsFunc(c.Losses, func(l history.Loss) bool { return l.Time.Sub(loss.Time).Abs() < time.Minute })
}

func sharedGaps(nodes []Node) (gaps []history.Gap) {
	var covered []history.Gap
	for _, node := range nodes {
		from := node.From
		for _, gap := range node.Gaps {
			covered, from = append(covered, history.Gap{From: from, To: gap.From}), gap.To
		}
		covered = append(covered, history.Gap{From: from, To: node.To})
	}
	slices.SortFunc(covered, func(a, b history.Gap) int { return a.From.Compare(b.From) })
	end := covered[0].To
	for _, next := range covered {
		if next.From.After(end) {
			gaps = append(gaps, history.Gap{From: end, To: next.From})
		}
		end = later(end, next.To)
	}
	return gaps
}

// overlap returns the longest time for which a node of each cluster has shipped.
func (c Cloud) overlap(other Cloud) (longest time.Duration) {
	for _, a := range c.spans {
		for _, b := range other.spans {
			longest = max(longest, a.share(b.from, b.to))
		}
	}
	return longest
}
