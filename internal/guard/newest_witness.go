package guard

import (
	"maps"
	"slices"
)

// IsNewerThan orders two witnesses of one NB. A seal is the last thing that a term records.
func (w *Witness) IsNewerThan(other *Witness) bool {
	switch {
	case w == nil || other == nil:
		return w != nil
	case w.Term != other.Term:
		return w.Term > other.Term
	case w.IsSealed() != other.IsSealed():
		return w.IsSealed() && w.Master == other.Master
	case w.Floor != other.Floor:
		return other.Floor.Below(w.Floor)
	}
	return other.SBFloor.Below(w.SBFloor)
}

// NewestWitness returns the witness that counts: the CIB's, unless a node's disk has a newer one of the same NB.
// A disk may come from another cloud, so without the CIB's the disks count only if they all agree on the NB.
func NewestWitness(inCIB *Witness, reports map[Node]Report) *Witness {
	// Raft's writes have outdated whatever active/backup left on the disks.
	if inCIB != nil && inCIB.Clusters != (Clusters{}) {
		return inCIB
	}
	newest := inCIB
	for _, node := range slices.Sorted(maps.Keys(reports)) {
		kept := reports[node].Witness
		if kept.IsNewerThan(newest) && (inCIB == nil || kept.Lineages.NB == inCIB.Lineages.NB) {
			newest = kept
		}
	}
	if inCIB != nil || newest == nil {
		return newest
	}
	for _, report := range reports {
		keepsAnother := report.Witness != nil && report.Witness.Lineages.NB != newest.Lineages.NB
		holdsAnother := !report.Counts.NBIsEmpty() && report.Lineages.NB != newest.Lineages.NB
		if keepsAnother || holdsAnother {
			return nil
		}
	}
	return newest
}
