package node

import (
	"context"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// Acceptor overrules the guard at an operator's word.
type Acceptor struct {
	Pacemaker pacemaker.Client
	View      pacemaker.View
	Policy    guard.Policy
	Log       events.Log
}

// Acceptor returns that of the host's resource.
func (h Host) Acceptor() Acceptor {
	return Acceptor{Pacemaker: h.Pacemaker, View: h.View(), Policy: h.Config.Policy, Log: h.Events()}
}

// Acceptance is the plan to allow one promotion of a node's copy.
type Acceptance struct {
	Node     guard.Node
	View     pacemaker.View
	Verdicts map[guard.Node]guard.Verdict
	Losses   []string
}

// IsNeeded reports whether the guard holds the copy back.
func (a Acceptance) IsNeeded() bool { return a.Verdicts[a.Node].Outcome != guard.Promote }

// Plan changes nothing.
func (a Acceptor) Plan(ctx context.Context, node guard.Node) (Acceptance, error) {
	view := a.Pacemaker.WithReports(ctx, a.View)
	election := view.Election()
	election.Now, election.Policy, election.Acceptance = time.Now(), a.Policy, nil
	return Acceptance{node, view, election.Decide(), election.Losses(node)}, checkAcceptable(view, node)
}

func checkAcceptable(view pacemaker.View, node guard.Node) error {
	report, reported := view.Reports[node]
	switch {
	case view.Master() != "":
		return fmt.Errorf("%s is the master, so there is nothing to accept; to take it out of service: pcs node standby %[1]s",
			view.Master())
	case !view.Quorate && !view.IgnoresQuorum:
		return fmt.Errorf("this partition has no quorum, so nothing can be promoted; see: pcs quorum status")
	case view.WitnessFault != nil:
		return fmt.Errorf("the witness cannot be read: %w; upgrade the agent, or remove it with: crm_attribute -n ovndb-witness -D",
			view.WitnessFault)
	case !reported:
		return fmt.Errorf("%s has not reported a copy: its replica is stopped, or runs the shell agent; see: pcs status", node)
	case report.Unreadable:
		return fmt.Errorf("on %s, %s; mend that, or move the file away, and restart the resource", node, report.Damage)
	}
	return nil
}

// Accept carries a plan out, unless the cluster has moved on while the operator was thinking.
func (a Acceptor) Accept(ctx context.Context, plan Acceptance) error {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	if now, err := a.Pacemaker.View(ctx); err != nil {
		return err
	} else if now.Master() != "" {
		return fmt.Errorf("nothing was changed: %s has been promoted in the meantime", now.Master())
	}
	report := plan.View.Reports[plan.Node]
	if err := agent.Accept(ctx, a.Pacemaker, guard.Acceptance{Node: plan.Node, Copy: report.Fingerprint()}); err != nil {
		return err
	}
	a.Log.Record(events.Override, report,
		"an operator accepted the copy on %s (stamp %v, %v)", plan.Node, report.Stamp, report.Counts)
	return nil
}
