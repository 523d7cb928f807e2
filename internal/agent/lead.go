package agent

import (
	"context"
	"errors"
	"slices"
	"time"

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
		if !a.trackReplicas() && listens && a.isSteadyMaster(head) {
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

const (
	// stampInterval is the least time between two stamps that only tenant data
	// calls for. A stamp costs northd a full recompute before OVN 23.09.
	stampInterval = 10 * time.Minute
	// firstSync is how long a new master keeps the floor down while no follower
	// is in sync. Raising it would leave the master's the only eligible copy.
	firstSync = time.Minute
	// stampDelivery is how long followers get to receive a stamp before it becomes the floor.
	stampDelivery = 2 * time.Second
)

// keepFloor stamps and raises the floor when a replica has missed tenant data,
// and otherwise now and then. Only a live master can tell that a copy is stale.
func (a *Agent) keepFloor(ctx context.Context, view pacemaker.View) error {
	leading := a.leading()
	laggards, anyInSync := a.laggards(view)
	anyRunning := slices.ContainsFunc(laggards, func(node guard.Node) bool { return view.Hosts[node].Role == pacemaker.Unpromoted })
	if len(laggards) == 0 && !a.isStampDue() || !anyInSync && anyRunning && !a.isDue(leading.Since, firstSync) {
		return nil
	}
	witness := *view.Witness
	witness.Floor = a.notes.Head.Stamp.Next()
	if err := a.Servers.Stamp(ctx, witness.Floor); err != nil {
		return err
	}
	a.notes.Head.Stamp, leading.Stamped, leading.Dirty = witness.Floor, a.Clock.Now(), false
	survey, err := a.Files.Survey(ctx)
	if err != nil {
		leading.Dirty = true
		return err
	}
	witness.Counts, witness.FloorDigest = survey.Copy.Counts, survey.Copy.Digest
	a.await(ctx, stampDelivery, func() bool { return a.isDelivered(a.followerHosts(), false) })
	if err := a.Cluster.SetWitness(ctx, witness); err != nil {
		leading.Dirty = true
		return err
	}
	leading.Floor = witness.Floor
	for _, node := range laggards {
		leading.Replicas[node].Missed = false
		leading.Replicas[node].Raises++
		a.Log.Warnf("%s is not replicating and may have missed writes; raised the floor to %v, so it is not promoted without them", node, witness.Floor)
	}
	return nil
}

func (a *Agent) isSteadyMaster(head guard.Head) bool {
	return head == a.notes.Head && !a.isDue(a.notes.Audited, masterAudit) && !a.isStampDue()
}

func (a *Agent) isStampDue() bool {
	return a.leading().Dirty && a.isDue(a.leading().Stamped, stampInterval)
}
