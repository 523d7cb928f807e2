package agent

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// writeback is how long Linux may keep a write in memory, with a monitor's interval to spare.
const writeback = 45 * time.Second

// Follower is what the master knows of another node.
type Follower struct {
	NB Stream `json:",embed"`
	SB Stream `json:"sb,omitzero"`
	// Stopped says that it left by a clean stop.
	Stopped bool `json:"stopped,omitzero"`
	// Unanswered says that its sentry has stopped confirming writes. A frozen server's kernel still takes them.
	Unanswered bool `json:"unanswered,omitzero"`
	// Unguarded says that it seems to run the shell agent. Its first report under this one ends the trust in it.
	Unguarded bool `json:"unguarded,omitzero"`
}

// Stream is the replication of one database to one node.
type Stream struct {
	// Link is the replica's connection, and Trusted says that it runs but has none to check.
	Link    netip.AddrPort `json:"link,omitzero"`
	Trusted bool           `json:"trusted,omitzero"`
	// Local is this end of the link, once that has been found.
	Local netip.AddrPort `json:"local,omitzero"`
	// Missed says that data may have changed without it, since it was last
	// confirmed in sync or the floor was last raised for it. Raises counts those.
	Missed bool `json:"missed,omitzero"`
	Raises int  `json:"raises,omitzero"`
}

func (r *Follower) of(db ovn.DB) *Stream { return ovn.Pair[*Stream]{&r.NB, &r.SB}[db] }

// lags reports whether a floor must rise for the replica. At NB's first raise it may have had all the data
// after all, which its digest shows. The second follows a write that it cannot have, and leaves it behind for good.
// SB's floor only ranks, so it goes by the stamp alone.
func (r *Follower) lags(db ovn.DB) bool {
	raisesNeeded := ovn.Pair[int]{2, 1}
	return r.of(db).Missed && r.of(db).Raises < raisesNeeded[db]
}

// link finds the replica's connection to one database.
func (r *Follower) link(db ovn.DB, links []daemon.Link) (daemon.Link, bool) {
	for _, link := range links {
		if link.DB == db && link.Peer == r.of(db).Link {
			return link, true
		}
	}
	return daemon.Link{}, false
}

// isConfirmed reports whether one database's writes reach the replica.
func (r *Follower) isConfirmed(db ovn.DB, links []daemon.Link) bool {
	if db == ovn.NB && r.Unanswered {
		return false
	}
	if link, found := r.link(db, links); found {
		return !link.Stalled
	}
	return r.of(db).Trusted
}

// trackReplicas notes new data and who may have missed it. It reports whether that calls for a look at the cluster.
func (a *Agent) trackReplicas() (news bool) {
	leading := a.leading()
	var changed ovn.Pair[bool]
	changed[ovn.NB], leading.Position = a.Files.ChangedSince(leading.Position)
	if changed[ovn.NB] {
		leading.Dirty, leading.Changed = true, a.Clock.Now()
	}
	sbEnd := a.Files.EndOf(ovn.SB)
	changed[ovn.SB], leading.SBPosition = sbEnd != leading.SBPosition, sbEnd
	links := a.replicaLinks()
	for _, replica := range leading.Replicas {
		for _, db := range ovn.Both {
			isConfirmed := replica.isConfirmed(db, links)
			replica.track(db, links, changed[db], isConfirmed)
			news = news || !isConfirmed && (changed[ovn.NB] || replica.lags(db))
		}
		news = news || replica.Unguarded && changed[ovn.NB]
		if replica.isConfirmed(ovn.NB, links) {
			replica.Stopped = false
		} else if !replica.Stopped && replica.NB.Raises == 0 && !a.isDue(leading.Changed, writeback) {
			// A power cut also takes the last writes that it had, unless its sentry had synced them.
			replica.NB.Missed, news = true, true
		}
	}
	return news
}

func (r *Follower) track(db ovn.DB, links []daemon.Link, changed, isConfirmed bool) {
	stream := r.of(db)
	stream.Missed = stream.Missed || changed
	if !isConfirmed {
		return
	}
	// What is still on its way is lost if the link breaks.
	link, _ := r.link(db, links)
	stream.Local, stream.Raises, stream.Missed = link.Local, 0, stream.Missed && !link.Drained
}

// noteAnswers takes what the sentry has heard. A follower that answers again, or stops to, may have synced since
// the floor passed it, unseen by any monitor.
func (a *Agent) noteAnswers(answered map[guard.Node]bool) {
	for node, replica := range a.leading().Replicas {
		hasAnswered, wasAsked := answered[node]
		if isUnanswered := wasAsked && !hasAnswered; isUnanswered != replica.Unanswered {
			replica.Unanswered, replica.NB.Raises = isUnanswered, 0
		}
	}
}

// anyFollower looks the links up only if the test asks for them.
func (a *Agent) anyFollower(test func(r *Follower, links func() []daemon.Link) bool) bool {
	links := sync.OnceValue(a.replicaLinks)
	for _, replica := range a.leading().Replicas {
		if test(replica, links) {
			return true
		}
	}
	return false
}

// anyInSync reports whether NB's writes reach some follower.
func (a *Agent) anyInSync() bool {
	return a.anyFollower(func(r *Follower, links func() []daemon.Link) bool { return r.isConfirmed(ovn.NB, links()) })
}

func (a *Agent) anyUnguarded() bool {
	return a.anyFollower(func(r *Follower, _ func() []daemon.Link) bool { return r.Unguarded })
}

// anyLags reports whether a floor must rise for some replica.
func (a *Agent) anyLags(db ovn.DB) bool {
	return a.anyFollower(func(r *Follower, links func() []daemon.Link) bool { return r.lags(db) && !r.isConfirmed(db, links()) })
}

// anyStalls reports whether a floor would rise for a follower that has nothing against it but a stalled link.
func (a *Agent) anyStalls() bool {
	return a.anyFollower(func(r *Follower, links func() []daemon.Link) bool {
		return !r.Unanswered && slices.ContainsFunc(ovn.Both[:], func(db ovn.DB) bool {
			link, _ := r.link(db, links())
			return link.Stalled && r.lags(db)
		})
	})
}

// mayLag reports whether some write is neither known to have arrived, nor covered by a floor.
func (a *Agent) mayLag() bool {
	leading := a.leading()
	if leading == nil {
		return false
	}
	for _, replica := range leading.Replicas {
		for _, db := range ovn.Both {
			if replica.lags(db) && !replica.of(db).Trusted {
				return true
			}
		}
	}
	return !leading.Met
}

// noteStopping hears of replicas that are about to stop. One may have synced since the
// floor passed it, unseen by any monitor. If it has everything now, only later
// writes count against it.
func (a *Agent) noteStopping(nodes []string) {
	a.trackReplicas()
	for _, node := range nodes {
		if replica := a.leading().Replicas[guard.Node(node)]; replica != nil {
			replica.Stopped = !replica.NB.Missed
			replica.NB.Raises, replica.NB.Trusted = 0, false
			replica.SB.Raises, replica.SB.Trusted = 0, false
		}
	}
}

// meetReplicas brings the replicas up to date from their reports.
func (a *Agent) meetReplicas(view pacemaker.View) {
	leading := a.leading()
	known := leading.Replicas
	leading.Replicas, leading.Met = map[guard.Node]*Follower{}, true
	silent := view.Election().Silent
	for _, node := range view.Nodes() {
		report, reported := view.Reports[node]
		_, isExpected := silent[node]
		// A banned node keeps its copy, and so is a replica as long as it has a score.
		if node == a.Node || !reported && !isExpected && view.Hosts[node].Score == nil && known[node] == nil {
			continue
		}
		replica := known[node]
		if replica == nil {
			replica = &Follower{NB: Stream{Missed: leading.Dirty || leading.Unknown}, SB: Stream{Missed: true}}
		}
		leading.Replicas[node] = replica
		isRunning := view.Hosts[node].Role == pacemaker.Unpromoted
		replica.Unguarded = isRunning && view.IsUnguarded(node)
		replica.NB.Trusted = replica.Unguarded || isRunning && report.Indirect && report.Link.IsValid()
		replica.SB.Trusted = replica.Unguarded || isRunning && report.HasSBLink() && (report.Indirect || !report.SBLink.IsValid())
		if reported {
			replica.noteReport(report, view.Witness)
		}
	}
	links := a.allReplicaLinks()
	for _, replica := range leading.Replicas {
		for _, db := range ovn.Both {
			if replica.isConfirmed(db, links) {
				link, _ := replica.link(db, links)
				replica.of(db).Local, replica.of(db).Raises = link.Local, 0
			}
		}
	}
}

func (r *Follower) noteReport(report guard.Report, witness *guard.Witness) {
	r.NB.Link, r.SB.Link = report.Link, report.SBLink
	if report.Lineages != witness.Lineages {
		return
	}
	if !report.Stamp.Below(witness.Floor) || report.AheadOf.PassesFloor(witness) {
		r.NB.Raises = 0
	}
	if !witness.HasStaleSB(report.Copy) {
		r.SB.Raises = 0
	}
}

// laggards returns for each database the replicas that have missed data which no floor covers.
func (a *Agent) laggards() (laggards ovn.Pair[[]guard.Node]) {
	replicas, links := a.leading().Replicas, a.allReplicaLinks()
	for _, node := range slices.Sorted(maps.Keys(replicas)) {
		for _, db := range ovn.Both {
			if replicas[node].lags(db) && !replicas[node].isConfirmed(db, links) {
				laggards[db] = append(laggards[db], node)
			}
		}
	}
	return laggards
}

// learnLinks learns the followers' links as they connect, and reports whether all have.
// Until then, one that left would count as having missed every write of the term.
func (a *Agent) learnLinks(view pacemaker.View) bool {
	a.meetReplicas(view)
	a.trackReplicas()
	links := a.allReplicaLinks()
	for node, replica := range a.leading().Replicas {
		isToCome := view.Hosts[node].Role == pacemaker.Unpromoted || a.leading().isStarting(node)
		if isToCome && (!replica.isConfirmed(ovn.NB, links) || !replica.isConfirmed(ovn.SB, links)) {
			return false
		}
	}
	a.common.RetryUntil, a.leading().Starting = never, nil
	return true
}
