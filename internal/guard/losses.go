package guard

import (
	"fmt"
	"maps"
	"slices"
)

// MayLoseWrites reports whether a promotion on that verdict can undo writes that
// the last master acknowledged. Only its own copy, or the seal, has them all.
func (e Election) MayLoseWrites(node Node, verdict Verdict) bool {
	w, own := e.Witness, e.Reports[node]
	if verdict.Ground == Sealed {
		return false
	}
	return own.Restored && !w.SealIsIn(own.Head) || own.Damage != "" || w != nil && (w.Master != node || !w.Vouches(own.Copy))
}

// PossibleLoss lists the former masters that may have writes which a new master's copy lacks.
func (e Election) PossibleLoss(node Node, own Copy) (nodes []Node) {
	var formers []Node
	if w := e.Witness; w != nil {
		nodes = slices.Clone(w.PossibleLoss)
		if !w.SealIsIn(own.Head) {
			formers = append(formers, w.Master)
		}
	}
	// Only OVN_REPL_INFO knows of a master that the shell agent promoted.
	if e.Witness == nil || e.Witness.Master != e.LastMaster {
		formers = append(formers, e.LastMaster)
	}
	for _, former := range formers {
		if former != "" && !slices.Contains(nodes, former) {
			nodes = append(nodes, former)
		}
	}
	return slices.DeleteFunc(nodes, func(former Node) bool { return former == node })
}

// Losses says, a sentence each, what promoting the copy on node would cost.
func (e Election) Losses(node Node) (losses []string) {
	own := e.Reports[node]
	add := func(format string, args ...any) { losses = append(losses, fmt.Sprintf(format, args...)) }
	switch w := e.Witness; {
	case w != nil && w.Lineages.NB != own.Lineages.NB:
		add("The cluster's NB, with %d switches and %d ports, is replaced by another with %d and %d.",
			w.Counts.Switches, w.Counts.Ports, own.Counts.Switches, own.Counts.Ports)
	case w != nil && !w.SealIsIn(own.Head):
		add("Writes after stamp %v may be lost: this copy has %d ports, and the cluster last had %d.",
			own.Stamp, own.Counts.Ports, w.Counts.Ports)
	case w != nil && !own.Counts.Match(w.Counts):
		add("The copy differs from the last clean demotion: it has %d ports, and the cluster had %d.", own.Counts.Ports, w.Counts.Ports)
	}
	if own.Counts.NBIsEmpty() {
		add("NB is empty: northd will empty SB, and every instance will lose its network until Neutron fills NB again.")
	} else if own.OrphanDatapaths+own.OrphanBindings > 0 {
		add("northd will delete %d datapaths and %d port bindings from SB.", own.OrphanDatapaths, own.OrphanBindings)
	}
	if own.Counts.SBIsEmpty() {
		add("SB is empty. northd fills it before hypervisors may connect, and they must then claim their ports again.")
	}
	if own.Damage != "" {
		add("Only what precedes the damage is served. The damaged file is saved in a snapshot first.")
	}
	if own.SchemaFault != "" {
		add("The files are served in their own schema, which the installed OVN may misread.")
	}
	for _, peer := range e.nodes() {
		report := e.Reports[peer]
		switch {
		case peer != node && report.HoldsData() && report.Fingerprint() != own.Fingerprint():
			add("The copy on %s (stamp %v, %d ports) is saved in a snapshot there, then overwritten.",
				peer, report.Stamp, report.Counts.Ports)
		case report.Saved.Exists():
			add("%s has %v, which stays unused; see: ovndb-ocf status", peer, report.Saved)
		case report.HasSnapshot:
			add("%s has a snapshot with data, which stays unused; see there: ovndb-ocf snapshot list", peer)
		}
	}
	for _, peer := range slices.Sorted(maps.Keys(e.Silent)) {
		if e.Silent[peer] == Unguarded {
			add("%s runs the shell agent, and overwrites its copy without saving it.", peer)
		} else {
			add("%s has not reported and may hold a better copy, which is saved and overwritten when it returns.", peer)
		}
	}
	return losses
}

// LastStamp returns the highest stamp that the witness or a report knows of.
func (e Election) LastStamp() (last Stamp) {
	stamps := []Stamp{{}}
	for _, report := range e.Reports {
		if !report.Restored {
			stamps = append(stamps, report.Stamp)
		}
	}
	if e.Witness != nil {
		stamps = append(stamps, e.Witness.Seal)
	}
	return slices.MaxFunc(stamps, Stamp.Compare)
}
