package agent

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
)

// State is a replica's part in replication: Waiting, Following, Leading or Sealed.
// Only the moves at the end of this file change it. docs/architecture.md draws them.
type State interface{ isState() }

func (*Waiting) isState()   {}
func (*Following) isState() {}
func (*Leading) isState()   {}
func (*Sealed) isState()    {}

// Waiting is a replica that neither follows nor leads. Every replica starts so.
type Waiting struct{ Unpromoted }

// Unpromoted is what a replica keeps as it goes between Waiting and Following.
type Unpromoted struct {
	// WaitingSince is when it found the cluster without a master.
	WaitingSince time.Time `json:"waiting_since,omitzero"`
	// FollowAfter leaves a new master to its clients for a moment. SBDelay counts from it.
	FollowAfter time.Time `json:"follow_after,omitzero"`
}

// Following is a replica whose master has passed the check.
type Following struct {
	Unpromoted `json:"-"`
	Master     guard.Node `json:"master"`
	Address    netip.Addr `json:"address"`
	// Head is the master's when it passed the check, or as last replicated.
	Head guard.Head `json:"head"`
	// Links are the connections, which the report names. They are set once the copy has synced.
	Links ovn.Pair[daemon.Link] `json:"links,omitzero"`
	// Syncing says that the servers were still loading the master's dump at the last look.
	Syncing bool `json:"syncing,omitzero"`
	// SBDelayed says that SB is still parked, for SBDelay.
	SBDelayed bool `json:"sb_delayed,omitzero"`
}

func (f *Following) isSBDelayed() bool { return f != nil && f.SBDelayed }

// Leading is the master, with what it knows of its term.
type Leading struct {
	Since   time.Time `json:"since"`
	Stamped time.Time `json:"stamped"`
	// Floor is the last one written, which a restored CIB may have lost. Raised is when that was.
	Floor   guard.Stamp `json:"floor,omitzero"`
	Raised  time.Time   `json:"raised,omitzero"`
	SBFloor guard.Stamp `json:"sb_floor,omitzero"`
	// Dirty says that tenant data changed between Stamped and Position.
	Dirty    bool            `json:"dirty,omitzero"`
	Position dbfile.Position `json:"position"`
	// SBPosition is the end of SB's log at the last look.
	SBPosition dbfile.Position `json:"sb_position"`
	// Changed is when a change was last noticed.
	Changed time.Time `json:"changed,omitzero"`
	// Unknown says that followers may have missed writes before the term began.
	Unknown   bool                     `json:"unknown,omitzero"`
	Followers map[guard.Node]*Follower `json:"replicas,omitzero"`
	// Met says that Followers has been filled from the cluster's view, and Judged when the floors were last judged by one.
	Met    bool      `json:"met,omitzero"`
	Judged time.Time `json:"judged,omitzero"`
	// Starting lists the replicas that Pacemaker has announced, and that have yet to connect.
	Starting []string `json:"starting,omitzero"`

	NorthdRestarts []time.Time `json:"northd_restarts,omitzero"`
}

func (l *Leading) isStarting(node guard.Node) bool { return slices.Contains(l.Starting, string(node)) }

// Sealed is a demoted master that keeps its listeners until its followers have its last writes.
type Sealed struct{ Followers []netip.Addr }

// following returns nil in any other state, and so does leading.
func (a *Agent) following() *Following {
	following, _ := a.state.(*Following)
	return following
}

func (a *Agent) leading() *Leading {
	leading, _ := a.state.(*Leading)
	return leading
}

// unpromoted returns a blank in the states that have no such part.
func (a *Agent) unpromoted() *Unpromoted {
	switch state := a.state.(type) {
	case *Waiting:
		return &state.Unpromoted
	case *Following:
		return &state.Unpromoted
	}
	return new(Unpromoted)
}

// forget moves from any state to Waiting, for servers of which nothing is known.
func (a *Agent) forget() { a.state, a.common = new(Waiting), Common{} }

// startFollowing moves from Waiting, or from following another master.
func (a *Agent) startFollowing(master guard.Node, address netip.Addr, head guard.Head) {
	a.state, a.common.RetryUntil = &Following{Unpromoted: *a.unpromoted(), Master: master, Address: address, Head: head}, never
}

// startWaiting moves from any state, once the servers are parked.
func (a *Agent) startWaiting() { a.state, a.common.Audited = &Waiting{*a.unpromoted()}, never }

// stopLeading moves a master to Waiting without a seal.
func (a *Agent) stopLeading() {
	if a.leading() != nil {
		a.startWaiting()
	}
}

// startLeading moves from any state, with a term that has just begun. What was noted under the last term goes.
func (a *Agent) startLeading(leading *Leading, head guard.Head) {
	a.state, a.common = leading, Common{
		Servers: a.common.Servers, Score: a.common.Score, Upkeep: a.common.Upkeep,
		Head: head, Synced: true, RetryUntil: leading.Since.Add(firstSync),
	}
}

// resumeLeading moves from any state, for a master that has lost the memory of its term. Any replica may have missed anything.
func (a *Agent) resumeLeading(position dbfile.Position) {
	a.state = &Leading{Since: a.Clock.Now(), Stamped: a.Clock.Now(), Position: position, Dirty: true, Unknown: true}
}

// finishLeading moves from Leading to Sealed, once the seal is written.
// A retry by the sentry would park the servers while the followers drain them.
func (a *Agent) finishLeading() {
	a.state, a.common.Audited, a.common.RetryUntil = &Sealed{a.followerHosts()}, never, never
}
