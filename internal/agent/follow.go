package agent

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// isSteadyFollower reports whether nothing has changed since the last look at the cluster.
func (a *Agent) isSteadyFollower(ctx context.Context, seen daemon.Observed) bool {
	following := a.following()
	if following == nil || !following.Links[ovn.NB].Local.IsValid() || a.isDue(a.common.Audited, followerAudit) {
		return false
	}
	if !seen.Follow(following.Address) || seen[ovn.NB].Listens || seen[ovn.SB].Listens || !a.isStillLinked(following) {
		return false
	}
	head, err := a.Servers.Head(ctx)
	return err == nil && head == a.common.Head
}

// isLinked reports whether NB has a replication connection, and SB too unless it waits.
func (a *Agent) isLinked() bool {
	links := a.Servers.OwnLinks()
	return links[ovn.NB].Local.IsValid() && (links[ovn.SB].Local.IsValid() || a.following().waitsWithSB())
}

func (a *Agent) isStillLinked(following *Following) bool {
	_, nb := a.Servers.Recheck(following.Links[ovn.NB])
	_, sb := a.Servers.Recheck(following.Links[ovn.SB])
	if nb && sb {
		return true
	}
	links := a.Servers.OwnLinks()
	return links[ovn.NB].Local == following.Links[ovn.NB].Local && links[ovn.SB].Local == following.Links[ovn.SB].Local
}

// follow replicates from the master once it has passed the check, and publishes
// whether this copy could take over.
func (a *Agent) follow(ctx context.Context, view pacemaker.View, master guard.Node) error {
	a.unpromoted().WaitingSince = never
	var obstacle error
	if a.isLinkedTo(ctx, view, master) {
		obstacle = a.followSBIfDue(ctx, view.Witness)
	} else {
		obstacle = a.connect(ctx, view, master)
	}
	// A follower that is loading a large dump answers nothing, and its file is between two states.
	quick, cancel := context.WithTimeout(ctx, linkTimeout)
	seen := a.Servers.Observe(quick)
	cancel()
	synced := a.noteProgress(ctx, seen)
	if following := a.following(); following != nil {
		following.Syncing = !synced && obstacle == nil
	}
	if a.common.AheadOf.IsZero() {
		a.keepWitness(view)
	}
	report, err := a.report(ctx)
	if err != nil {
		return err
	}
	view.Reports = map[guard.Node]guard.Report{a.Node: report}
	verdict := a.election(view).Qualify(a.Node)
	hasStaleSB := view.Witness.HasStaleSB(report.Copy)
	status := followerStatus(master, verdict, obstacle, synced, hasStaleSB)
	if errors.Is(obstacle, errUnreachable) && status.text != view.Hosts[a.Node].Status {
		a.warn("follow "+string(master), obstacle)
	}
	// The shell agent writes no stamp, so nothing else would tell that its empty cloud has filled.
	mayFill := verdict.Has(guard.Empty) || verdict.Has(guard.Inconsistent)
	settled := obstacle == nil && synced && report.Link.IsValid() && report.SBLink.IsValid() && !mayFill && !hasStaleSB
	// The master begins a term above the witness on this disk, once it has heard of it.
	settled = settled && !verdict.Has(guard.Behind)
	a.retryIf(!settled)
	if err := a.show(ctx, view, ScoreFor(verdict), status); err != nil || !settled {
		return err
	}
	return a.noteSettled(ctx, report)
}

func followerStatus(master guard.Node, verdict guard.Verdict, obstacle error, synced, hasStaleSB bool) standing {
	switch {
	case errors.Is(obstacle, errUnreachable):
		return waitingFor("cannot reach the master, " + string(master))
	case obstacle != nil:
		return heldBack("not following %s: %v", master, obstacle)
	case !synced && verdict.Outcome != guard.Promote:
		return waitingFor("syncing from " + string(master))
	case hasStaleSB && verdict.Outcome == guard.Promote:
		return waitingFor("SB has missed writes of " + string(master))
	}
	return standingFor(verdict)
}

// noteSettled remembers what lets later monitors return early.
func (a *Agent) noteSettled(ctx context.Context, report guard.Report) (err error) {
	a.common.Head, err = a.Servers.Head(ctx)
	if err != nil {
		return err
	}
	links := a.Servers.OwnLinks()
	a.following().Head = a.common.Head
	if links[ovn.NB].Local == report.Link && links[ovn.SB].Local == report.SBLink {
		a.following().Links = links
	}
	// A stamp that arrived after the survey is not in the report yet.
	if a.common.Head == report.Head || a.common.Head.Stamp.IsZero() {
		a.common.Audited = a.Clock.Now()
	}
	a.compactAfterResyncs(ctx)
	return nil
}

// compactAfterResyncs has SB compacted once most of its log is copies that a resync has
// replaced. A restart replays them all, and a failover waits for that restart.
// NB's log stays: it is small, and "recover" needs it.
func (a *Agent) compactAfterResyncs(ctx context.Context) {
	survey, err := a.Files.Survey(ctx)
	sb := survey.Files[ovn.SB]
	if err != nil || 5*sb.RefilledAt <= 3*sb.Length {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, linkTimeout)
	defer cancel()
	_ = a.Files.RewriteFile(ctx, ovn.SB) // the server carries on alone
}

// isLinkedTo reports whether the servers are connected to the master that
// passed the check, at its best address.
func (a *Agent) isLinkedTo(ctx context.Context, view pacemaker.View, master guard.Node) bool {
	following := a.following()
	if following == nil || following.Master != master || !a.isLinked() {
		return false
	}
	seen := a.observe(ctx)
	if seen.Any(daemon.Busy) {
		return true
	}
	// Leaving master_ip for the master's own address is worth one resync, but not one at every audit.
	addresses := a.addressesOf(view, master)
	if len(addresses) > 1 && following.Address != addresses[0] && following.Head.Stamp.Term != view.Witness.Term {
		return false
	}
	return following.isFollowedBy(seen) && !seen[ovn.NB].Listens && !seen[ovn.SB].Listens
}

// noteProgress records, and reports, whether a follower has finished its sync.
func (a *Agent) noteProgress(ctx context.Context, seen daemon.Observed) bool {
	following := a.following()
	if following == nil || !seen.Follow(following.Address) || !seen.HaveSynced() {
		return false
	}
	a.common.Synced = true
	a.warn("drop the files from before the sync", a.Files.DropMarks())
	if head, err := a.Servers.Head(ctx); err == nil && head.Lineages != following.Head.Lineages {
		a.common.Predecessor = following.Head.Lineages
	}
	return true
}

const (
	// askTimeout bounds the questions to a master. After a promotion the VIP
	// waits for them, and the sentry asks again.
	askTimeout = 3 * time.Second
	// linkTimeout is how long a new follower waits for its connection, so that
	// its report can name it.
	linkTimeout = 200 * time.Millisecond
)

// errUnreachable marks a master that may have just died, which is no fault of the follower's.
var errUnreachable = errors.New("unreachable")

// addressesOf lists where a master may be reached, the best first. Its own
// address stays put while the VIP leaves early or arrives late.
func (a *Agent) addressesOf(view pacemaker.View, master guard.Node) []netip.Addr {
	if w := view.Witness; w != nil && w.Master == master && w.Address.IsValid() && !a.Config.Network.ReplicateViaMasterIP {
		return []netip.Addr{w.Address, a.Config.Network.MasterIP}
	}
	return []netip.Addr{a.Config.Network.MasterIP}
}

// connect checks a master, saves the copy if need be, and starts to replicate.
func (a *Agent) connect(ctx context.Context, view pacemaker.View, master guard.Node) error {
	address, theirs, err := a.ask(ctx, view, master)
	if err != nil {
		// The servers reconnect by themselves to whatever answers next. That is
		// safe only at the own address of a guarded master whose term goes on.
		f := a.following()
		if f == nil || f.Master != master || !view.Witness.Names(master, f.Head) || f.Address != view.Witness.Address {
			return errors.Join(err, a.park(ctx))
		}
		return err
	}
	a.common.AheadOf = guard.Superseded{}
	var sbWaits bool
	// Servers that the shell agent left following this master need no resync.
	if seen := a.observe(ctx); !seen.Follow(address) || !seen.HaveSynced() || !a.isLinked() {
		if err := a.prepareToFollow(ctx, view, found{master, address, theirs}); err != nil {
			return err
		}
		sbWaits = a.canSBWait(ctx, view.Witness, found{master, address, theirs})
	}
	a.startFollowing(master, address, theirs.Head)
	a.Log.Infof("following %s at %v (stamp %v)", master, address, theirs.Head.Stamp)
	return a.replicate(ctx, sbWaits)
}

// ask finds the master. One that the witness does not name must show that it
// takes writes, because the shell agent's followers listen too.
func (a *Agent) ask(ctx context.Context, view pacemaker.View, master guard.Node) (netip.Addr, daemon.Master, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var failures error
	for _, address := range a.addressesOf(view, master) {
		theirs, err := a.Servers.Ask(ctx, address, false)
		if err == nil && !view.Witness.Guards(master, theirs.Head) {
			theirs, err = a.Servers.Ask(ctx, address, true)
			if err == nil && !theirs.Writable {
				err = errors.New("it is read-only")
			}
		}
		if err == nil {
			return address, theirs, nil
		}
		failures = errors.Join(failures, fmt.Errorf("%v is %w: %w", address, errUnreachable, err))
	}
	return netip.Addr{}, daemon.Master{}, failures
}

// prepareToFollow readies the copy to be overwritten by the master's.
func (a *Agent) prepareToFollow(ctx context.Context, view pacemaker.View, master found) error {
	if err := a.park(ctx); err != nil {
		return err
	}
	// Sending it every row's removal and return would slow the resync.
	a.warn("stop the standby northd", a.Northd.StopStandby(ctx))
	// A resync first empties the copy, and would then find no room to fill it.
	if a.Files.Disk().IsFull() {
		return errors.New("disk full; free some space beside the databases")
	}
	survey, err := a.Files.Survey(ctx)
	if err != nil {
		return err
	}
	own, witness := survey.Copy, view.Witness
	if !witness.Guards(master.node, master.Head) {
		if reason := guard.MayFollow(own, master.node, master.Head, master.Counts, witness); reason != nil {
			return fmt.Errorf("%s (%s); to serve this copy instead: pcs node standby %s", reason.Message, reason.Code, master.node)
		}
		witness = nil
	}
	save := a.saver(snapshot.BeforeFollowing)
	if guard.HasOwnData(own, witness) {
		if err := a.saveBeforeFollowing(ctx, view, survey, master); err != nil {
			return err
		}
		save = func(context.Context) error { return nil }
	}
	a.common.Predecessor = guard.Lineages{}
	a.common.Synced = a.common.Synced && own.Lineages == master.Head.Lineages
	return a.replacing(func() error { return a.Files.PrepareToFollow(ctx, master.Schemas, save) })
}
