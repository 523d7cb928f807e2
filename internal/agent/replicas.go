package agent

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// writeback is how long Linux may keep a write in memory, with a monitor's interval to spare.
const writeback = 45 * time.Second

// Replica is what the master knows of another node.
type Replica struct {
	// Link is the replica's connection, and Trusted says that it runs but has none to check.
	Link    netip.AddrPort `json:"link,omitzero"`
	Trusted bool           `json:"trusted,omitzero"`
	// Local is this end of the link, once that has been found.
	Local netip.AddrPort `json:"local,omitzero"`
	// Missed says that tenant data may have changed without it, since it was last
	// confirmed in sync or the floor was last raised for it. Raises counts those.
	Missed bool `json:"missed,omitzero"`
	Raises int  `json:"raises,omitzero"`
	// Stopped says that it left by a clean stop.
	Stopped bool `json:"stopped,omitzero"`
}

// trackReplicas notes new tenant data and who may have missed it. It reports
// whether that calls for a look at the cluster.
func (a *Agent) trackReplicas() (news bool) {
	leading := a.leading()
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
func (a *Agent) replicaLinks() (links []daemon.Link) {
	for _, replica := range a.leading().Replicas {
		if link, found := a.Servers.Recheck(daemon.Link{DB: ovn.NB, Local: replica.Local, Peer: replica.Link}); found {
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
func (r *Replica) confirm(links []daemon.Link) (link daemon.Link, confirmed bool) {
	for _, link := range links {
		if link.DB == ovn.NB && link.Peer == r.Link {
			return link, !link.Stalled
		}
	}
	return link, r.Trusted
}

// noteStopping hears of replicas that are about to stop. One may have synced since the
// floor passed it, unseen by any monitor. If it has everything now, only later
// writes count against it.
func (a *Agent) noteStopping(nodes []string) {
	a.trackReplicas()
	for _, node := range nodes {
		if replica := a.leading().Replicas[guard.Node(node)]; replica != nil {
			replica.Raises, replica.Trusted, replica.Stopped = 0, false, !replica.Missed
		}
	}
}

// laggards brings the replicas up to date from their reports. It returns those
// that have missed tenant data and could still be promoted, and whether any is in sync.
func (a *Agent) laggards(view pacemaker.View) (laggards []guard.Node, anyInSync bool) {
	leading, links := a.leading(), a.Servers.Links()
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

// learnLinks learns the followers' links as they connect to a new master.
// Until then, one that left would count as having missed every write of the term.
func (a *Agent) learnLinks(view pacemaker.View) {
	if !view.Witness.Names(a.Node, a.notes.Head) {
		return
	}
	a.laggards(view)
	a.trackReplicas()
	links := a.Servers.Links()
	for node, replica := range a.leading().Replicas {
		if _, confirmed := replica.confirm(links); !confirmed && view.Hosts[node].Role == pacemaker.Unpromoted {
			return
		}
	}
	a.notes.RetryUntil = never
}

// followerHosts lists the addresses that replicas have reported to connect from.
func (a *Agent) followerHosts() (hosts []netip.Addr) {
	for _, replica := range a.leading().Replicas {
		if replica.Link.IsValid() {
			hosts = append(hosts, replica.Link.Addr())
		}
	}
	return hosts
}

// isDelivered reports whether some hosts have received all that was sent to
// them, leaving out links that have stalled unless told to be patient.
func (a *Agent) isDelivered(hosts []netip.Addr, patient bool) bool {
	return !slices.ContainsFunc(a.Servers.Links(), func(link daemon.Link) bool {
		return slices.Contains(hosts, link.Peer.Addr()) && !link.Drained && (patient || !link.Stalled)
	})
}
