package guard

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Term counts promotions. Each takes a term above every term seen.
type Term uint32

// Stamp marks a point in NB's history. It replicates in order with the data,
// so a copy that has a stamp has everything written before it. The zero Stamp
// means "none" and is below every other.
type Stamp struct {
	Term Term
	Seq  uint32
}

// Any client can write the stamp's key, so the agent counts on only from values
// that leave it room. Else it would write a stamp, and a witness, that it cannot read.
const (
	// maxCount is half of what a term or a sequence number can hold.
	maxCount = 1 << 30
	// maxLeap is more promotions than a cluster makes.
	maxLeap = 1 << 20
)

// ParseStamp parses "term.seq".
func ParseStamp(text string) (Stamp, error) {
	termText, seqText, _ := strings.Cut(text, ".")
	term, termErr := strconv.ParseUint(termText, 10, 31)
	seq, seqErr := strconv.ParseUint(seqText, 10, 31)
	if termErr != nil || seqErr != nil {
		return Stamp{}, fmt.Errorf("%.40q is not a stamp (term.seq)", text)
	}
	return Stamp{Term(term), uint32(seq)}, nil
}

// IsZero reports whether there is no stamp.
func (s Stamp) IsZero() bool { return s == Stamp{} }

// Compare orders stamps by term, then by sequence.
func (s Stamp) Compare(other Stamp) int {
	return cmp.Or(cmp.Compare(s.Term, other.Term), cmp.Compare(s.Seq, other.Seq))
}

// Below reports whether s was written before other.
func (s Stamp) Below(other Stamp) bool { return s.Compare(other) < 0 }

// Next returns the following stamp of the same term.
func (s Stamp) Next() Stamp { return Stamp{s.Term, s.Seq + 1} }

// HasRoom reports whether a term can go on from this stamp.
func (s Stamp) HasRoom() bool { return s.Term < maxCount && s.Seq < maxCount }

// Outlasts reports whether a copy that had this stamp still counts as having it once
// a later record has another. It does after a client has lowered or removed
// it, but not after a master has passed over a term that a client made up.
func (s Stamp) Outlasts(later Stamp) bool {
	return later.Below(s) && (later.IsZero() || s.Term-later.Term <= maxLeap/2)
}

// after returns the term that follows this one and the others, leaving out those that no cluster can have reached.
func (t Term) after(others ...Term) Term {
	if t >= maxCount-2*maxLeap {
		t = 0
	}
	highest := t
	for _, other := range others {
		if other <= t+maxLeap {
			highest = max(highest, other)
		}
	}
	return highest + 1
}

// First returns the stamp that a promotion writes.
func (t Term) First() Stamp { return Stamp{t, 1} }

func (s Stamp) String() string {
	if s.IsZero() {
		return "none"
	}
	return fmt.Sprintf("%d.%d", s.Term, s.Seq)
}

// MarshalText writes "term.seq".
func (s Stamp) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%d.%d", s.Term, s.Seq), nil }

// UnmarshalText reads "term.seq".
func (s *Stamp) UnmarshalText(text []byte) (err error) {
	*s, err = ParseStamp(string(text))
	return err
}
