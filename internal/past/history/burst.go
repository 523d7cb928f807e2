package history

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

const (
	// collapseWindow is how fast most rows of a table must go for that to count as a loss.
	collapseWindow = time.Hour
	// burstGap is the longest pause between two deletions of one burst, and
	// lossGap that between two collapses. Neutron's sync tool reads its whole database between its steps.
	burstGap = 2 * time.Minute
	lossGap  = 15 * time.Minute
	// creationWeight keeps a burst from reaching back into everyday traffic: it
	// passes a row that was created only to gain more deleted ones than this.
	creationWeight = 3
)

// peaks holds the sizes that a table fell from within the window, the largest and oldest first.
type peaks []peak

// peak is the size of a table before a step.
type peak struct{ rows, step int }

// burst is a run of steps, from first to last.
type burst struct {
	kind        LossKind
	first, last int
	// replaces says that the global row went too, as it does in a resync and by no client's deletions.
	replaces bool
}

func (h *History) findBursts() (bursts []burst) {
	for i := 1; i < len(h.steps); i++ {
		now, before := h.steps[i], h.steps[i-1]
		emptied := now.Counts.Size() == 0 && before.Counts.Size() > 0
		if now.lineage != before.lineage && before.lineage != "" && before.Counts.Size() > 0 {
			clear(h.peaks)
			bursts = append(bursts, burst{Replacement, i, i, true})
			if emptied {
				bursts[len(bursts)-1].kind = Wipe
			}
			continue
		}
		last := burst{replaces: true}
		if len(bursts) > 0 {
			last = bursts[len(bursts)-1]
		}
		next := burst{kind: Collapse, last: i}
		from, collapsed := h.collapseAt(i)
		if emptied && (last.replaces || !before.Counts.HasCollapsedFrom(h.steps[last.first-1].Counts)) {
			next.kind = Wipe
		}
		if collapsed || emptied {
			next.first = h.burstStart(i, from, last.last+1)
		}
		switch {
		case next.first > 0 && h.continues(last, next.first):
			next.first = last.first
			if last.kind == Wipe {
				next.kind = Wipe
			}
			bursts[len(bursts)-1] = next
		case next.first > 0:
			bursts = append(bursts, next)
		case last.last == i-1 && now.gain() > 0 && !last.replaces && now.elapsed-before.elapsed <= burstGap:
			bursts[len(bursts)-1].last = i
		}
	}
	return bursts
}

func (h *History) findLosses() {
	elapsed := h.dates.elapsed()
	for i, s := range h.steps {
		h.steps[i].elapsed = elapsed[s.record]
	}
	bursts := h.findBursts()
	for i, b := range bursts {
		first, limit := h.steps[b.first], len(h.steps)
		if i+1 < len(bursts) {
			limit = bursts[i+1].first
		}
		last, start := h.steps[h.burstEnd(b.last, limit)], h.records[first.record]
		h.Losses = append(h.Losses, Loss{
			Kind: b.kind, Time: first.Time, Whole: h.dates[first.record-1], End: last.Time,
			Offset: start.offset, IsNewFile: first.isNewFile,
			record: first.record, lastRecord: last.record,
			Before: h.steps[b.first-1].Counts, After: h.steps[b.last].Counts,
			Tables: slices.DeleteFunc(net(h.steps[b.first:b.last+1]), func(c Change) bool { return c.After > c.Before }),
		})
	}
}

// collapseAt reports whether a step leaves some table without most of the rows
// that it had within the window. From is the last step before which it had them.
func (h *History) collapseAt(i int) (from int, collapsed bool) {
	from = i
	for _, change := range h.steps[i].changes {
		if change.After > change.Before {
			continue
		}
		p := cmp.Or(h.peaks[change.Table], new(peaks))
		h.peaks[change.Table] = p
		for len(*p) > 0 && (*p)[len(*p)-1].rows <= change.Before {
			*p = (*p)[:len(*p)-1]
		}
		for *p = append(*p, peak{change.Before, i}); h.steps[i].elapsed-h.steps[(*p)[0].step].elapsed > collapseWindow; {
			*p = (*p)[1:]
		}
		// The peaks fall, so those that the table has collapsed from come first.
		n := sort.Search(len(*p), func(n int) bool { return !guard.LosesMost((*p)[n].rows-change.After, (*p)[n].rows) })
		if n > 0 {
			from, collapsed, *p = min(from, (*p)[n-1].step), true, nil
		}
	}
	return from, collapsed
}

// burstStart walks back from a collapse to the first deletion of its burst: at
// least as far as from, and no further than limit.
func (h *History) burstStart(collapse, from, limit int) int {
	start, best, gain := max(from, limit), 0, 0
	lastDeletion := h.steps[start].elapsed
	for i := start - 1; i >= limit; i-- {
		s := h.steps[i]
		if lastDeletion-s.elapsed > burstGap || h.steps[collapse].elapsed-s.elapsed > 2*collapseWindow {
			break
		}
		gain += s.gain()
		if s.gain() > 0 {
			lastDeletion = s.elapsed
		}
		if gain > best {
			start, best = i, gain
		}
	}
	return start
}

// burstEnd walks on from a deletion as burstStart walks back, and returns the burst's last.
func (h *History) burstEnd(from, limit int) int {
	end, lastDeletion := from, h.steps[from].elapsed
	for i, best, gain := from+1, 0, 0; i < limit && h.steps[i].elapsed-lastDeletion <= burstGap; i++ {
		s := h.steps[i]
		gain += s.gain()
		if s.gain() > 0 {
			lastDeletion = s.elapsed
		}
		if gain > best {
			end, best = i, gain
		}
	}
	return end
}

// gain weighs what going back past a step wins against what that undoes.
func (s step) gain() (gain int) {
	for _, change := range s.changes {
		if deleted := change.Before - change.After; deleted > 0 {
			gain += deleted
		} else {
			gain += creationWeight * deleted
		}
	}
	return gain
}

// continues reports whether deletions from a step on belong to an earlier burst,
// because they come soon after it and nobody has made up for that one.
func (h *History) continues(b burst, next int) bool {
	if b.replaces || h.steps[next].elapsed-h.steps[b.last].elapsed > lossGap {
		return false
	}
	return next == b.last+1 || slices.ContainsFunc(net(h.steps[b.first:next]), Change.isCollapse)
}
