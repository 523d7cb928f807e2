package guard

import (
	"fmt"
	"slices"
)

// Outcome is the guard's answer for one copy.
type Outcome string

// The outcomes.
const (
	Promote Outcome = "promote"
	Wait    Outcome = "wait"
	Refuse  Outcome = "refuse"
)

// Code names a reason. The codes are a public interface.
type Code string

// Reasons to refuse.
const (
	Damaged      Code = "damaged"
	Empty        Code = "empty"
	Foreign      Code = "foreign"
	Behind       Code = "behind"
	Shrunk       Code = "shrunk"
	Inconsistent Code = "inconsistent"
	Schema       Code = "schema"
	Restored     Code = "restored"
	BadWitness   Code = "witness"
)

// Reasons to wait.
const (
	Absent    Code = "absent"
	Outranked Code = "outranked"
)

// Reason is one ground for a verdict, with the values that were compared.
type Reason struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func because(code Code, format string, args ...any) *Reason {
	return &Reason{code, fmt.Sprintf(format, args...)}
}

// Ground is why a copy may be promoted.
type Ground string

// The grounds for a promotion.
const (
	Accepted   Ground = "an operator accepted this copy"
	Sealed     Ground = "it has the seal of the last clean demotion"
	NewCluster Ground = "this is a new cluster, and no node holds data"
	Sound      Ground = "it is sound and no better copy is within reach"
)

// Preference orders the copies that may be promoted.
type Preference int

// The preferences, lowest first.
const (
	LastResort Preference = iota - 1
	Ordinary
	Preferred
	Chosen
)

// Verdict is the guard's decision on one copy.
type Verdict struct {
	Outcome Outcome
	// Reasons explains Wait and Refuse, the weightiest first.
	Reasons []Reason
	// Ground and Preference go with Promote.
	Ground     Ground
	Preference Preference
}

// Has reports whether one of the reasons has that code.
func (v Verdict) Has(code Code) bool {
	return slices.ContainsFunc(v.Reasons, func(r Reason) bool { return r.Code == code })
}

// Explain gives the verdict in one sentence, with what to run next.
func (v Verdict) Explain() string {
	if v.Outcome == Promote {
		return string(v.Ground)
	}
	return fmt.Sprintf("%s (%s); see: ovndb-ocf status", v.Reasons[0].Message, v.Reasons[0].Code)
}

// Problem is something wrong, with the command that mends it and where to run that.
type Problem struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Command string `json:"command,omitzero"`
	Where   string `json:"where,omitzero"`
}
