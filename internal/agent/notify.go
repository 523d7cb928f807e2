package agent

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

const (
	// headStart is how long clients have a new master to themselves.
	headStart = 400 * time.Millisecond
	// sbDelivery bounds a demoted master's wait for a follower that may be dead.
	sbDelivery = 5 * time.Second
)

// Notify acts on Pacemaker's plan. Pacemaker ignores its result, and its time
// is outage time.
func (a *Agent) Notify(ctx context.Context, n ocf.Notification) error {
	self, following := string(a.Node), a.Memory.Following
	concernsMaster := func(nodes []string) bool { return following != nil && slices.Contains(nodes, string(following.Master)) }
	running := a.Servers.Processes()
	switch {
	case n.Event == "pre-stop" && slices.Contains(n.Stop, self):
		return a.withdraw(ctx)
	case running[ovn.NB] == process.ID{} || running[ovn.SB] == process.ID{}:
		return nil
	case n.Event == "post-demote" && slices.Contains(n.Demote, self):
		a.awaitFollowers(ctx)
		return nil
	case a.Memory.Leading != nil || a.isServing(ctx, n):
		if n.Event == "pre-stop" && a.Memory.Leading != nil {
			a.seeOff(n.Stop)
		}
		// The next monitor looks at who has come or gone.
		a.Memory.Audited = never
		return nil
	case n.Event == "pre-stop" && concernsMaster(n.Stop), n.Event == "pre-start" && concernsMaster(n.Start):
		// Whatever answers at the master's address next has passed no check.
		return a.park(ctx)
	case n.Event == "pre-promote":
		// The node that is promoted judges by this report, so the copy must stay as it says.
		if err := a.park(ctx); err != nil {
			return err
		}
		_, err := a.report(ctx)
		return err
	case n.Event == "post-promote":
		return a.afterPromotion(ctx)
	case n.Event == "pre-demote" && following == nil && !slices.Contains(n.Demote, self):
		// A replica that is not following yet could not be drained.
		return a.settle(ctx)
	case n.Event == "post-demote":
		return a.drain(ctx)
	case n.Event == "post-start" || n.Event == "post-stop":
		// Electing here spares a cold start the wait for a monitor.
		if slices.Contains(n.Stop, self) && n.Event == "post-stop" || a.isSteadyFollower(ctx, a.observe(ctx)) {
			return nil
		}
		return a.settle(ctx)
	}
	return nil
}

// afterPromotion follows the new master. It also comes when the promotion failed
// or was skipped, so only the CIB is believed.
func (a *Agent) afterPromotion(ctx context.Context) error {
	if !a.HasSentry() {
		return a.settle(ctx)
	}
	// The VIP waits for this notification, and the master's first clients would
	// wait for its dump to each follower. So the sentry follows, a moment later.
	a.Memory.Audited, a.Memory.FollowAfter, a.Memory.RetryUntil = never, a.Clock.Now().Add(headStart), never
	a.retryIf(true)
	return nil
}

// isServing recognises a master that the shell agent promoted and no monitor has seen yet.
func (a *Agent) isServing(ctx context.Context, n ocf.Notification) bool {
	return a.Memory.Following == nil && slices.Contains(n.Master, string(a.Node)) && a.observe(ctx).Both(ovn.Active)
}

// drain waits until the demoted master's last write has arrived, then stands
// for election. Pacemaker stops and promotes nothing until this has returned.
func (a *Agent) drain(ctx context.Context) error {
	view, err := a.Cluster.View(ctx)
	if err != nil {
		return errors.Join(err, a.park(ctx))
	}
	following, witness := a.Memory.Following, view.Witness
	if following == nil || !witness.IsSealed() || witness.Master != following.Master || !view.Hosts[following.Master].Online {
		if err := a.park(ctx); err != nil {
			return err
		}
		return a.elect(ctx, view)
	}
	wait, cancel := share(ctx, 0.85)
	defer cancel()
	// The VIP may have left the master, and nothing tells that from a slow link.
	limit := stampDelivery
	if following.Address == witness.Address {
		limit = time.Hour
	}
	if !a.await(wait, limit, func() bool { return a.hasDrained(wait, view) || a.isGone(wait, following) }) {
		a.Log.Warnf("the seal %v of %s did not arrive in time", witness.Seal, following.Master)
	}
	a.noteProgress(ctx, a.observe(ctx))
	return a.elect(ctx, view)
}

func (a *Agent) hasDrained(ctx context.Context, view pacemaker.View) bool {
	if head, err := a.Servers.Head(ctx); err != nil || !view.Witness.SealIsIn(head) {
		return false
	}
	survey, err := a.Files.Survey(ctx)
	return err == nil && survey.Copy.Counts == view.Witness.Counts
}

// isGone tells a master that will never send its seal from one behind a lossy link.
func (a *Agent) isGone(ctx context.Context, following *Following) bool {
	if a.Servers.OwnLink().IsValid() {
		return false
	}
	_, err := a.Servers.Ask(ctx, following.Address, false)
	return errors.Is(err, syscall.ECONNREFUSED)
}

// awaitFollowers is the demoted master's side of the drain. SB has no seal, so
// only the sender can tell that all of it has arrived.
func (a *Agent) awaitFollowers(ctx context.Context) {
	hosts := a.Memory.Draining
	a.Memory.Draining = nil
	a.await(ctx, sbDelivery, func() bool { return a.isDelivered(hosts, true) })
}
