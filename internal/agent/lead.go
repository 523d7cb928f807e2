package agent

import (
	"context"
	"errors"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// lead is the master's part of monitor.
func (a *Agent) lead(ctx context.Context, seen daemon.Observed) error {
	// Pacemaker runs the first monitor before it starts the VIP, and the sentry is meeting the followers.
	if leading := a.leading(); leading != nil && !a.isDue(leading.Since, 2*followDelay) && a.HasSentry() {
		return nil
	}
	head, err := a.Servers.Head(ctx)
	if err != nil {
		return err
	}
	if a.leading() != nil {
		// An empty NB that the witness has not accepted would have northd empty SB.
		if head.Lineages == a.common.Head.Lineages && a.superviseNorthd(ctx) {
			a.countNorthdRestart()
		}
		if !a.trackFollowers() && seen.Listen() && a.isSteadyMaster(head) {
			return nil
		}
	}
	return a.auditAndMend(ctx, head, seen)
}

// auditAndMend also looks after the listeners. Monitors can then return early for a while.
func (a *Agent) auditAndMend(ctx context.Context, head guard.Head, seen daemon.Observed) error {
	a.common.Audited = never
	witness, err := a.audit(ctx, head)
	if witness == nil {
		return err
	}
	a.warn("mend the Connection rows", a.Servers.MendConnections(ctx, witness.Address))
	if !seen.Listen() {
		a.Log.Warnf("the master had no listener; opening it")
		a.warn("open it", a.reopen(ctx))
	}
	// A master whose disk is full looks at every monitor for a follower to hand over to.
	if err == nil && a.common.Disk != guard.DiskFull {
		a.common.Audited = a.Clock.Now()
	}
	return err
}

func (a *Agent) reopen(ctx context.Context) error {
	counts, err := a.Servers.Counts(ctx)
	if err != nil {
		return err
	}
	return a.open(ctx, counts)
}

// audit is the master's look at the cluster. It returns the witness, unless something stands in this master's way.
func (a *Agent) audit(ctx context.Context, head guard.Head) (*guard.Witness, error) {
	view, err := a.Pacemaker.View(ctx)
	if err != nil {
		return nil, err
	}
	view, obstacle, err := a.record(ctx, view, head)
	switch {
	case err != nil:
		return nil, err
	case obstacle != nil:
		return nil, a.showObstacle(ctx, view, *obstacle)
	}
	// The loss is told of before the doubt is cleared.
	err = a.publishLosses(ctx, view)
	if view.Quorate && err == nil {
		view, err = a.clearPossibleLoss(ctx, view)
	}
	if view.Quorate {
		err = errors.Join(err, a.keepFloors(ctx, view), a.mendSBStamp(ctx))
	}
	if successor := a.successor(ctx, view); successor != "" {
		obstacle := guard.Reason{Code: guard.Behind, Message: string(successor) + " has every write of this copy, and more"}
		return nil, errors.Join(err, a.showObstacle(ctx, view, obstacle))
	}
	return view.Witness, errors.Join(err, a.show(ctx, view, masterScore, standing{}))
}

func (a *Agent) showObstacle(ctx context.Context, view pacemaker.View, obstacle guard.Reason) error {
	a.common.Audited = never
	if obstacle.Code == guard.BadWitness {
		return a.show(ctx, view, masterScore, heldBack("serving unguarded: %s", obstacle.Message))
	}
	return a.show(ctx, view, pacemaker.Never, heldBack("stepping down: %s (%s)", obstacle.Message, obstacle.Code))
}

// hearFollowers is the master's part of Retry, while replicas start or connect. Once all have, its audit spares a monitor that.
func (a *Agent) hearFollowers(ctx context.Context, view pacemaker.View, seen daemon.Observed) error {
	view = a.withReports(ctx, view, guard.Report{})
	if view.Witness.Names(a.Node, a.common.Head) {
		if haveAllCome := a.learnLinks(view); !haveAllCome && !a.hasNews(view) {
			return nil
		}
	}
	head, err := a.Servers.Head(ctx)
	if err != nil {
		return err
	}
	return a.auditAndMend(ctx, head, seen)
}

// hasNews reports whether a replica has returned with something that should not wait for a monitor.
func (a *Agent) hasNews(view pacemaker.View) bool {
	for _, report := range view.Reports {
		if len(report.Lost) > 0 || !report.AheadOf.IsZero() {
			return true
		}
	}
	return len(a.checked(view)) > 0 || view.Election().Witness != view.Witness
}

func (a *Agent) isSteadyMaster(head guard.Head) bool {
	return head == a.common.Head && !a.isDue(a.common.Audited, masterAudit) && !a.isStampDue()
}
