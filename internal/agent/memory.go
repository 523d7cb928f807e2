package agent

import (
	"net/netip"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

// Memory is what one action leaves for the next, so that a steady monitor need
// not ask the cluster anything. It holds only while the same two servers run,
// and losing it costs time, never safety.
type Memory struct {
	Servers ovn.Pair[process.ID] `json:"servers"`
	// Head is the copy's as it was when Audited, the last look at the cluster.
	Head    guard.Head `json:"head,omitzero"`
	Audited time.Time  `json:"audited,omitzero"`
	// Score is the last one written, which the CIB may not show yet.
	Score *pacemaker.Score `json:"score,omitzero"`

	Synced       bool           `json:"synced,omitzero"`
	Predecessor  guard.Lineages `json:"predecessor,omitzero"`
	WaitingSince time.Time      `json:"waiting_since,omitzero"`
	// RetryUntil asks the sentry to call Retry without waiting for a monitor.
	RetryUntil time.Time `json:"retry_until,omitzero"`
	// FollowAfter leaves a new master to its clients for a moment.
	FollowAfter time.Time `json:"follow_after,omitzero"`

	Following *Following `json:"following,omitzero"`
	Leading   *Leading   `json:"leading,omitzero"`
	// Draining holds the followers of a master that has just sealed its term.
	Draining []netip.Addr `json:"draining,omitzero"`

	BusySince  time.Time `json:"busy_since,omitzero"`
	YieldUntil time.Time `json:"yield_until,omitzero"`
	Upkeep     `json:",embed"`
}

// Upkeep is what monitors remember of the node's files, whatever its role.
type Upkeep struct {
	SnapshotAt    time.Time `json:"snapshot_at,omitzero"`
	SnapshotFault string    `json:"snapshot_fault,omitzero"`

	Disk guard.DiskState `json:"disk,omitzero"`

	ScrubbedAt time.Time    `json:"scrubbed_at,omitzero"`
	Scrubbed   ovn.Scrubbed `json:"scrubbed,omitzero"`
	// FileFault is what the last scrub found and could not mend.
	FileFault string `json:"file_fault,omitzero"`

	// Watched is how far NB's log has been searched for a loss, and Spare how many
	// more rows each table can lose before that is due again.
	Watched ovn.Position   `json:"watched,omitzero"`
	Spare   map[string]int `json:"spare,omitzero"`
	// Lost is what the last loss that was logged had taken.
	Lost string `json:"lost,omitzero"`
}

// Following is a follower's memory of its master.
type Following struct {
	Master  guard.Node `json:"master"`
	Address netip.Addr `json:"address"`
	// Head is the master's when it passed the check, or as last replicated.
	Head guard.Head `json:"head"`
	// Links are the connections, of which the report names NB's. They are set once the copy has synced.
	Links ovn.Pair[ovn.Link] `json:"links,omitzero"`
}

// Leading is a master's memory of its term.
type Leading struct {
	Since   time.Time `json:"since"`
	Stamped time.Time `json:"stamped"`
	// Floor is the last one written, which a restored CIB may have lost.
	Floor guard.Stamp `json:"floor,omitzero"`
	// Dirty says that tenant data changed between the last stamp and Position.
	Dirty    bool         `json:"dirty,omitzero"`
	Position ovn.Position `json:"position"`
	// Changed is when a change was last noticed.
	Changed time.Time `json:"changed,omitzero"`
	// Unknown says that replicas may have missed writes before the term began.
	Unknown  bool                    `json:"unknown,omitzero"`
	Replicas map[guard.Node]*Replica `json:"replicas,omitzero"`

	NorthdRestarts []time.Time `json:"northd_restarts,omitzero"`
}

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

// Recall takes over what an earlier action left, if it is about the servers that run now.
func (a *Agent) Recall(memory Memory) {
	if a.Servers.AreRunning(memory.Servers) {
		a.Memory = memory
	} else if running := a.Servers.Processes(); memory.Servers == running {
		a.Memory = memory
	} else {
		a.Memory = Memory{Servers: running}
	}
}

// replacing runs a step that may restart the servers, which is no reason to forget.
func (a *Agent) replacing(step func() error) error {
	err := step()
	a.Memory.Servers = a.Servers.Processes()
	return err
}
