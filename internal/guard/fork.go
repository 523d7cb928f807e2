package guard

import "slices"

// Line is the way by which a copy of NB has come to be what it is.
type Line struct {
	Stamp Stamp
	Terms Terms
}

// Fork is where a copy may have left its master's line.
type Fork struct {
	// Base is the digest of the last state that the two share, if that is known.
	Base Digest
	// IsNear says that the copy was there when the master's line began. Otherwise it is far more likely to be merely old.
	IsNear bool
	// since lists the master's terms after the fork.
	since Terms
}

// ForkOf reports whether a copy may have writes that its master never had, and where to look for them.
// It says false only if the stamps and terms prove that the copy is one of the master's earlier states.
func ForkOf(own, master Line, digest Digest) (fork Fork, mayHaveForked bool) {
	ours, theirs := own.Terms.apart(master.Terms)
	for _, start := range theirs {
		if own.Stamp.Term == start.Replaces.Term && !start.Replaces.IsZero() && !start.Replaces.Below(own.Stamp) {
			return Fork{}, false
		}
	}
	fork.since = theirs
	fork.IsNear = !own.Stamp.IsZero() && isNear(own, ours, theirs)
	switch {
	case len(ours) == 0 && len(theirs) == 0:
		return fork, own.Stamp.Term != master.Stamp.Term || master.Stamp.Below(own.Stamp) || own.Stamp.IsZero()
	case len(ours) == 0 && own.Stamp.Term == theirs[0].From.Term && own.Stamp.Below(theirs[0].From) && !own.Stamp.IsZero():
		return Fork{}, false
	case len(ours) == len(own.Terms) && len(ours) > 0:
		// The lists share nothing, so neither tells where the other has left it.
		fork.Base = theirs.baseAfter(own.Stamp.Term)
	case len(theirs) == 0 || len(ours) > 0 && ours[0].From.Below(theirs[0].From):
		fork.Base = ours[0].Base
	default:
		fork.Base = theirs[0].Base
	}
	return fork, !fork.Base.Begins(digest)
}

func isNear(own Line, ours, theirs Terms) bool {
	if len(theirs) == 0 {
		return len(ours) > 0
	}
	hasLeftSharedTerm := len(ours) > 0 && len(ours) < len(own.Terms)
	return hasLeftSharedTerm || own.Stamp.Term >= theirs[0].From.Term
}

// WasMaster reports whether a node may have taken writes that no seal has followed.
func (w *Witness) WasMaster(node Node) bool {
	return w != nil && (w.Master == node && !w.IsSealed() || slices.Contains(w.PossibleLoss, node))
}

// baseAfter returns the digest with which the successor of a term began, or else the first term of the list.
func (t Terms) baseAfter(term Term) Digest {
	for _, start := range t {
		if start.From.Term == term {
			return start.Base
		}
	}
	if len(t) == 0 {
		return ""
	}
	return t[0].Base
}

// WasStale reports whether the master began from a copy that a witness refuses, which the cluster had forgotten.
// Only its first two terms count, so that a master gives way to a copy that cannot be promoted no more than twice.
func (f Fork) WasStale(kept *Witness) bool {
	if kept == nil || len(f.since) == 0 || len(f.since) > 2 {
		return false
	}
	for _, start := range f.since {
		if start.Accepted {
			return false
		}
	}
	from := f.since[0].From
	return from.Below(kept.Floor) || from.Term < kept.Term
}

// Superseded is a master's copy at a moment when it was found to have no write that another copy lacks.
type Superseded struct {
	Stamp  Stamp  `json:"stamp"`
	Digest Digest `json:"digest"`
}

// IsZero reports whether there is no such copy.
func (s Superseded) IsZero() bool { return s == Superseded{} }

// Is reports whether a copy has taken no write since.
func (s Superseded) Is(c Copy) bool { return !s.IsZero() && s.Digest == c.Digest }

// PassesFloor reports whether that copy did, so that the other lacks nothing that the floor protects.
func (s Superseded) PassesFloor(w *Witness) bool {
	return !s.IsZero() && !w.isAhead(Copy{Head: Head{Stamp: s.Stamp}, Digest: s.Digest})
}

// Successor returns a node whose copy has every write of a master's and more, or "".
func (e Election) Successor(master Copy) Node {
	for _, node := range e.nodes() {
		if e.Reports[node].AheadOf.Is(master) && !slices.Contains(e.Banned, node) {
			return node
		}
	}
	return ""
}
