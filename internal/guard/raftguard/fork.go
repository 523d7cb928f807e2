package raftguard

import (
	"cmp"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// Log is what a member's file says of its entries. A standalone file has none.
type Log struct {
	Cluster guard.ClusterID
	Server  string
	// Start and StartTerm are those of the state that the file begins with, and Last is its last entry.
	Start, StartTerm, Last uint64
	// Committed is the last entry that it marks so, and Received the last that it has from another leader.
	Committed, Received uint64
	// Terms are those of the entries after Start.
	Terms []Term
	// LastID is that of its last transaction.
	LastID string
	// IsAlone says that its cluster has no other member.
	IsAlone bool
	// Noted is the history in its rows.
	Noted History
	// Standalone is set for such a file once it is to be compared.
	Standalone Standalone
}

// Acknowledged returns the last entry that a client may take for written. A follower hears of a commit after the client does.
func (l Log) Acknowledged() uint64 { return max(l.Committed, l.Received) }

// End returns the position of the last entry.
func (l Log) End() Position {
	end := Position{Cluster: l.Cluster, Term: l.StartTerm, Index: l.Last}
	if len(l.Terms) > 0 {
		end.Term = l.Terms[len(l.Terms)-1].Number
	}
	return end
}

// IsCompactedFrom reports whether the file begins at an entry of an earlier one of the same server. A leader sends its own file
// only to a member that lacks that entry.
func (l Log) IsCompactedFrom(earlier Log) bool {
	return l.Server == earlier.Server && earlier.Start <= l.Start && earlier.History(earlier.Last).termAt(l.Start).Number == l.StartTerm
}

// After fills in what compactions have hidden since the note was written, from earlier logs of the member, the newest first.
func (l Log) After(earlier []Log) Log {
	i := slices.IndexFunc(earlier, func(e Log) bool { return e.Start < l.Start && l.IsCompactedFrom(e) })
	if i >= 0 && (l.Noted.Cluster != l.Cluster || l.Noted.Index < l.Start) {
		l.Noted = earlier[i].After(earlier[i+1:]).History(l.Start)
	}
	return l
}

// History returns the file's up to an entry: what is noted of the time before the file begins, and then its own terms.
func (l Log) History(upTo uint64) History {
	h := History{Cluster: l.Cluster, Index: upTo, Terms: l.earlierTerms()}
	for _, term := range l.Terms {
		if term.FirstData > upTo {
			term.ID, term.FirstData = "", 0
		}
		switch last := &h.Terms[len(h.Terms)-1]; {
		case term.First > upTo:
		case term.Number != last.Number:
			h.Terms = append(h.Terms, term)
		case last.ID == "":
			last.ID, last.FirstData = term.ID, term.FirstData
		}
	}
	if l.Noted.Cluster != l.Cluster {
		return h
	}
	h.NotedFrom, h.Joined = l.Noted.NotedFrom, l.Noted.Joined
	h.Replaces, h.Discards, h.Origin = l.Noted.Replaces, l.Noted.Discards, l.Noted.Origin
	// A note that is not of these entries has come from a leader on another branch.
	if first := h.firstDifference(l.Noted); first > 0 && !h.isJoinedAt(first) {
		h.Joined = append(slices.Clip(h.Joined), first)
	}
	return h
}

// earlierTerms ends with the term of Start.
func (l Log) earlierTerms() (terms []Term) {
	hidden := NewTerm(l.Cluster, l.StartTerm, l.Start, hiddenID)
	if l.Start == 1 {
		return []Term{NewTerm(l.Cluster, l.StartTerm, l.Start, "")}
	}
	for _, term := range l.Noted.Terms {
		if l.Noted.Cluster == l.Cluster && term.First <= l.Start {
			terms = append(terms, term)
		}
	}
	if len(terms) == 0 {
		return []Term{hidden}
	}
	last := &terms[len(terms)-1]
	switch {
	case last.FirstData > l.Start:
		// The log has that transaction itself. The note may be from a leader that has used the term's number again.
		last.ID, last.FirstData = "", 0
	case last.ID == "" && l.Noted.Index < l.Start:
		last.ID = hiddenID
	}
	if last.Number == l.StartTerm && last.Cluster == hidden.Cluster {
		return terms
	}
	return append(terms, Term{First: min(l.Noted.Index+1, l.Start)}, hidden)
}

// Kinship is how a copy stands to a cluster.
type Kinship int

// The kinships.
const (
	// Contained is a copy of which the cluster has every acknowledged write.
	Contained Kinship = iota
	// Forked is one with writes after the last entry that the two share.
	Forked
	// Unrelated is one of which only the rows can tell.
	Unrelated
	// Undecided is one of the same cluster, whose leader has yet to write down its term.
	Undecided
)

// firstDifference returns the first entry that is known to be another in each, or 0.
func (h History) firstDifference(other History) (index uint64) {
	for _, pair := range [][2]History{{h, other}, {other, h}} {
		for _, term := range pair[0].Terms {
			if (index == 0 || term.First < index) && pair[0].disagreesOn(term, pair[1]) {
				index = term.First
			}
		}
	}
	return index
}

// disagreesOn reports whether another history has something else where one of this one's terms begins, or has its first transaction.
func (h History) disagreesOn(term Term, other History) bool {
	if h.termAt(term.First).differsFrom(other.termAt(term.First)) {
		return true
	}
	theirs := other.termAt(term.FirstData)
	return term.hasID() && theirs.Cluster == term.Cluster && theirs.Number == term.Number && theirs.ID == ""
}

// hasForgotten reports whether an earlier note has the ID of a term that is hidden here. This history then did not come from that note.
func (h History) hasForgotten(earlier History) bool {
	return slices.ContainsFunc(earlier.Terms, func(known Term) bool {
		return known.hasID() && slices.ContainsFunc(h.Terms, func(t Term) bool {
			return t.ID == hiddenID && t.Cluster == known.Cluster && t.Number == known.Number
		})
	})
}

// hasGapAt reports whether an entry is in a span of which a compaction has left nothing.
func (h History) hasGapAt(index uint64) bool {
	term := h.termAt(index)
	return term.First > 0 && !term.isKnown()
}

// cannotPlace reports whether a compaction has hidden the ID of a copy's last term on either side, so that nothing tells
// that from another term with its number. Own is the copy's history. Raft's rules must do for a file that may be from
// before its cluster had a note, as under ovn-ctl. They say nothing of a lone member, which may be an image.
func (h History) cannotPlace(old Log, own History) bool {
	last, theirs := own.termAt(own.Index), h.termAt(own.Index)
	if old.Start > 1 && !old.IsAlone && old.Noted.Cluster != old.Cluster && !h.wasNotedAt(own.Index) {
		return false
	}
	isBeforeTheNotes := len(h.Terms) > 0 && h.Terms[0].ID == hiddenID && own.Index < h.Terms[0].First
	return isBeforeTheNotes || last != theirs && (last.ID == hiddenID || theirs.ID == hiddenID)
}

// Compare says how a copy from earlier stands to the cluster that has this history, and is now in a term.
// For one that is Forked it returns the last entry that they share.
func (h History) Compare(old Log, cluster guard.ClusterID, term uint64) (kinship Kinship, fork uint64) {
	if h.Cluster != cluster {
		h = History{}
	}
	switch {
	case old.Cluster == "" && h.Origin.contains(old.Standalone):
		return Contained, 0
	case old.Cluster == "":
		return Unrelated, 0
	case slices.Contains(h.Discards, old.Cluster):
		return Contained, 0
	}
	own := old.History(old.Acknowledged())
	if h.IsUpTo(cluster, term) {
		// Its last term goes on, and the copy is from before now.
		h.Index = max(h.Index, own.Index)
	}
	first := h.firstDifference(own)
	lastShared := own.Index
	if first > 0 {
		lastShared = first - 1
	}
	switch {
	case h.isJoinedAt(lastShared):
		return Unrelated, 0
	case first > 1 && h.termAt(lastShared).isWhollyKnown() && own.termAt(lastShared).isWhollyKnown():
		return Forked, lastShared
	case first > 0, h.hasForgotten(old.Noted), h.cannotPlace(old, own), h.hasGapAt(own.Index):
		return Unrelated, 0
	case old.Cluster == cluster && h.IsUpTo(cluster, term):
		return Contained, 0
	case old.Cluster == cluster:
		return Undecided, 0
	case h.termAt(own.Index).isKnown() && own.termAt(own.Index).isKnown():
		return Contained, 0
	}
	return Unrelated, 0
}

// contradicts reports whether an earlier file of the same cluster has committed entries other than this one's history says.
// The server may then have joined two logs, and taken its note from the leader and its rows from both.
func (l Log) contradicts(earlier Log) bool {
	return earlier.Cluster == l.Cluster && l.History(l.Committed).firstDifference(earlier.History(earlier.Committed)) > 0
}

// IsJoinedTo reports whether the file has grown from an earlier one, and its history is of another branch than that one's.
func (l Log) IsJoinedTo(earlier Log) bool {
	return l.IsCompactedFrom(earlier) && l.contradicts(earlier)
}

// Successor returns the history of a cluster that an operator creates from this copy, at an index, in the place of those that
// some nodes have and of some others. Held are the node's copies that have yet to be compared with a leader.
// The copy's terms prove nothing if it contradicts one of those, or if its cluster has quorum and is replaced because its members disagree.
func (l Log) Successor(id guard.ClusterID, index uint64, held []Log, nodes []Answer, others ...guard.ClusterID) History {
	next := History{Cluster: id, Index: index, Terms: []Term{NewTerm(id, 1, index, "")}, NotedFrom: index}
	if l.Cluster != "" && !ClusterOf(l.Cluster, nodes).HasQuorum() && !slices.ContainsFunc(held, l.contradicts) {
		own := l.History(l.Last)
		next.Terms, next.Joined = slices.Concat(own.Terms, []Term{NewTerm(id, 1, l.Last+1, "")}), own.Joined
		next.NotedFrom = cmp.Or(own.NotedFrom, index)
	}
	for _, old := range slices.Concat([]guard.ClusterID{l.Cluster, l.Noted.Cluster}, idsIn(nodes), others, l.Noted.Replaces) {
		if old != "" && len(next.Replaces) < mostReplaced && !slices.Contains(next.Replaces, old) {
			next.Replaces = append(next.Replaces, old)
		}
	}
	return next
}

// AsIdle describes the file, which has rows of some lineage and counts.
func (l Log) AsIdle(lineage guard.Lineage, counts guard.Counts) IdleFile {
	return IdleFile{
		End: l.End(), acknowledged: max(l.Start, l.Acknowledged()),
		Lineage: lineage, Counts: counts, Replaces: l.History(l.Last).Replaces,
	}
}
