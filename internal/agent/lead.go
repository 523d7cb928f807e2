package agent

import (
	"context"
	"errors"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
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
	listens := seen[ovn.NB].Listens && seen[ovn.SB].Listens
	if a.leading() != nil {
		// An empty NB that the witness has not accepted would have northd empty SB.
		if head.Lineages == a.notes.Head.Lineages && a.superviseNorthd(ctx) {
			a.countNorthdRestart()
		}
		news := a.trackReplicas()
		if !news && listens && head == a.notes.Head && !a.isDue(a.notes.Audited, masterAudit) && !a.isStampDue() {
			return nil
		}
	}
	a.notes.Audited = never
	view, err := a.Cluster.View(ctx)
	if err != nil {
		return err
	}
	view, obstacle, err := a.record(ctx, view, head)
	switch {
	case err != nil:
		return err
	case obstacle != nil && obstacle.Code == guard.BadWitness:
		return a.show(ctx, view, masterScore, heldBack("serving unguarded: %s", obstacle.Message))
	case obstacle != nil:
		return a.show(ctx, view, pacemaker.Never, heldBack("stepping down: %s (%s)", obstacle.Message, obstacle.Code))
	}
	a.warn("mend the Connection rows", a.Servers.MendConnections(ctx, view.Witness.Address))
	if !listens {
		a.Log.Warnf("the master had no listener; opening it")
		a.warn("listen", a.Servers.Listen(ctx))
	}
	if view.Quorate {
		err = a.keepFloor(ctx, view)
	}
	// A master whose disk is full looks for a successor at every monitor.
	if err == nil && a.notes.Disk != guard.DiskFull {
		a.notes.Audited = a.Clock.Now()
	}
	return errors.Join(err, a.show(ctx, view, masterScore, standing{}))
}
