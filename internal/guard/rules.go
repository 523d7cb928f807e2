package guard

import (
	"fmt"
	"slices"
)

// candidate is one copy with the evidence that bears on it.
type candidate struct {
	Report
	witness  *Witness
	outgrown Stamp
	peers    []peerReport
}

type peerReport struct {
	node Node
	Report
}

// rules lists the grounds for refusal, the weightiest first.
var rules = []func(candidate) *Reason{
	candidate.damaged, candidate.empty, candidate.foreign, candidate.behind,
	candidate.shrunk, candidate.inconsistent, candidate.schema, candidate.restored,
}

func (t candidate) refusals(policy Policy) (reasons []Reason) {
	// The live master replaced its databases and died before it could tell the
	// witness. The copy is then judged on its own merits, though northd may not
	// have caught up with the new UUIDs.
	if t.succeedsWitness() {
		t.witness, t.OrphanDatapaths, t.OrphanBindings = nil, 0, 0
	}
	for _, rule := range rules {
		reason := rule(t)
		if reason != nil && !slices.Contains(policy.Disabled, reason.Code) {
			reasons = append(reasons, *reason)
		}
	}
	return reasons
}

func (t candidate) succeedsWitness() bool {
	return t.witness != nil && t.Predecessor == t.witness.Lineages && t.Lineages != t.witness.Lineages
}

func (t candidate) damaged() *Reason {
	if t.Damage == "" {
		return nil
	}
	return &Reason{Damaged, t.Damage}
}

// A vouched copy may be empty: its networks were deleted through the API, or
// northd had not caught up.
func (t candidate) empty() *Reason {
	var message string
	switch {
	case t.witness.Vouches(t.Copy) || t.Unreadable:
		return nil
	case t.Counts.NBIsEmpty() && t.witness != nil:
		message = fmt.Sprintf("NB is empty (0 ports), the cluster had %d", t.witness.Counts.Ports)
	case t.Counts.NBIsEmpty() && t.Counts.Datapaths > 0:
		message = fmt.Sprintf("NB is empty (0 switches), SB has %d datapaths", t.Counts.Datapaths)
	case t.Counts.NBIsEmpty():
		message = "NB is empty (0 switches, 0 routers)"
	case t.Counts.SBIsEmpty():
		message = fmt.Sprintf("SB is empty (0 datapaths), NB has %d switches", t.Counts.Switches)
	default:
		return nil
	}
	if t.Missing != "" {
		message += ": " + t.Missing + " does not exist"
	}
	return &Reason{Empty, message}
}

func (t candidate) foreign() *Reason {
	if t.witness == nil || t.Unreadable {
		return nil
	}
	return differentLineages(t.Lineages, t.witness.Lineages, "the cluster's")
}

func differentLineages(have, want Lineages, whose string) *Reason {
	switch {
	case have.NB != want.NB:
		return because(Foreign, "NB's lineage is %v, %s is %v", have.NB, whose, want.NB)
	case have.SB != want.SB:
		return because(Foreign, "SB's lineage is %v, %s is %v", have.SB, whose, want.SB)
	}
	return nil
}

func (t candidate) behind() *Reason {
	if t.witness == nil || t.Lineages.NB != t.witness.Lineages.NB || !t.witness.isAhead(t.Copy) || t.AheadOf.PassesFloor(t.witness) {
		return nil
	}
	return because(Behind, "it missed writes: stamp %v, the floor is %v", t.Stamp, t.witness.Floor)
}

func (t candidate) shrunk() *Reason {
	if t.witness.SealIsIn(t.Head) {
		sealed := t.witness.Counts
		// An SB that is known to have missed writes only ranks lower.
		if t.witness.HasStaleSB(t.Copy) {
			sealed.Datapaths, sealed.Bindings = t.Counts.Datapaths, t.Counts.Bindings
		}
		name, have, want, differs := t.Counts.first(sealed, func(a, b int) bool { return a != b })
		if differs {
			return because(Shrunk, "it has %d %s, the seal has %d", have, name, want)
		}
		return nil
	}
	for _, peer := range t.peers {
		// A report that is not at rest, or a snapshot, may predate a mass deletion.
		// But a snapshot that can void the seal must also do the seal's work.
		isOutdated := !peer.isAtRest() || peer.Restored && (t.outgrown.IsZero() || t.Stamp != t.outgrown)
		if peer.Head != t.Head || peer.Lineages.NB == "" || isOutdated {
			continue
		}
		if name, have, want, collapsed := t.Counts.collapsedFrom(peer.Counts); collapsed {
			return because(Shrunk, "it has %d %s, %s has %d at the same stamp", have, name, peer.node, want)
		}
	}
	return nil
}

func (t candidate) inconsistent() *Reason {
	switch {
	case t.witness.Vouches(t.Copy) || t.Unreadable:
		return nil
	case LosesMost(t.OrphanDatapaths, t.Counts.Datapaths):
		return because(Inconsistent, "northd would delete %d of SB's %d datapaths", t.OrphanDatapaths, t.Counts.Datapaths)
	case LosesMost(t.OrphanBindings, t.Counts.Bindings):
		return because(Inconsistent, "northd would delete %d of SB's %d port bindings", t.OrphanBindings, t.Counts.Bindings)
	}
	return nil
}

func (t candidate) schema() *Reason {
	if t.SchemaFault == "" {
		return nil
	}
	return &Reason{Schema, t.SchemaFault}
}

// Only the seal can show that nothing was written after a snapshot.
func (t candidate) restored() *Reason {
	if !t.Restored || t.witness.SealIsIn(t.Head) {
		return nil
	}
	return because(Restored, "it is a snapshot of stamp %v with %d ports, and may lack later writes", t.Stamp, t.Counts.Ports)
}

// Check judges a copy with no cluster around it.
func Check(c Copy) Verdict {
	alone := candidate{Report: Report{Copy: c}}
	reasons := alone.refusals(Policy{})
	if len(reasons) > 0 {
		return Verdict{Outcome: Refuse, Reasons: reasons}
	}
	return Verdict{Outcome: Promote, Ground: Sound}
}
