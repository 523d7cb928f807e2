package guard

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

const (
	// termsKept bounds the list. A copy that has missed more terms is compared row by row.
	termsKept = 10
	// baseDigits is as much of a digest as tells one state of a log from the others.
	baseDigits = 12
)

// TermID tells two terms with the same number apart, as a CIB that went back can give them.
type TermID string

// TermStart says how a term began.
type TermStart struct {
	Term Term   `json:"term"`
	ID   TermID `json:"id"`
	// From is a stamp of the term before. The new master had every write that precedes it, and the rows of Base.
	From Stamp  `json:"from,omitzero"`
	Base Digest `json:"base,omitzero"`
	// Accepted says that an operator chose the copy.
	Accepted bool `json:"accepted,omitzero"`
	// Replaces is the last stamp of the data that an operator gave up by a restore.
	Replaces Stamp `json:"replaces,omitzero"`
}

// NewTermStart returns the start of a witness's term, from a copy that had a stamp.
func NewTermStart(w Witness, from Stamp, now time.Time) TermStart {
	sum := sha256.Sum256(fmt.Append(nil, w.Master, now.UnixNano()))
	return TermStart{Term: w.Term, ID: TermID(fmt.Sprintf("%x", sum[:4])), From: from, Base: w.Base[:min(len(w.Base), baseDigits)]}
}

// Terms lists the last terms that a copy of NB has been through, the oldest first. NB itself
// carries the list, so it stays true of a copy whatever becomes of the CIB.
type Terms []TermStart

type storedTerms struct {
	Terms Terms `json:"terms"`
}

// ParseTerms reads what Encode wrote. Any client can write that, so what does not parse counts as no list.
func ParseTerms(text string) Terms {
	stored, _ := versioned.Decode[storedTerms](text)
	return stored.Terms.recent()
}

// Encode returns the stored form.
func (t Terms) Encode() string { return versioned.Encode(storedTerms{t}) }

// With returns the list with one more term.
func (t Terms) With(next TermStart) Terms { return append(slices.Clip(t), next).recent() }

func (t Terms) recent() Terms { return t[max(len(t)-termsKept, 0):] }

// apart returns what two lists have after the last term that they share.
func (t Terms) apart(other Terms) (own, theirs Terms) {
	for i, start := range slices.Backward(t) {
		if j := slices.Index(other, start); j >= 0 {
			return t[i+1:], other[j+1:]
		}
	}
	return t, other
}
