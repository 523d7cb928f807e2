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
func NewestWitness(inCIB *Witness, reports map[Node]Report) *Witness {
	// Raft's writes have outdated whatever active/backup left on the disks.
	if inCIB != nil && inCIB.Clusters != (Clusters{}) {
		return inCIB
	}
	newest := inCIB
	// A term that was given twice leaves witnesses that cannot be ordered, and every node must choose the same.
	for _, node := range slices.Sorted(maps.Keys(reports)) {
		kept := reports[node].Witness
		if kept.IsNewerThan(newest) && isOfCluster(kept.Lineages.NB, inCIB, reports) {
			newest = kept
		}
	}
	return newest
}

// isOfCluster tells this cloud's NB from one that has come with a disk. Without a witness in the CIB, most disks decide.
func isOfCluster(lineage Lineage, inCIB *Witness, reports map[Node]Report) bool {
	if inCIB != nil {
		return lineage == inCIB.Lineages.NB
	}
	votes := 0
	for _, report := range reports {
		keepsAnother := report.Witness != nil && report.Witness.Lineages.NB != lineage
		holdsAnother := !report.Counts.NBIsEmpty() && report.Lineages.NB != lineage
		if keepsAnother || holdsAnother {
			votes--
		} else if report.Witness != nil {
			votes++
		}
	}
	return votes > 0
}
