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

// ParseStamp parses "term.seq".
func ParseStamp(text string) (Stamp, error) {
	termText, seqText, _ := strings.Cut(text, ".")
	// 31 bits leave room to count on from whatever a client may have written.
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
