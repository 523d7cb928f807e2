package member

import (
	"context"
	"net/netip"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// Disk is what a node keeps of one database through a crash.
type Disk interface {
	// Lock keeps "raft run" and an operator's command from working at once.
	Lock(context.Context) (unlock func(), err error)
	// FileID changes when the file is replaced, and is empty if there is none.
	FileID() string
	Examine(context.Context) (File, error)
	// ScanLog reads the file of a running server, and applies no entry. The result has nothing Noted.
	ScanLog(context.Context) (raftguard.Log, error)
	IsFull() bool

	StageJoin(context.Context, raftguard.Cluster) error
	// StageCluster stages a new cluster of one, which is empty or has the rows of the standalone file.
	// It has its first history.
	StageCluster(ctx context.Context, electionTimer uint64, standalone *guard.Copy) (guard.ClusterID, error)
	// Commit sets the file aside, if there is one, and puts the staged one in its place. It returns the old file's new name.
	Commit() (aside string, err error)

	// MarkProvisional stores what the node had before a new cluster. ProvisionalMark finds it, even if it cannot be read.
	MarkProvisional(guard.ClusterID, raftguard.Answer) error
	ProvisionalMark(guard.ClusterID) (before raftguard.Answer, isMarked bool)
	ClearProvisionalMark(guard.ClusterID) error

	Save(context.Context, snapshot.Reason) error
	// Snapshots lists those that can be opened, the oldest first.
	Snapshots() []snapshot.Snapshot

	// Hold keeps the file, whatever a server does to it, until Release.
	Hold(HoldKind) error
	// HoldOverwritten takes a copy that is held to its end, and holds each state of it that a leader has overwritten, once.
	// The copy may have another name afterwards.
	HoldOverwritten(context.Context, Held) error
	// Held lists those copies, the oldest first.
	Held() []Held
	// ReadHeld returns false for a copy that has no rows.
	ReadHeld(context.Context, Held) (log raftguard.Log, hasRows bool, err error)
	// KeepLost saves a copy as a loss, if it changed users' rows after a fork. Without a fork, it compares the rows with the server's.
	KeepLost(ctx context.Context, held Held, fork uint64) (*guard.LostWrites, error)
	// SaveHeld takes an ordinary snapshot of it.
	SaveHeld(context.Context, Held) error
	Release(Held) error
}

// File is what a node found in its file.
type File struct {
	// Exists is false if there is none, and IsBlank says that it has no bytes.
	Exists, IsBlank, IsClustered, IsDamaged bool
	// These are set if a member's file has its header.
	Membership *ovsdb.Membership
	Log        raftguard.Log
	Lineage    guard.Lineage
	Counts     guard.Counts
	// Copy is set for a standalone file, unless that is damaged and has no networks left.
	Copy *guard.Copy
}

// Held is a copy that has yet to be compared with the cluster.
type Held struct {
	Name, FileID string
	Kind         HoldKind
}

// HoldKind says how much of a file is held, and why.
type HoldKind string

// The kinds. Each is part of a file's name.
const (
	// HoldAsItIs keeps the bytes that the file has now.
	HoldAsItIs HoldKind = ""
	// HoldProvisional is the same for the file of a provisional cluster.
	HoldProvisional HoldKind = "provisional"
	// HoldDiverged is the same for a file whose rows differ from those of the other members.
	HoldDiverged HoldKind = "diverged"
	// HoldOverwritten is the file as it was before a leader replaced some of its entries.
	HoldOverwritten HoldKind = "overwritten"
	// HoldToItsEnd also keeps all that is added until another file takes its place.
	HoldToItsEnd HoldKind = "whole"
)

// Server is the node's ovsdb-server.
type Server interface {
	// Start gives it no listener but its socket. The context that it returns ends when the server does.
	Start(context.Context) (running context.Context, err error)
	// MendAtStop saves what only its memory holds.
	MendAtStop(context.Context)
	// Stop waits for its end. Failure is set unless it exited cleanly.
	Stop(context.Context) (failure, err error)

	Status(context.Context) (ovsdb.ClusterStatus, error)
	// Answer is what it would tell a peer.
	Answer(context.Context) raftguard.Answer
	LeaderKeys(context.Context) (LeaderKeys, error)
	CreateGlobalRow(context.Context)
	PublishMembers(context.Context, raftguard.Listing) error
	PublishHistory(context.Context, raftguard.History) error
	// PublishLosses lists in the database the lost writes that this node keeps.
	PublishLosses(context.Context) error
	Kick(ctx context.Context, id string) error

	// PlanListeners says how clients are to reach it, and SetListeners makes it so.
	PlanListeners(context.Context) (Listeners, error)
	SetListeners(ctx context.Context, wanted Listeners) error
	CloseListeners(context.Context) error

	// Upkeep is what a member does besides: requests from other nodes, the schema, and checks of its file and its rows.
	Upkeep(context.Context, ovsdb.ClusterStatus) (Upkeep, error)
}

// LeaderKeys is what the leader keeps in the global row.
type LeaderKeys struct {
	Listing raftguard.Listing
	History raftguard.History
}

// Listeners is a server's remotes on the network.
type Listeners struct {
	// Wanted says of each remote whether it is to be open.
	Wanted map[string]bool
	// TakesPort says that one is on the client port, and StandsIn that it is there only until a Connection row is.
	TakesPort, StandsIn bool
	// HasSpareRows says that a row which was lent to such a listener has outlasted it.
	HasSpareRows bool
	// Lent has the targets of all such rows.
	Lent []string
	// Port is the remote by which clients reach that port.
	Port string
}

// Upkeep is the outcome of one round of it.
type Upkeep struct {
	// IsBusy asks for the next round at once.
	IsBusy bool
	// Unfit says why the member must join afresh, if it must.
	Unfit string
}

// Network is the node's peers, and its client port while no server has that.
type Network interface {
	// Ask asks every peer once. Glance is cheaper for them and gives up sooner, and its answers may lack counts.
	Ask(context.Context) []raftguard.Answer
	Glance(context.Context) []raftguard.Answer
	Respond(func() raftguard.Answer) error
	StopResponding()

	// AddressOf resolves a member's Raft address, and Remote is the reverse. IsOwn says that it is this node's, port and all.
	AddressOf(ctx context.Context, remote string) netip.Addr
	Remote(netip.Addr) string
	IsOwn(ctx context.Context, remote string) bool
	// WhyNoAdmission says what keeps this node from the Raft port of every member that answers, or returns "".
	WhyNoAdmission(context.Context, raftguard.Cluster) string
}

// Cloud is the evidence outside the database's own cluster.
type Cloud interface {
	// View is empty without Pacemaker.
	View(context.Context) (pacemaker.View, error)
	// Saved returns the best copy of NB in the node's snapshots, journal or backup, or nil.
	Saved(context.Context) *guard.Saved
	// NBHasSwitches is for SB. Fill has a northd of its own run until StopFilling, and says what keeps it from that.
	NBHasSwitches(context.Context) bool
	Fill(context.Context) error
	StopFilling()
}

// Clock is the time.
type Clock interface {
	Now() time.Time
	// Sleep returns early, with an error, if the context ends.
	Sleep(context.Context, time.Duration) error
	WithTimeout(context.Context, time.Duration) (context.Context, context.CancelFunc)
}
