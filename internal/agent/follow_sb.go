package agent

import (
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// A follower's dump keeps the master's SB from answering anybody, just when northd and the hypervisors have a
// failover's backlog for it. So in a new term followers replicate NB at once, since it has users' writes, and SB
// a while later. Until then they keep the SB that the term began with.
const (
	// sbDelayPerPort is the time of a few of northd's recomputes.
	sbDelayPerPort = 500 * time.Microsecond
	longestSBDelay = 30 * time.Second
)

// SBDelay is how long the followers of a new master leave its SB alone.
func SBDelay(cloud guard.Counts) time.Duration {
	return min(time.Duration(cloud.Ports)*sbDelayPerPort, longestSBDelay)
}

// isWithinSBDelay reports whether the delay of a promotion that this node was told of is still running.
func (a *Agent) isWithinSBDelay(witness *guard.Witness) bool {
	return witness != nil && !a.isDue(a.unpromoted().FollowAfter, SBDelay(witness.Counts))
}

// mayDelaySB reports whether a parked copy would be fit to serve with the master's NB and its own SB.
func (a *Agent) mayDelaySB(ctx context.Context, witness *guard.Witness, master found) bool {
	if !a.isWithinSBDelay(witness) || !witness.Guards(master.node, master.Head) || !a.common.Synced {
		return false
	}
	survey, err := a.Files.Survey(ctx)
	return err == nil && survey.Copy.Lineages == witness.Lineages && !witness.HasStaleSB(survey.Copy)
}

// replicate points the servers at the master that has passed the check.
func (a *Agent) replicate(ctx context.Context, delaysSB bool) error {
	following := a.following()
	if err := a.Servers.Follow(ctx, following.Address, ovn.Pair[bool]{ovn.NB: true, ovn.SB: !delaysSB}); err != nil {
		return err
	}
	following.SBDelayed = delaysSB
	a.await(ctx, linkTimeout, a.isLinked)
	return nil
}

// followSBIfDue ends the wait.
func (a *Agent) followSBIfDue(ctx context.Context, witness *guard.Witness) error {
	if !a.following().SBDelayed || a.isWithinSBDelay(witness) {
		return nil
	}
	a.Log.Infof("following the SB of %s too", a.following().Master)
	return a.replicate(ctx, false)
}

// followSBInMaintenance ends the wait although no monitor runs, as long as NB follows the master that has passed the check.
func (a *Agent) followSBInMaintenance(ctx context.Context, view pacemaker.View) error {
	if !a.following().isSBDelayed() || !a.isLinkedTo(ctx, view, view.Master()) {
		return nil
	}
	return a.followSBIfDue(ctx, view.Witness)
}

// isFollowedBy reports whether the servers are pointed at the master, as far as they are meant to be.
func (f *Following) isFollowedBy(seen daemon.Observed) bool {
	if f.SBDelayed {
		return seen.Both(daemon.Backup) && seen[ovn.NB].Master == f.Address
	}
	return seen.Follow(f.Address)
}
