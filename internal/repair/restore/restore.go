// Package restore puts the databases back to an earlier state at an operator's word: source, plan, question, save, target.
package restore

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past"
)

// Timeout bounds a restore, during which monitors only presume.
const Timeout = 10 * time.Minute

// Target is where a state goes.
type Target interface {
	// Scratch returns a new directory for the state's files.
	Scratch() (string, error)
	// Plan changes nothing. It fails if the target cannot take the state.
	Plan(ctx context.Context, state past.State, scratch string) (Plan, error)
}

// TargetOn returns the cluster that a host is part of.
func TargetOn(h node.Host) Target {
	if h.RunsRaft() {
		return raftTarget{h}
	}
	return replicaTarget{h}
}

// Plan is what a restore would do.
type Plan struct {
	State past.State
	// Present and Wanted describe the two copies, if the rows are compared. Effects is the result.
	Present, Wanted string
	Effects         Effects
	// Remarks are sentences about all else that it does.
	Remarks []string
	// IsHarmless says that it replaces nothing, and needs no question.
	IsHarmless bool

	// run returns what it has done, in sentences.
	run     func(context.Context) ([]string, error)
	scratch string
}

// NewPlan finds a state, and plans its restore. It changes nothing. Close follows.
func NewPlan(ctx context.Context, source past.Source, want past.Want, target Target) (plan Plan, err error) {
	scratch, err := target.Scratch()
	if err != nil {
		return plan, err
	}
	state, err := source.State(ctx, want, scratch)
	if err == nil {
		plan, err = target.Plan(ctx, state, scratch)
	}
	plan.scratch = scratch
	if err != nil {
		plan.Close()
	}
	return plan, err
}

// Run saves what the plan replaces, and carries it out. Once begun, that is better finished than interrupted.
func (p Plan) Run(ctx context.Context) (outcome []string, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
	defer cancel()
	return p.run(ctx)
}

// Close removes the state's files.
func (p Plan) Close() { os.RemoveAll(p.scratch) }

func (p *Plan) remark(format string, args ...any) {
	p.Remarks = append(p.Remarks, fmt.Sprintf(format, args...))
}

func inTempDir() (string, error) { return os.MkdirTemp("", "ovndb-restore-") }
