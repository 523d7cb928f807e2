package agent

import (
	"context"
	"errors"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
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
	return links[ovn.NB].Local.IsValid() && (links[ovn.SB].Local.IsValid() || a.following().isSBDelayed())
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
// passed the check, at its best address. SB counts once its delay is over.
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
