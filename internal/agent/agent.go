// Package agent holds the resource agent's actions.
//
// An action can be killed at any instruction and a notification can be lost, so
// each action starts from what it observes, and monitor repairs the rest.
package agent

import (
	"context"
	"net/netip"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parameters"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/lost"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// Agent runs one action on one node.
type Agent struct {
	Node   guard.Node
	Config parameters.Config
	// The caller gives these with Recall, and stores Memory afterwards.
	state  State
	common Common
	// Remember stores it earlier, where the action is likely to be killed.
	Remember func(Memory)
	// ExpectsPostStart says that Pacemaker plans to notify this node once every replica has started.
	ExpectsPostStart bool
	// HasSentry reports whether a sentry runs, and so will call Retry.
	HasSentry func() bool
	// FindSaved returns the best copy that the node keeps or can reach beside its own, or nil.
	FindSaved func(ctx context.Context, own guard.Copy) *guard.Saved
	// ApplyBrake keeps northd from a newly active SB, if the brake holds it.
	ApplyBrake func(context.Context) error
	// Together runs steps at the same time, of which only one may use the state. In a
	// bundle each call to the cluster is a tenth to a third of a second of outage.
	Together func(steps ...func() error) error

	Pacemaker Pacemaker
	Servers   Servers
	Files     Files
	Northd    Northd
	Snapshots Snapshots
	Losses    Losses
	Clock     Clock
	Log       events.Log
}

// Pacemaker is the CIB and the nodes' attributes. See pacemaker.Client.
type Pacemaker interface {
	View(context.Context) (pacemaker.View, error)
	Reports(context.Context, []guard.Node) map[guard.Node]guard.Report
	SetReport(context.Context, guard.Node, *guard.Report) error
	SetScore(context.Context, guard.Node, pacemaker.Score) error
	SetStatus(context.Context, guard.Node, string) error
	SetWarning(context.Context, guard.Node, string) error
	SetThrowaway(context.Context, guard.Node, bool) error
	SetWitness(context.Context, guard.Witness) error
	SetLastMaster(context.Context, guard.Node) error
	SetAcceptance(context.Context, *guard.Acceptance) error
}

// Servers is the node's two ovsdb-servers. See daemon.Servers.
type Servers interface {
	Processes() ovn.Pair[process.ID]
	AreRunning(ovn.Pair[process.ID]) bool
	Observe(context.Context) daemon.Observed
	Start(context.Context, dbfile.Saver) error
	Stop(context.Context) error
	Kill(context.Context, ovn.DB) error

	Park(context.Context) error
	Follow(ctx context.Context, master netip.Addr, chosen ovn.Pair[bool]) error
	Activate(context.Context) error
	SetConnections(ctx context.Context, own netip.Addr) error
	MendConnections(ctx context.Context, own netip.Addr) error
	Listen(context.Context) error
	Stamp(context.Context, guard.Stamp) error
	StampTerm(context.Context, guard.Terms) error
	StampSB(context.Context, guard.Stamp) error
	Seal(ctx context.Context, last guard.Stamp) (guard.Stamp, error)

	Head(context.Context) (guard.Head, error)
	Counts(context.Context) (guard.Counts, error)
	Ask(ctx context.Context, address netip.Addr, inDepth bool) (daemon.Master, error)
	OwnAddress() netip.Addr
	OwnLinks() ovn.Pair[daemon.Link]
	Recheck(daemon.Link) (daemon.Link, bool)
	Links() []daemon.Link
}

// Files is the node's copy on disk. See daemon.Servers.
type Files interface {
	Survey(context.Context) (dbfile.Survey, error)
	ChangedSince(dbfile.Position) (bool, dbfile.Position)
	EndOf(ovn.DB) dbfile.Position
	Witness() *guard.Witness
	KeepWitness(*guard.Witness) error
	Scrub(context.Context, daemon.Scrubbed) ([]daemon.FileFault, daemon.Scrubbed)
	Mend(context.Context, ovn.DB) (kept string, err error)
	Disk() guard.Disk
	Reserve() error
	UseReserve() error
	PrepareToServe(context.Context, dbfile.Saver) error
	PrepareToFollow(context.Context, ovn.Pair[*ovsdb.Schema], dbfile.Saver) error
	RollBack(context.Context) (bool, error)
	RewriteFile(context.Context, ovn.DB) error
	DropMarks() error
	CopiesElsewhere(context.Context) []dbfile.CopyElsewhere
	UseCopyElsewhere(context.Context, dbfile.CopyElsewhere, dbfile.Saver) error
}

// Northd is the node's ovn-northd. See daemon.Northd.
type Northd interface {
	Observe(context.Context) daemon.State
	Start(context.Context) error
	Stop(context.Context) error
	Fill(context.Context) error
	StandbyObstacle(context.Context) error
	StandBy(context.Context) error
	StopStandby(context.Context) error
}

// Snapshots is the node's snapshots. See snapshot.Local.
type Snapshots interface {
	List() []snapshot.Snapshot
	Save(context.Context, snapshot.Reason) (snapshot.Snapshot, error)
	Restore(context.Context, snapshot.Snapshot, ovn.Pair[bool], dbfile.Saver) error
	Hazard() string
}

// Losses is the writes that the node's copy alone has, or had. See lost.Local.
type Losses interface {
	Find(ctx context.Context, master netip.Addr, fork guard.Digest) (lost.Writes, error)
	DigestAtFork(ctx context.Context, master netip.Addr, writes lost.Writes) (guard.Digest, error)
	Keep(snapshot.Snapshot, lost.Writes) (guard.LostWrites, error)
	Open(context.Context) []guard.LostWrites
	Publish(context.Context, map[guard.Node][]guard.LostWrites) error
}

// warn logs a step that failed and that the action can do without.
func (a *Agent) warn(step string, err error) {
	if err != nil {
		a.Log.Warnf("%s: %v", step, err)
	}
}

// optional returns such a step, for Together.
func (a *Agent) optional(name string, step func() error) func() error {
	return func() error {
		a.warn(name, step())
		return nil
	}
}
