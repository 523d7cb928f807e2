package agent

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// sbDelivery bounds a demoted master's wait for a follower that may be dead.
const sbDelivery = 5 * time.Second

// drain waits until the demoted master's last write has arrived, then stands
// for election. Pacemaker stops and promotes nothing until this has returned.
func (a *Agent) drain(ctx context.Context) error {
	view, err := a.Pacemaker.View(ctx)
	if err != nil {
		return errors.Join(err, a.park(ctx))
	}
	a.resumeFollowing(ctx, view.Witness)
	following, witness := a.following(), view.Witness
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
	began := a.Clock.Now()
	if !a.await(wait, limit, func() bool { return a.hasDrained(wait, view, began) || a.isGone(wait, following) }) {
		a.Log.Warnf("the seal %v of %s did not arrive in time", witness.Seal, following.Master)
	}
	a.noteProgress(ctx, a.observe(ctx))
	return a.elect(ctx, view)
}

// resumeFollowing goes by the servers, where an action was killed after it had pointed them at the master that is now sealed.
func (a *Agent) resumeFollowing(ctx context.Context, witness *guard.Witness) {
	if !witness.IsSealed() || a.following() != nil && a.following().Master == witness.Master {
		return
	}
	seen := a.observe(ctx)
	if !seen.Both(daemon.Backup) || !witness.Address.IsValid() || seen[ovn.NB].Master != witness.Address {
		return
	}
	a.startFollowing(witness.Master, witness.Address, guard.Head{Lineages: witness.Lineages, Stamp: witness.Seal})
	a.following().Syncing, a.following().SBDelayed = !seen.HaveSynced(), !seen[ovn.SB].Follows
}

func (a *Agent) hasDrained(ctx context.Context, view pacemaker.View, began time.Time) bool {
	if head, err := a.Servers.Head(ctx); err != nil || !view.Witness.SealIsIn(head) {
		return false
	}
	// SB may be waiting for a large dump, or be behind a lossy link, or cut off for good.
	isInVain := func() bool { return !a.isLinked() || a.isDue(began, 2*(sbDelivery+SBDelay(view.Witness.Counts))) }
	// Until its dump has come, SB is as the term began, which may have the seal's counts too.
	if f := a.following(); f.Syncing && !f.SBDelayed && !a.observe(ctx).HaveSynced() && !isInVain() {
		return false
	}
	survey, err := a.Files.Survey(ctx)
	if err != nil {
		return false
	}
	if view.Witness.HasStaleSB(survey.Copy) {
		return isInVain()
	}
	return survey.Copy.Counts.Match(view.Witness.Counts)
}

// isGone tells a master that will never send its seal from one behind a lossy link.
func (a *Agent) isGone(ctx context.Context, following *Following) bool {
	if a.isLinked() {
		return false
	}
	_, err := a.Servers.Ask(ctx, following.Address, false)
	return errors.Is(err, syscall.ECONNREFUSED)
}

// awaitFollowers is the demoted master's side of the drain. SB has no seal, so
// only the sender can tell that all of it has arrived.
func (a *Agent) awaitFollowers(ctx context.Context) {
	if sealed, is := a.state.(*Sealed); is {
		a.startWaiting()
		a.await(ctx, sbDelivery, func() bool { return a.isDelivered(sealed.Followers, true) })
	}
}

// lacksSeal reports whether the followed master has sealed its term and the seal has yet to arrive.
func (a *Agent) lacksSeal(ctx context.Context, view pacemaker.View) bool {
	following := a.following()
	if following == nil || !view.Witness.IsSealed() || !view.Witness.Names(following.Master, following.Head) {
		return false
	}
	head, err := a.Servers.Head(ctx)
	return errors.Is(err, context.DeadlineExceeded) || err == nil && !view.Witness.SealIsIn(head)
}
