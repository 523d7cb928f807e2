package agent

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

const (
	// stampInterval is the least time between two stamps that only tenant data
	// calls for. A stamp costs northd a full recompute before OVN 23.09.
	stampInterval = 10 * time.Minute
	// firstSync is how long a new master keeps the floor down while no follower
	// is in sync. Raising it would leave the master's the only eligible copy.
	firstSync = time.Minute
	// writeback is how long Linux may keep a write in memory, with a monitor's interval to spare.
	writeback = 45 * time.Second
	// stampDelivery is how long followers get to receive a stamp before it becomes the floor.
	stampDelivery = 2 * time.Second
)

// trackReplicas notes new tenant data and who may have missed it. It reports
// whether that calls for a look at the cluster.
func (a *Agent) trackReplicas() (news bool) {
	leading := a.Memory.Leading
	var changed bool
	changed, leading.Position = a.Files.ChangedSince(leading.Position)
	if changed {
		leading.Dirty, leading.Changed = true, a.Clock.Now()
	}
	links := a.replicaLinks()
	for _, replica := range leading.Replicas {
		if link, confirmed := replica.confirm(links); confirmed {
			// What is still on its way is lost if the link breaks.
			*replica = Replica{Link: replica.Link, Local: link.Local, Trusted: replica.Trusted, Missed: !link.Drained && (changed || replica.Missed)}
			continue
		}
		// Replicated writes are never durable, so a power cut also takes the last few.
		replica.Missed = replica.Missed || changed || !replica.Stopped && replica.Raises == 0 && !a.isDue(leading.Changed, writeback)
		news = news || changed || replica.lags()
	}
	return news
}

// replicaLinks lists all of the host's connections only if a replica's is not where it was.
func (a *Agent) replicaLinks() (links []ovn.Link) {
	for _, replica := range a.Memory.Leading.Replicas {
		if link, found := a.Servers.Recheck(ovn.Link{DB: ovn.NB, Local: replica.Local, Peer: replica.Link}); found {
			links = append(links, link)
		} else if replica.Link.IsValid() {
			return a.Servers.Links()
		}
	}
	return links
}

// lags reports whether the floor must rise for the replica. At the first raise
// it may have had all the data after all; the second follows a write that it
// cannot have, and leaves it behind for good.
func (r *Replica) lags() bool { return r.Missed && r.Raises < 2 }

// confirm finds the replica's link, if that is alive.
func (r *Replica) confirm(links []ovn.Link) (link ovn.Link, confirmed bool) {
	for _, link := range links {
		if link.DB == ovn.NB && link.Peer == r.Link {
			return link, !link.Stalled
		}
	}
	return link, r.Trusted
}

// seeOff hears of replicas that are about to stop. One may have synced since the
// floor passed it, unseen by any monitor. If it has everything now, only later
// writes count against it.
func (a *Agent) seeOff(nodes []string) {
	a.trackReplicas()
	for _, node := range nodes {
		if replica := a.Memory.Leading.Replicas[guard.Node(node)]; replica != nil {
			replica.Raises, replica.Trusted, replica.Stopped = 0, false, !replica.Missed
		}
	}
}

// laggards brings the replicas up to date from their reports. It returns those
// that have missed tenant data and could still be promoted, and whether any is in sync.
func (a *Agent) laggards(view pacemaker.View) (laggards []guard.Node, anyInSync bool) {
	leading, links := a.Memory.Leading, a.Servers.Links()
	known := leading.Replicas
	leading.Replicas = map[guard.Node]*Replica{}
	silent := view.Election().Silent
	for _, node := range view.Nodes() {
		report, reported := view.Reports[node]
		// A banned node keeps its copy, and so is a replica as long as it has a score.
		if _, expected := silent[node]; node == a.Node || !reported && !expected && view.Hosts[node].Score == nil && known[node] == nil {
			continue
		}
		replica := known[node]
		if replica == nil {
			replica = &Replica{Missed: leading.Dirty || leading.Unknown}
		}
		leading.Replicas[node] = replica
		running := view.Hosts[node].Role == pacemaker.Unpromoted
		if reported {
			replica.Link = report.Link
		}
		replica.Trusted = running && (view.IsUnguarded(node) || report.Indirect && report.Link.IsValid())
		switch _, confirmed := replica.confirm(links); {
		case confirmed:
			anyInSync, replica.Raises = true, 0
		case reported && report.Lineages == view.Witness.Lineages && !report.Stamp.Below(view.Witness.Floor):
			replica.Raises = 0
			fallthrough
		default:
			if replica.lags() {
				laggards = append(laggards, node)
			}
		}
	}
	return laggards, anyInSync
}

// meetFollowers learns the followers' links as they connect to a new master.
// Until then, one that left would count as having missed every write of the term.
func (a *Agent) meetFollowers(view pacemaker.View) {
	if !view.Witness.Names(a.Node, a.Memory.Head) {
		return
	}
	a.laggards(view)
	a.trackReplicas()
	links := a.Servers.Links()
	for node, replica := range a.Memory.Leading.Replicas {
		if _, confirmed := replica.confirm(links); !confirmed && view.Hosts[node].Role == pacemaker.Unpromoted {
			return
		}
	}
	a.Memory.RetryUntil = never
}

// keepFloor stamps and raises the floor when a replica has missed tenant data,
// and otherwise now and then. Only a live master can tell that a copy is stale.
func (a *Agent) keepFloor(ctx context.Context, view pacemaker.View) error {
	leading := a.Memory.Leading
	laggards, anyInSync := a.laggards(view)
	anyRunning := slices.ContainsFunc(laggards, func(node guard.Node) bool { return view.Hosts[node].Role == pacemaker.Unpromoted })
	if len(laggards) == 0 && !a.isStampDue() || !anyInSync && anyRunning && !a.isDue(leading.Since, firstSync) {
		return nil
	}
	witness := *view.Witness
	witness.Floor = a.Memory.Head.Stamp.Next()
	if err := a.Servers.Stamp(ctx, witness.Floor); err != nil {
		return err
	}
	a.Memory.Head.Stamp, leading.Stamped, leading.Dirty = witness.Floor, a.Clock.Now(), false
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

// followerHosts lists the addresses that replicas have reported to connect from.
func (a *Agent) followerHosts() (hosts []netip.Addr) {
	for _, replica := range a.Memory.Leading.Replicas {
		if replica.Link.IsValid() {
			hosts = append(hosts, replica.Link.Addr())
		}
	}
	return hosts
}

// isDelivered reports whether some hosts have received all that was sent to
// them, leaving out links that have stalled unless told to be patient.
func (a *Agent) isDelivered(hosts []netip.Addr, patient bool) bool {
	return !slices.ContainsFunc(a.Servers.Links(), func(link ovn.Link) bool {
		return slices.Contains(hosts, link.Peer.Addr()) && !link.Drained && (patient || !link.Stalled)
	})
}

func (a *Agent) isStampDue() bool {
	return a.Memory.Leading.Dirty && a.isDue(a.Memory.Leading.Stamped, stampInterval)
}
