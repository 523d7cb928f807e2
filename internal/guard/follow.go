package guard

// MayFollow says why a copy must not be replaced by that of a master which the
// witness does not name, or returns nil. Such a master passed no guard: the
// shell agent promoted it.
func MayFollow(own Copy, master Node, head Head, counts Counts, w *Witness) *Reason {
	theirs := Copy{Head: head, Counts: counts}
	switch {
	case !own.HoldsData():
		return nil
	case counts.NBIsEmpty() && !own.Counts.NBIsEmpty() && head.Lineages.NB != own.Lineages.NB:
		return because(Empty, "NB on %s is empty (0 ports), this copy has %d", master, own.Counts.Ports)
	case w.Vouches(theirs) && !w.Vouches(own), own.Counts.NBIsEmpty() && !counts.NBIsEmpty():
		return nil
	case counts.SBIsEmpty() && own.Counts.Datapaths > 0:
		return because(Empty, "SB on %s is empty (0 datapaths), this copy has %d", master, own.Counts.Datapaths)
	case head.Lineages.NB != own.Lineages.NB:
		return differentLineages(own.Lineages, head.Lineages, string(master)+"'s")
	// It may trail by moments, as any follower may: the VIP leaves before the seal is written.
	case head.Stamp.Below(own.Stamp) && !head.Stamp.IsZero() && !w.Vouches(theirs):
		return because(Behind, "%s has stamp %v, this copy has %v", master, head.Stamp, own.Stamp)
	}
	name, have, had, collapsed := counts.collapsedFrom(own.Counts)
	if collapsed && !own.Stamp.Below(head.Stamp) {
		return because(Shrunk, "%s has %d %s, this copy has %d", master, have, name, had)
	}
	return nil
}

// HasOwnData reports whether a copy may hold something that the master of the
// witness's term never had, and so must be saved before it follows. Pass a nil
// witness for a master that it does not name.
func HasOwnData(own Copy, w *Witness) bool {
	// Having the master's term proves nothing: a CIB that went back can give a term twice.
	return w == nil || own.Damage != "" || own.Lineages != w.Lineages || own.Digest != w.Base || own.SBDigest != w.SBBase
}

// MayAdopt says why a running master must not enter the witness, or returns nil.
// Of the copy's faults only emptiness counts, and a later term on a second
// master: any other copy has been serving clients, so it has writes that no
// follower has.
func (e Election) MayAdopt(master Node) *Reason {
	if e.WitnessFault != nil {
		return &e.refusals(master)[0]
	}
	own := e.Reports[master]
	empty := own.Counts.NBIsEmpty() && !e.Witness.Vouches(own.Copy) && !e.Witness.Names(master, own.Head)
	for _, peer := range e.nodes() {
		switch report := e.Reports[peer]; {
		case empty && report.isAtRest() && !report.Counts.NBIsEmpty():
			return because(Empty, "NB is empty (0 ports), %s has %d", peer, report.Counts.Ports)
		case report.Serves && report.Lineages == own.Lineages && !own.Stamp.IsZero() && own.Stamp.Term < report.Stamp.Term:
			return because(Behind, "%s is master too and has stamp %v, this copy has %v", peer, report.Stamp, own.Stamp)
		}
	}
	return nil
}
