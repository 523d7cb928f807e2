package snapshot

import "slices"

// collapsesKept bounds the snapshots that are kept beyond the limits because
// the next one had lost most of the data, and again those of the moment before a loss.
const collapsesKept = 3

// Retention bounds a store. It yields to the snapshots that must never go: the
// newest, the newest good one, those taken before a collapse, and those that hold lost writes.
type Retention struct {
	Count int
	Bytes int64
}

func (r Reason) isRoutine() bool { return r == Periodic || r == AtStop }

// surplus picks the snapshots to delete from a list that is newest first.
func (r Retention) surplus(snapshots []Snapshot) (surplus []Snapshot) {
	pinned := pinned(snapshots)
	kept := slices.Clone(snapshots)
	slices.Reverse(kept)
	for len(kept) > r.Count || totalBytes(kept) > r.Bytes {
		// Routine snapshots must not flush out the only copy of overwritten data, nor the other way round.
		routine := 2*len(slices.DeleteFunc(slices.Clone(kept), func(s Snapshot) bool { return !s.Reason.isRoutine() })) >= len(kept)
		i := slices.IndexFunc(kept, func(s Snapshot) bool { return !pinned[s.ID] && s.Reason.isRoutine() == routine })
		if i < 0 {
			i = slices.IndexFunc(kept, func(s Snapshot) bool { return !pinned[s.ID] })
		}
		if i < 0 {
			break
		}
		surplus = append(surplus, kept[i])
		kept = slices.Delete(kept, i, i+1)
	}
	return surplus
}

func pinned(snapshots []Snapshot) map[string]bool {
	ids := map[string]bool{}
	if len(snapshots) > 0 {
		ids[snapshots[0].ID] = true
	}
	for _, s := range snapshots {
		if s.Lost != nil && !s.Lost.Dismissed {
			ids[s.ID] = true
		}
	}
	good := slices.DeleteFunc(slices.Clone(snapshots), func(s Snapshot) bool { return s.Fault() != nil })
	losses := slices.DeleteFunc(slices.Clone(snapshots), func(s Snapshot) bool { return s.Reason != BeforeLoss })
	for _, s := range losses[:min(len(losses), collapsesKept)] {
		ids[s.ID] = true
	}
	collapses := 0
	for i, s := range good {
		if i == 0 {
			ids[s.ID] = true
			continue
		}
		next := good[i-1].Copy
		replaced := s.Copy.HoldsData() && (next.Lineages.NB != s.Copy.Lineages.NB || next.Counts.NBIsEmpty() && !s.Copy.Counts.NBIsEmpty())
		if (replaced || next.Counts.HasCollapsedFrom(s.Copy.Counts)) && collapses < collapsesKept {
			ids[s.ID] = true
			collapses++
		}
	}
	return ids
}

func totalBytes(snapshots []Snapshot) (total int64) {
	for _, s := range snapshots {
		total += s.Bytes
	}
	return total
}
