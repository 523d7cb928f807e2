package agent

import (
	"net/netip"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// Memory is what one action leaves for the next, so that a steady monitor need
// not ask the cluster anything. It holds only while the same two servers run,
// and losing it costs time, never safety. This is its stored form, in which at
// most one of Following, Leading and Draining is set.
type Memory struct {
	Common     `json:",embed"`
	Unpromoted `json:",embed"`
	Following  *Following   `json:"following,omitzero"`
	Leading    *Leading     `json:"leading,omitzero"`
	Draining   []netip.Addr `json:"draining,omitzero"`
}

// Common is the part of Memory that holds in every state.
type Common struct {
	Servers ovn.Pair[process.ID] `json:"servers"`
	// Head is the copy's as it was when Audited, the last look at the cluster.
	Head    guard.Head `json:"head,omitzero"`
	Audited time.Time  `json:"audited,omitzero"`
	// Score is the last one written, which the CIB may not show yet.
	Score *pacemaker.Score `json:"score,omitzero"`
	// Synced, Predecessor and AheadOf are those of guard.Report.
	AheadOf     guard.Superseded `json:"ahead_of,omitzero"`
	Synced      bool             `json:"synced,omitzero"`
	Predecessor guard.Lineages   `json:"predecessor,omitzero"`
	// RetryUntil asks the sentry to call Retry without waiting for a monitor.
	RetryUntil time.Time `json:"retry_until,omitzero"`
	BusySince  time.Time `json:"busy_since,omitzero"`
	YieldUntil time.Time `json:"yield_until,omitzero"`
	Upkeep     `json:",embed"`
}

// Upkeep is what monitors remember of the node, whatever its role.
type Upkeep struct {
	SnapshotAt    time.Time `json:"snapshot_at,omitzero"`
	SnapshotFault string    `json:"snapshot_fault,omitzero"`

	Disk guard.DiskState `json:"disk,omitzero"`

	ScrubbedAt time.Time       `json:"scrubbed_at,omitzero"`
	Scrubbed   daemon.Scrubbed `json:"scrubbed,omitzero"`
	// FileFault is what the last scrub found and could not mend.
	FileFault string `json:"file_fault,omitzero"`

	Standby Standby `json:"standby,omitzero"`
}

// Recall takes over what an earlier action left, if it is about the servers that run now.
func (a *Agent) Recall(memory Memory) {
	if !a.Servers.AreRunning(memory.Servers) {
		if running := a.Servers.Processes(); running != memory.Servers {
			memory = Memory{Common: Common{Servers: running}}
		}
	}
	a.common, a.state = memory.Common, memory.state()
}

// Memory returns what to leave for the next action.
func (a *Agent) Memory() Memory {
	memory := Memory{Common: a.common, Unpromoted: *a.unpromoted(), Following: a.following(), Leading: a.leading()}
	if sealed, is := a.state.(*Sealed); is {
		memory.Draining = sealed.Followers
	}
	return memory
}

func (m Memory) state() State {
	switch {
	case m.Leading != nil:
		return m.Leading
	case m.Following != nil:
		m.Following.Unpromoted = m.Unpromoted
		return m.Following
	case m.Draining != nil:
		return &Sealed{m.Draining}
	}
	return &Waiting{m.Unpromoted}
}

// replacing runs a step that may restart the servers, which is no reason to forget.
func (a *Agent) replacing(step func() error) error {
	err := step()
	a.common.Servers = a.Servers.Processes()
	return err
}
