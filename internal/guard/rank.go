package guard

import (
	"slices"
	"time"
)

// clearlyLater is the lead in a copy's last change that clock skew and
// replication delay cannot explain.
const clearlyLater = 2 * time.Second

// rank decides on a copy that no rule refuses.
func (e Election) rank(node Node, sound []Node) Verdict {
	report := e.Reports[node]
	patient := report.WaitingSince.IsZero() || e.Now.Sub(report.WaitingSince) < e.Policy.Patience
	for _, peer := range sound {
		if patient && e.Acceptance.covers(peer, e.Reports[peer].Copy) {
			return wait(because(Outranked, "an operator accepted the copy on %s", peer))
		}
	}
	if reason := e.outrankedInSB(node, sound); reason != nil && patient {
		return wait(reason)
	}
	// A seal is written after the last client's write, so a copy that has it
	// is complete and need not wait for anybody.
	isSuperseded := slices.Contains(sound, e.Successor(report.Copy))
	if e.Witness.SealIsIn(report.Head) && !isSuperseded {
		return Verdict{Outcome: Promote, Ground: Sealed, Preference: e.preference(node)}
	}
	for _, peer := range sound {
		rival := differentLineages(report.Lineages, e.Reports[peer].Lineages, string(peer)+"'s")
		if e.Witness == nil && rival != nil && !slices.Contains(e.Policy.Disabled, Foreign) {
			return Verdict{Outcome: Refuse, Reasons: []Reason{*rival}}
		}
	}
	for _, peer := range sound {
		if reason := e.outranked(node, peer); reason != nil && patient {
			return wait(reason)
		}
	}
	for _, peer := range e.nodes() {
		// Its servers reconnect by themselves, and would copy a restarted master before anything is saved.
		if e.Reports[peer].Follows == node && !report.Synced && patient {
			return wait(because(Absent, "waiting up to %v for %s to stop following this node's earlier run", e.Policy.Patience, peer))
		}
	}
	if awaited := e.awaitedBy(node); len(awaited) > 0 && patient {
		return wait(because(Absent, "waiting up to %v for %s, which may hold a newer copy", e.Policy.Patience, join(awaited)))
	}
	return Verdict{Outcome: Promote, Ground: Sound, Preference: e.preference(node)}
}

// outranked says why peer holds data that node lacks, if it seems to.
func (e Election) outranked(node, peer Node) *Reason {
	ours, theirs := e.Reports[node], e.Reports[peer]
	switch {
	case peer == node || e.candidate(node).succeedsWitness():
		return nil
	case e.candidate(peer).succeedsWitness():
		return because(Outranked, "%s has the last master's new lineage %v, this copy has %v", peer, theirs.Lineages.NB, ours.Lineages.NB)
	case ours.Digest == theirs.Digest:
		return nil
	case ours.AheadOf.Is(theirs.Copy):
		return nil
	case theirs.AheadOf.Is(ours.Copy):
		return because(Outranked, "%s has every write of this copy, and more", peer)
	case ours.Stamp.Below(theirs.Stamp):
		return because(Outranked, "%s has stamp %v, this copy has %v", peer, theirs.Stamp, ours.Stamp)
	case theirs.Stamp.Below(ours.Stamp) || e.isNamedMaster(node):
		return nil
	case e.Witness == nil && ours.Linked && !theirs.Linked:
		return because(Outranked, "this copy (%d ports) was found in another directory, and %s has its own (%d)",
			ours.Counts.Ports, peer, theirs.Counts.Ports)
	case e.isNamedMaster(peer) && theirs.isAtRest():
		return because(Outranked, "%s was the last master and has %d ports, this copy has %d", peer, theirs.Counts.Ports, ours.Counts.Ports)
	}
	return e.outrankedInStamp(node, peer)
}

// outrankedInStamp orders two copies with one stamp. The dates go first, since later writes can lead back to an earlier digest.
func (e Election) outrankedInStamp(node, peer Node) *Reason {
	ours, theirs := e.Reports[node], e.Reports[peer]
	switch {
	case theirs.isClearlyLaterThan(ours.Copy):
		return because(Outranked, "%s changed %v later and has %d ports, this copy has %d",
			peer, theirs.Changed.Sub(ours.Changed).Round(time.Second), theirs.Counts.Ports, ours.Counts.Ports)
	case ours.isClearlyLaterThan(theirs.Copy):
		return nil
	case theirs.hasPassed(ours.Copy) && !ours.hasPassed(theirs.Copy):
		return because(Outranked, "%s has every write of this copy, and more", peer)
	}
	return nil
}

func (c Copy) isClearlyLaterThan(other Copy) bool {
	return !other.Changed.IsZero() && c.Changed.Sub(other.Changed) > clearlyLater
}

// outrankedInSB says why a peer that is as good in NB has the better SB, if one has.
// NB comes first, since it holds what users wrote, and northd and the hypervisors can make SB again.
func (e Election) outrankedInSB(node Node, sound []Node) *Reason {
	ours := e.Reports[node]
	if !e.Witness.HasStaleSB(ours.Copy) {
		return nil
	}
	for _, peer := range sound {
		theirs := e.Reports[peer]
		if theirs.Lineages != ours.Lineages || !ours.SBStamp.Below(theirs.SBStamp) || slices.Contains(e.Banned, peer) {
			continue
		}
		if !slices.ContainsFunc(sound, func(rival Node) bool { return e.outranked(peer, rival) != nil }) {
			return because(Outranked, "SB missed writes: it has stamp %v, and %s has %v", ours.SBStamp, peer, theirs.SBStamp)
		}
	}
	return nil
}

// isNamedMaster reports whether OVN_REPL_INFO is all that the cluster remembers, and names that node's copy.
func (e Election) isNamedMaster(node Node) bool {
	return e.Witness == nil && node == e.LastMaster && !e.Reports[node].Linked
}

// awaitedBy lists the silent nodes that may still bring a newer copy.
func (e Election) awaitedBy(node Node) (awaited []Node) {
	if e.Reports[node].Synced || e.isNamedMaster(node) {
		return nil
	}
	for peer, silence := range e.Silent {
		if silence == MayCome {
			awaited = append(awaited, peer)
		}
	}
	slices.Sort(awaited)
	return awaited
}

func (e Election) preference(node Node) Preference {
	switch report := e.Reports[node]; {
	case report.SchemaNewer != "" || report.Restored || report.Disk.IsFull() || e.Witness.HasStaleSB(report.Copy):
		return LastResort
	case node == e.LastMaster && (e.Witness == nil || e.Witness.Master == node):
		return Preferred
	}
	return Ordinary
}
