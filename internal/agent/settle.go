package agent

import (
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// settle brings an unpromoted node into line with the cluster: it follows the
// master if there is one, and otherwise stands for election.
func (a *Agent) settle(ctx context.Context) error {
	if seen := a.observe(ctx); seen.Any(daemon.Active) {
		if a.leading() == nil {
			a.Log.Warnf("a server is active although %s is not promoted (%v); parking it", a.Node, seen)
		}
		if err := a.park(ctx); err != nil {
			return err
		}
	}
	a.stopLeading()
	view, err := a.Pacemaker.View(ctx)
	if err != nil {
		a.common.Audited = never
		a.retryIf(true)
		return err
	}
	return a.settleIn(ctx, view)
}

func (a *Agent) settleIn(ctx context.Context, view pacemaker.View) error {
	a.common.Audited = never
	if master := view.Master(); master != "" && master != a.Node {
		return a.follow(ctx, view, master)
	}
	// A master that is being demoted still sends its last writes.
	if f := a.following(); f == nil || !view.Hosts[f.Master].Online || !a.isLinked() && !a.lacksSeal(ctx, view) {
		if err := a.park(ctx); err != nil {
			return err
		}
	}
	return a.elect(ctx, view)
}

// park stops following and serving, and leaves the copy at rest.
func (a *Agent) park(ctx context.Context) error {
	seen := a.observe(ctx)
	a.noteProgress(ctx, seen)
	if seen.Any(daemon.Active) {
		a.warn("stop northd", a.stopNorthd(ctx))
	}
	a.common.Audited = never
	a.stopLeading()
	if a.following() != nil {
		seen = a.killFrozen(ctx, seen)
	}
	if !seen.IsParked() {
		if err := a.Servers.Park(ctx); err != nil {
			return err
		}
	}
	wasFollowing := a.following() != nil || seen[ovn.NB].Follows || seen[ovn.SB].Follows
	a.startWaiting()
	if !wasFollowing || seen.Any(daemon.Down) {
		return nil
	}
	return a.rollBack(ctx)
}

// killFrozen ends a follower's server that cannot be parked. Once it ran again, it would copy whatever answers at its master's address.
func (a *Agent) killFrozen(ctx context.Context, seen daemon.Observed) daemon.Observed {
	for _, db := range ovn.Both {
		if seen[db].State == daemon.Frozen {
			a.Log.Warnf("%v is frozen and cannot stop replicating; killing it", db)
			a.warn("kill it", a.Servers.Kill(ctx, db))
			seen[db] = daemon.Observation{State: daemon.Down}
		}
	}
	return seen
}

// elect publishes the guard's verdict on this node while there is no master.
func (a *Agent) elect(ctx context.Context, view pacemaker.View) error {
	if a.unpromoted().WaitingSince.IsZero() {
		a.unpromoted().WaitingSince = a.Clock.Now()
	}
	a.keepWitness(view)
	report, err := a.report(ctx)
	if err != nil {
		return err
	}
	view = a.withReports(ctx, view, report)
	verdict := a.election(view).Decide()[a.Node]
	// These two can change with the peers' next reports, or with time.
	a.retryIf(verdict.Outcome == guard.Wait || verdict.Has(guard.Shrunk))
	return a.show(ctx, view, ScoreFor(verdict), standingFor(verdict))
}

// Retry is for the sentry. Between monitors it retries what the node is waiting
// for, so that a wait ends when its cause does.
func (a *Agent) Retry(ctx context.Context) error {
	if !a.Clock.Now().Before(a.common.RetryUntil) {
		return nil
	}
	view, err := a.Pacemaker.View(ctx)
	if err != nil {
		return err
	}
	if view.Hosts[a.Node].Unmanaged {
		return a.followSBInMaintenance(ctx, view)
	}
	switch seen := a.observe(ctx); {
	case a.leading() != nil && seen.Both(daemon.Active):
		return a.hearFollowers(ctx, view, seen)
	case a.leading() == nil && seen.Both(daemon.Backup):
		return a.settleIn(ctx, view)
	}
	return nil
}

// retryWindow is how long, beyond the guard's patience, the sentry keeps retrying.
const retryWindow = time.Minute

func (a *Agent) retryIf(unsettled bool) {
	switch {
	case !unsettled:
		a.common.RetryUntil = never
	case a.common.RetryUntil.IsZero():
		a.common.RetryUntil = a.Clock.Now().Add(a.Config.Policy.Patience + retryWindow)
	}
}
