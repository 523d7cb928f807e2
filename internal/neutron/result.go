package neutron

import (
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// The files beside NB's journal by which the process that asks Neutron tells the node's others of its work.
const (
	ResultFile = "neutron.json"
	// RunningLock is held while it runs, and JudgingLock while Neutron answers and is not suspect.
	RunningLock = "neutron.lock"
	JudgingLock = "neutron-judging.lock"
)

// CheckInterval is the longest time between two of its comparisons.
const CheckInterval = 3 * time.Minute

// Result is what it has last found.
type Result struct {
	// Time is that of the last comparison that ended, or zero.
	Time    time.Time `json:"time,omitzero"`
	Rows    int       `json:"rows"`
	Missing int       `json:"missing"`
	Surplus int       `json:"surplus"`
	Behind  int       `json:"behind"`
	Ahead   int       `json:"ahead"`
	// Suspicion is the comparison's.
	Suspicion string `json:"suspicion,omitzero"`
	// Failure says why there has been none from FailingSince on.
	Failure      string    `json:"failure,omitzero"`
	FailingSince time.Time `json:"failing_since,omitzero"`
	// Unmended says why a hold, a loss of ports in use, or some lost writes are left to an operator.
	Unmended string `json:"unmended,omitzero"`
}

// Count returns the number of differences in one state.
func (r Result) Count(state State) int {
	return map[State]int{Missing: r.Missing, Surplus: r.Surplus, Behind: r.Behind, Ahead: r.Ahead}[state]
}

// Differences counts them in all states.
func (r Result) Differences() int { return r.Missing + r.Surplus + r.Behind + r.Ahead }

// With returns the result after a comparison.
func (r Result) With(c Comparison, now time.Time) Result {
	return Result{
		Time: now.UTC(), Rows: c.Rows, Suspicion: c.Suspicion, Unmended: r.Unmended,
		Missing: c.Count(Missing), Surplus: c.Count(Surplus), Behind: c.Count(Behind), Ahead: c.Count(Ahead),
	}
}

// WithFailure returns the result after an attempt that has failed.
func (r Result) WithFailure(err error, now time.Time) Result {
	r.Failure = err.Error()
	if r.FailingSince.IsZero() {
		r.FailingSince = now.UTC()
	}
	return r
}

// ReadResult reads a ResultFile.
func ReadResult(path string) (Result, error) { return statefile.Read[Result](path) }
