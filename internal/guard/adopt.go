package guard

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
