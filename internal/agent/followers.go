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
	// Runs says that Pacemaker has started its replica, and not stopped it.
	Runs bool `json:"runs,omitzero"`
	// Stopped says that it left by a clean stop.
	Stopped bool `json:"stopped,omitzero"`
	// Unanswered says that its sentry has stopped confirming writes. A frozen server's kernel still takes them.
	Unanswered bool `json:"unanswered,omitzero"`
	// Unguarded says that it seems to run the shell agent. Its first report under this one ends the trust in it.
	Unguarded bool `json:"unguarded,omitzero"`
}

// Stream is the replication of one database to one node.
type Stream struct {
	// Link is the follower's connection, and Trusted says that it runs but has none to check.
	Link    netip.AddrPort `json:"link,omitzero"`
	Trusted bool           `json:"trusted,omitzero"`
	// Local is this end of the link, once that has been found.
	Local netip.AddrPort `json:"local,omitzero"`
	// Missed says that data may have changed without it, since it was last
	// confirmed in sync or the floor was last raised for it. Raises counts those.
	Missed bool `json:"missed,omitzero"`
	Raises int  `json:"raises,omitzero"`
}

func (f *Follower) of(db ovn.DB) *Stream { return ovn.Pair[*Stream]{&f.NB, &f.SB}[db] }

// isLeftBehind reports whether a floor has passed the follower, as far as the master knows. At NB's first raise it may
// have had all the data after all, which its digest shows. The second follows a write that it cannot have.
// SB's floor only ranks, so it goes by the stamp alone.
func (f *Follower) isLeftBehind(db ovn.DB) bool {
	raisesNeeded := ovn.Pair[int]{2, 1}
	return f.of(db).Raises >= raisesNeeded[db]
}

// lags reports whether a floor must rise for the follower.
func (f *Follower) lags(db ovn.DB) bool { return f.of(db).Missed && !f.isLeftBehind(db) }

// mayLagAgain reports whether it would lag, had it caught up with NB and failed again before the master heard of that.
func (f *Follower) mayLagAgain() bool { return f.Runs && f.NB.Missed && f.isLeftBehind(ovn.NB) }

// link finds the follower's connection to one database.
func (f *Follower) link(db ovn.DB, links []daemon.Link) (daemon.Link, bool) {
	for _, link := range links {
		if link.DB == db && link.Peer == f.of(db).Link {
			return link, true
		}
	}
	return daemon.Link{}, false
}

// isConfirmed reports whether one database's writes reach the follower.
func (f *Follower) isConfirmed(db ovn.DB, links []daemon.Link) bool {
	if db == ovn.NB && f.Unanswered {
		return false
	}
	if link, found := f.link(db, links); found {
		return !link.Stalled
	}
	return f.of(db).Trusted
}

// trackFollowers notes new data and who may have missed it. It reports whether that calls for a look at the cluster.
func (a *Agent) trackFollowers() (news bool) {
	leading := a.leading()
	var changed ovn.Pair[bool]
	changed[ovn.NB], leading.Position = a.Files.ChangedSince(leading.Position)
	if changed[ovn.NB] {
		leading.Dirty, leading.Changed = true, a.Clock.Now()
	}
	sbEnd := a.Files.EndOf(ovn.SB)
	changed[ovn.SB], leading.SBPosition = sbEnd != leading.SBPosition, sbEnd
	links := a.followerLinks()
	for _, follower := range leading.Followers {
		for _, db := range ovn.Both {
			isConfirmed := follower.isConfirmed(db, links)
			follower.track(db, links, changed[db], isConfirmed)
			news = news || !isConfirmed && (changed[ovn.NB] || follower.lags(db))
		}
		news = news || follower.Unguarded && changed[ovn.NB] || follower.mayLagAgain()
		if follower.isConfirmed(ovn.NB, links) {
			follower.Stopped = false
		} else if !follower.Stopped && follower.NB.Raises == 0 && !a.isDue(leading.Changed, writeback) {
			// A power cut also takes the last writes that it had, unless its sentry had synced them.
			follower.NB.Missed, news = true, true
		}
	}
	return news
}

func (f *Follower) track(db ovn.DB, links []daemon.Link, changed, isConfirmed bool) {
	stream := f.of(db)
	stream.Missed = stream.Missed || changed
	if !isConfirmed {
		return
	}
	// What is still on its way is lost if the link breaks.
	link, _ := f.link(db, links)
	stream.Local, stream.Raises, stream.Missed = link.Local, 0, stream.Missed && !link.Drained
}

// noteAnswers takes what the sentry has heard. A follower that answers again, or stops to, may have synced since
// the floor passed it, unseen by any monitor.
func (a *Agent) noteAnswers(answered map[guard.Node]bool) {
	for node, follower := range a.leading().Followers {
		hasAnswered, wasAsked := answered[node]
		if isUnanswered := wasAsked && !hasAnswered; isUnanswered != follower.Unanswered {
			follower.Unanswered, follower.NB.Raises = isUnanswered, 0
		}
	}
}

// anyFollower looks the links up only if the test asks for them.
func (a *Agent) anyFollower(test func(f *Follower, links func() []daemon.Link) bool) bool {
	links := sync.OnceValue(a.followerLinks)
	for _, follower := range a.leading().Followers {
		if test(follower, links) {
			return true
		}
	}
	return false
}

// anyInSync reports whether NB's writes reach some follower.
func (a *Agent) anyInSync() bool {
	return a.anyFollower(func(f *Follower, links func() []daemon.Link) bool { return f.isConfirmed(ovn.NB, links()) })
}

func (a *Agent) anyUnguarded() bool {
	return a.anyFollower(func(f *Follower, _ func() []daemon.Link) bool { return f.Unguarded })
}

// anyLags reports whether a floor must rise for some follower.
func (a *Agent) anyLags(db ovn.DB) bool {
	return a.anyFollower(func(f *Follower, links func() []daemon.Link) bool { return f.lags(db) && !f.isConfirmed(db, links()) })
}

// anyStalls reports whether a floor would rise for a follower that has nothing against it but a stalled link.
func (a *Agent) anyStalls() bool {
	return a.anyFollower(func(f *Follower, links func() []daemon.Link) bool {
		return !f.Unanswered && slices.ContainsFunc(ovn.Both[:], func(db ovn.DB) bool {
			link, _ := f.link(db, links())
			return link.Stalled && f.lags(db)
		})
	})
}

// mayLag reports whether some write is neither known to have arrived, nor covered by a floor.
func (a *Agent) mayLag() bool {
	leading := a.leading()
	if leading == nil {
		return false
	}
	for _, follower := range leading.Followers {
		if follower.mayLagAgain() {
			return true
		}
		for _, db := range ovn.Both {
			if follower.lags(db) && !follower.of(db).Trusted {
				return true
			}
		}
	}
	return !leading.Met
}

// noteStarted hears of replicas that Pacemaker has started.
func (a *Agent) noteStarted(nodes []string) {
	a.leading().Starting = nodes
	for _, node := range nodes {
		if follower := a.leading().Followers[guard.Node(node)]; follower != nil {
			follower.Runs = true
		}
	}
}

// noteStopping hears of followers that are about to stop. One may have synced since the
// floor passed it, unseen by any monitor. If it has everything now, only later
// writes count against it.
func (a *Agent) noteStopping(nodes []string) {
	a.trackFollowers()
	for _, node := range nodes {
		if follower := a.leading().Followers[guard.Node(node)]; follower != nil {
			follower.Stopped = !follower.NB.Missed
			follower.NB.Raises, follower.NB.Trusted = 0, false
			follower.SB.Raises, follower.SB.Trusted = 0, false
		}
	}
}

// meetFollowers brings the followers up to date from their reports.
func (a *Agent) meetFollowers(view pacemaker.View) {
	leading := a.leading()
	known := leading.Followers
	leading.Followers, leading.Met = map[guard.Node]*Follower{}, true
	silent := view.Election().Silent
	for _, node := range view.Nodes() {
		report, reported := view.Reports[node]
		_, isExpected := silent[node]
		// A banned node keeps its copy, and so counts as a follower as long as it has a score.
		if node == a.Node || !reported && !isExpected && view.Hosts[node].Score == nil && known[node] == nil {
			continue
		}
		follower := known[node]
		if follower == nil {
			follower = &Follower{NB: Stream{Missed: leading.Dirty || leading.Unknown}, SB: Stream{Missed: true}}
		}
		leading.Followers[node] = follower
		isRunning := view.Hosts[node].Role == pacemaker.Unpromoted
		follower.noteRuns(isRunning || view.Hosts[node].Role == pacemaker.Failed)
		follower.Unguarded = isRunning && view.IsUnguarded(node)
		follower.NB.Trusted = follower.Unguarded || isRunning && report.Indirect && report.Link.IsValid()
		follower.SB.Trusted = follower.Unguarded || isRunning && report.HasSBLink() && (report.Indirect || !report.SBLink.IsValid())
		if reported {
			follower.noteReport(report, view.Witness)
		}
	}
	links := a.allFollowerLinks()
	for _, follower := range leading.Followers {
		for _, db := range ovn.Both {
			if follower.isConfirmed(db, links) {
				link, _ := follower.link(db, links)
				follower.of(db).Local, follower.of(db).Raises = link.Local, 0
			}
		}
	}
}

// noteRuns lets the floor pass a follower anew once it has gone, since it may have caught up just before.
func (f *Follower) noteRuns(runs bool) {
	if f.Runs && !runs {
		f.NB.Raises = 0
	}
	f.Runs = runs
}

func (f *Follower) noteReport(report guard.Report, witness *guard.Witness) {
	f.NB.Link, f.SB.Link = report.Link, report.SBLink
	if report.Lineages != witness.Lineages {
		return
	}
	if !report.Stamp.Below(witness.Floor) || report.AheadOf.PassesFloor(witness) {
		f.NB.Raises = 0
	}
	if !witness.HasStaleSB(report.Copy) {
		f.SB.Raises = 0
	}
}

// laggards returns for each database the followers that have missed data which no floor covers.
func (a *Agent) laggards() (laggards ovn.Pair[[]guard.Node]) {
	followers, links := a.leading().Followers, a.allFollowerLinks()
	for _, node := range slices.Sorted(maps.Keys(followers)) {
		for _, db := range ovn.Both {
			if followers[node].lags(db) && !followers[node].isConfirmed(db, links) {
				laggards[db] = append(laggards[db], node)
			}
		}
	}
	return laggards
}

// learnLinks learns the followers' links as they connect, and reports whether all have.
// Until then, one that left would count as having missed every write of the term.
func (a *Agent) learnLinks(view pacemaker.View) bool {
	a.meetFollowers(view)
	a.trackFollowers()
	links := a.allFollowerLinks()
	for node, follower := range a.leading().Followers {
		isToCome := view.Hosts[node].Role == pacemaker.Unpromoted || a.leading().isStarting(node)
		if isToCome && (!follower.isConfirmed(ovn.NB, links) || !follower.isConfirmed(ovn.SB, links)) {
			return false
		}
	}
	a.common.RetryUntil, a.leading().Starting = never, nil
	return true
}
