package agent

import (
	"context"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// followDelay is how long clients have a new master to themselves.
const followDelay = 400 * time.Millisecond

// Notify acts on Pacemaker's plan. Pacemaker ignores its result, and its time
// is outage time.
func (a *Agent) Notify(ctx context.Context, n ocf.Notification) error {
	self, running := string(a.Node), a.Servers.Processes()
	switch {
	case n.Event == "pre-stop" && slices.Contains(n.Stop, self):
		return a.Withdraw(ctx)
	case running[ovn.NB] == process.ID{} || running[ovn.SB] == process.ID{}:
	case n.Event == "post-demote" && slices.Contains(n.Demote, self):
		a.awaitFollowers(ctx)
	case a.leading() != nil || a.isServing(ctx, n):
		if n.Event == "pre-stop" && a.leading() != nil {
			a.noteStopping(n.Stop)
		}
		if n.Event == "post-start" && a.leading() != nil {
			// The sentry meets them as they connect.
			a.noteStarted(n.Start)
			a.common.RetryUntil = a.Clock.Now().Add(firstSync)
		}
		// The next monitor looks at who has come or gone.
		a.common.Audited = never
	default:
		return a.notifyUnpromoted(ctx, n)
	}
	return nil
}

func (a *Agent) notifyUnpromoted(ctx context.Context, n ocf.Notification) error {
	self, following := string(a.Node), a.following()
	concernsMaster := func(nodes []string) bool { return following != nil && slices.Contains(nodes, string(following.Master)) }
	switch {
	case n.Event == "pre-stop" && concernsMaster(n.Stop), n.Event == "pre-start" && concernsMaster(n.Start):
		// Whatever answers at the master's address next has passed no check.
		return a.park(ctx)
	case n.Event == "pre-promote":
		return a.beforePromotion(ctx, slices.Contains(n.Promote, self))
	case n.Event == "post-promote":
		return a.afterPromotion(ctx)
	case n.Event == "pre-demote" && (following == nil || following.SBDelayed) && !slices.Contains(n.Demote, self):
		// A database that is not following yet could not be drained.
		a.unpromoted().FollowAfter = never
		return a.settle(ctx)
	case n.Event == "post-demote":
		return a.drain(ctx)
	case n.Event == "post-start", n.Event == "post-stop" && !slices.Contains(n.Stop, self):
		// Electing here spares a cold start the wait for a monitor.
		if !a.isSteadyFollower(ctx, a.observe(ctx)) {
			return a.settle(ctx)
		}
	}
	return nil
}

// beforePromotion parks the copy, so that it stays as the report says by which the chosen node judges.
// That node publishes its own in promote, and only has it ready here.
func (a *Agent) beforePromotion(ctx context.Context, isChosen bool) (err error) {
	if err := a.park(ctx); err != nil {
		return err
	}
	if isChosen {
		_, err = a.Files.Survey(ctx)
	} else {
		_, err = a.report(ctx)
	}
	return err
}

// afterPromotion follows the new master. It also comes when the promotion failed
// or was skipped, so only the CIB is believed.
func (a *Agent) afterPromotion(ctx context.Context) error {
	if !a.HasSentry() {
		return a.settle(ctx)
	}
	// The VIP waits for this notification, and the master's first clients would
	// wait for its dump to each follower. So the sentry follows, a moment later.
	a.common.Audited, a.unpromoted().FollowAfter, a.common.RetryUntil = never, a.Clock.Now().Add(followDelay), never
	a.retryIf(true)
	return nil
}

// isServing recognises a master that the shell agent promoted and no monitor has seen yet.
func (a *Agent) isServing(ctx context.Context, n ocf.Notification) bool {
	return a.following() == nil && slices.Contains(n.Master, string(a.Node)) && a.observe(ctx).Both(daemon.Active)
}
