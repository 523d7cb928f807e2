package raftguard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

const (
	// A history keeps fewTerms while every node is a member that has a leader, and otherwise up to mostTerms.
	fewTerms, mostTerms = 12, 64
	mostReplaced        = 8
	// idLength is how much of a cluster's or an entry's ID a term keeps.
	idLength = 8
	// hiddenID stands for an ID that a compaction took before the leader had written it down.
	hiddenID = "?"
)

// Term is the entries that one leader wrote. The zero Number stands for entries of which nothing is known.
//
// Raft tells entries apart by term and index. Members whose disks were put back use both a second time,
// so a term also has the ID of its first transaction.
type Term struct {
	// Cluster is the start of its cluster's ID.
	Cluster       string
	Number, First uint64
	// ID and FirstData are those of its first transaction, once it has one.
	ID        string
	FirstData uint64
}

// MarshalText keeps a history short, since it is in a row that operators list.
func (t Term) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d %d %d %s/%s", t.Number, t.First, t.FirstData, t.Cluster, t.ID), nil
}

// UnmarshalText reads what MarshalText wrote.
func (t *Term) UnmarshalText(text []byte) error {
	var ids string
	_, err := fmt.Sscanf(string(text), "%d %d %d %s", &t.Number, &t.First, &t.FirstData, &ids)
	t.Cluster, t.ID, _ = strings.Cut(ids, "/")
	return err
}

// NewTerm returns a term of a cluster.
func NewTerm(cluster guard.ClusterID, number, first uint64, id string) Term {
	return Term{Cluster: string(cluster[:min(len(cluster), idLength)]), Number: number, First: first, ID: id[:min(len(id), idLength)]}
}

func (t Term) isKnown() bool { return t.Number != 0 }

func (t Term) isWhollyKnown() bool { return t.isKnown() && t.ID != hiddenID }

func (t Term) hasID() bool { return t.ID != "" && t.ID != hiddenID }

// differsFrom is false where either is not known.
func (t Term) differsFrom(other Term) bool {
	if !t.isKnown() || !other.isKnown() {
		return false
	}
	return t.Cluster != other.Cluster || t.Number != other.Number || t.hasID() && other.hasID() && t.ID != other.ID
}

// History says which terms led to a cluster's rows. The leader keeps it in the database, where it outlasts compactions and
// "raft recover", and where a node can read it before it starts a server.
type History struct {
	Cluster guard.ClusterID `json:"cluster"`
	// Index is the last entry that it describes.
	Index uint64 `json:"index"`
	Terms []Term `json:"terms"`
	// NotedFrom is the entry from which on the rows have had a history, or 0 if that is not known, as in a cluster from ovn-ctl.
	NotedFrom uint64 `json:"noted_from,omitzero"`
	// Joined has an entry of each term whose entries are from two leaders that used its number.
	Joined []uint64 `json:"joined,omitzero"`
	// Replaces lists the clusters in whose place an operator created this one.
	Replaces []guard.ClusterID `json:"replaces,omitzero"`
	// Discards lists those of them whose rows the operator gave up in a restore, and which were in reach then.
	Discards []guard.ClusterID `json:"discards,omitzero"`
	// Origin is the standalone copy that it was created from, if any.
	Origin Standalone `json:"origin,omitzero"`
}

// FirstHistory is that of a new cluster, which is empty or has the rows of a standalone copy.
func FirstHistory(cluster guard.ClusterID, from *guard.Copy) History {
	first := History{Cluster: cluster, NotedFrom: 1}
	if from != nil && from.Lineages.NB != "" {
		first.Origin = StandaloneOf(*from)
	}
	return first
}

// Standalone identifies a standalone copy of NB.
type Standalone struct {
	Lineage guard.Lineage `json:"lineage"`
	Stamp   guard.Stamp   `json:"stamp,omitzero"`
	Digest  guard.Digest  `json:"digest"`
}

// StandaloneOf returns what identifies a copy.
func StandaloneOf(c guard.Copy) Standalone { return Standalone{c.Lineages.NB, c.Stamp, c.Digest} }

// contains reports whether another copy has the same rows, or trailed the same master.
func (s Standalone) contains(other Standalone) bool {
	if s.Digest == "" || s.Lineage != other.Lineage {
		return false
	}
	return s.Digest == other.Digest || !other.Stamp.IsZero() && other.Stamp.Term == s.Stamp.Term && other.Stamp.Below(s.Stamp)
}

// termAt returns the term of an entry, which may not be known.
func (h History) termAt(index uint64) (found Term) {
	for _, term := range h.Terms {
		if term.First <= index && index <= h.Index {
			found = term
		}
	}
	return found
}

// isJoinedAt reports whether an entry is in the term of two leaders. Its ID then vouches for none but its first transaction.
func (h History) isJoinedAt(index uint64) bool {
	term := h.termAt(index)
	return term.isKnown() && slices.ContainsFunc(h.Joined, func(entry uint64) bool { return h.termAt(entry) == term })
}

// wasNotedAt reports whether the rows are known to have had a history at an entry.
func (h History) wasNotedAt(index uint64) bool { return h.NotedFrom > 0 && h.NotedFrom <= index }

// IsUpTo reports whether the history has all that there is to say of a cluster in its present term.
func (h History) IsUpTo(cluster guard.ClusterID, term uint64) bool {
	last := h.termAt(h.Index)
	return h.Cluster == cluster && last.Number == term && last.ID != ""
}

// Reaches reports whether the history ends in a term.
func (h History) Reaches(term uint64) bool { return h.termAt(h.Index).Number == term }

// Shortened drops old terms. A node that is away needs those from when it left, so then the middle goes.
func (h History) Shortened(everyNodeIsIn bool) History {
	switch count := len(h.Terms); {
	case everyNodeIsIn && count > fewTerms:
		h.Terms = h.Terms[count-fewTerms:]
	case count > mostTerms:
		const oldest = mostTerms - fewTerms - 1
		unknown := Term{First: h.Terms[oldest].First}
		h.Terms = slices.Concat(h.Terms[:oldest], []Term{unknown}, h.Terms[count-fewTerms:])
	}
	return h
}

// Position is the end of a member's log.
type Position struct {
	Cluster guard.ClusterID `json:"cluster"`
	Term    uint64          `json:"term"`
	Index   uint64          `json:"index"`
}

// isAfter is Raft's rule for which of two logs has every committed entry.
func (p Position) isAfter(other Position) bool {
	if p.Term == 0 || other.Term == 0 {
		return p.Index > other.Index
	}
	return cmp.Or(cmp.Compare(p.Term, other.Term), cmp.Compare(p.Index, other.Index)) > 0
}

func (c Cluster) replaces(id guard.ClusterID) bool {
	return slices.ContainsFunc(c, func(a Answer) bool {
		return a.History.Cluster == a.Cluster && slices.Contains(a.History.Replaces, id)
	})
}

// unreplaced leaves out the clusters in whose place another of them was created. The witness's stays.
func unreplaced(clusters []Cluster, witnessed guard.ClusterID) []Cluster {
	if len(clusters) < 2 {
		return clusters
	}
	return slices.DeleteFunc(slices.Clone(clusters), func(old Cluster) bool {
		return old.ID() != witnessed && slices.ContainsFunc(clusters, func(c Cluster) bool { return c.replaces(old.ID()) })
	})
}

// idsIn lists the clusters that some nodes are members of, or have a file of.
func idsIn(answers []Answer) (ids []guard.ClusterID) {
	for _, answer := range answers {
		id := cmp.Or(answer.Cluster, answer.File.End.Cluster)
		if id != "" && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// InReach returns those of some clusters that cannot go on taking writes unseen: a member that has a leader answers, or every node does.
func InReach(ids []guard.ClusterID, answers []Answer) []guard.ClusterID {
	if !slices.ContainsFunc(answers, func(a Answer) bool { return a.Standing == Silent || a.Standing == Unresponsive }) {
		return ids
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id guard.ClusterID) bool { return !ClusterOf(id, answers).HasQuorum() })
}

// ReplacementOf returns the cluster that an operator has created in the place of one, if it can be joined, or nil.
func ReplacementOf(id guard.ClusterID, peers []Answer) Cluster {
	successor := SuccessorOf(id, peers)
	if !successor.replaces(id) {
		return nil
	}
	return successor
}
