package status

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// Agent is what runs a node's replica.
type Agent string

// The agents.
const (
	NoAgent    Agent = ""
	OurAgent   Agent = "ovndb-ocf"
	ShellAgent Agent = "shell"
)

// Row is one node.
type Row struct {
	Node guard.Node `json:"node"`
	// Role is Pacemaker's, or "standby", "offline" or "unknown".
	Role  string      `json:"role"`
	Agent Agent       `json:"agent"`
	Copy  *guard.Copy `json:"copy"`
	// Reported says that the copy has moved on since it was described.
	Reported    bool           `json:"reported"`
	Replication string         `json:"replication"`
	InSync      *bool          `json:"in_sync"`
	Verdict     guard.Outcome  `json:"verdict"`
	Reasons     []guard.Reason `json:"reasons"`
	// Status and Warning are the texts that "pcs status --full" shows.
	Status  string     `json:"status"`
	Warning string     `json:"warning"`
	Disk    guard.Disk `json:"disk,omitzero"`
	// ReportTime is when the node last reported.
	ReportTime time.Time `json:"report_time,omitzero"`
}

func (e Evidence) rows() (rows []Row) {
	election := e.View.Election()
	election.Now, election.Policy = e.Now, e.Policy
	verdicts, master := election.Decide(), e.View.Master()
	for _, node := range slices.Compact(slices.Sorted(slices.Values(append(e.View.Nodes(), e.Node)))) {
		host := e.View.Hosts[node]
		report, reported := e.View.Reports[node]
		if !host.MayRun && !reported && node != e.Node && host.Score == nil {
			continue
		}
		row := Row{Node: node, Role: e.roleOf(host), Status: host.Status, Warning: host.Warning, Disk: report.Disk, ReportTime: report.Time}
		if node == e.Node && e.Disk.State != "" {
			row.Disk = e.Disk
		}
		verdict := verdicts[node]
		switch {
		case reported:
			row.Agent, row.Copy, row.Reported = OurAgent, &report.Copy, report.Follows != "" || report.Serves
			if master != "" {
				verdict = election.Qualify(node)
			}
		case e.View.IsUnguarded(node):
			row.Agent = ShellAgent
		}
		if live := e.liveCopy(node); live != nil && (row.Copy == nil || row.Reported) {
			row.Copy, row.Reported = live, false
			if !reported {
				// What the guard would say, although nothing acts on it.
				verdict = guard.QualifyLive(*live, e.View.Witness)
			}
		}
		if node == master && reported {
			verdict = guard.Verdict{Outcome: guard.Promote}
		}
		row.Verdict, row.Reasons = verdict.Outcome, verdict.Reasons
		row.Replication, row.InSync = e.replicationOf(row, report)
		// A follower has no listener to ask, and its report is minutes old.
		if live := e.liveCopy(master); row.Reported && row.InSync != nil && *row.InSync && live != nil {
			row.Copy = new(*row.Copy)
			row.Copy.Counts = live.Counts
		}
		rows = append(rows, row)
	}
	return rows
}

func (e Evidence) liveCopy(node guard.Node) *guard.Copy {
	switch {
	case node == e.Node && e.Own != nil && (e.Own.Damage == "" || node != e.View.Master() || e.Master == nil):
		return e.Own
	case node == e.View.Master():
		return e.Master
	}
	return nil
}

func (e Evidence) roleOf(host pacemaker.Host) string {
	switch {
	case e.Fault != nil:
		return "unknown"
	case !host.Online:
		return "offline"
	case host.Gone && host.Role == pacemaker.Stopped:
		return "standby"
	}
	return string(host.Role)
}

const unknown, syncing = "unknown", "syncing"

func (e Evidence) replicationOf(row Row, report guard.Report) (text string, inSync *bool) {
	switch master := e.View.Master(); {
	case row.Node == master:
		return "master", nil
	case row.Role != string(pacemaker.Unpromoted):
		return "", nil
	case row.Agent == ShellAgent:
		return unknown, nil
	case master == "":
		return "parked", nil
	case e.hasLostLink(row.Node):
		return "out of sync", new(false)
	case !e.isMonitored(row.Node):
		return unknown, new(false)
	case report.Follows != master:
		return "not following", new(false)
	case report.Syncing && row.Verdict != guard.Promote || !report.Synced || report.SBDelayed:
		return syncing, new(false)
	case !report.Link.IsValid() || row.Verdict != guard.Promote:
		return "out of sync", new(false)
	case !report.HasSBLink() || report.SBLink.IsValid() && e.View.Witness.HasStaleSB(report.Copy):
		return "out of sync", new(false)
	}
	return "in sync", new(true)
}

// linkOf finds this host's end of a follower's link for NB.
func (e Evidence) linkOf(node guard.Node) (socket process.Socket, found, looked bool) {
	return e.socketOf(node, e.View.Reports[node].Link)
}

// socketOf finds this host's end of one of a follower's links. Only the master and that follower can look.
func (e Evidence) socketOf(node guard.Node, link netip.AddrPort) (socket process.Socket, found, looked bool) {
	if e.Sockets == nil || !link.IsValid() || node != e.Node && (e.Node != e.View.Master() || e.View.Reports[node].Indirect) {
		return socket, false, false
	}
	i := slices.IndexFunc(e.Sockets, func(s process.Socket) bool { return s.Local == link || s.Remote == link })
	if i < 0 {
		return socket, false, true
	}
	return e.Sockets[i], true, true
}

func (e Evidence) hasLostLink(node guard.Node) bool {
	report := e.View.Reports[node]
	return slices.ContainsFunc([]netip.AddrPort{report.Link, report.SBLink}, func(link netip.AddrPort) bool {
		socket, found, looked := e.socketOf(node, link)
		return looked && (!found || socket.Retransmits > 1)
	})
}

// IsCurrent reports whether NB and SB take writes, and those reach this node's files. Otherwise some problem says why not.
func (e Evidence) IsCurrent() bool {
	switch master := e.View.Master(); {
	case e.Raft != nil:
		return e.followsLeader("nb") && e.followsLeader("sb")
	case e.Resource == "":
		return true // a standalone pair has no other copy
	case e.Fault != nil || master == "" || e.MasterFault != nil:
		return false
	}
	return slices.ContainsFunc(e.withoutLeftovers().rows(), func(row Row) bool {
		isInSync := row.InSync != nil && *row.InSync || row.Agent == ShellAgent
		return row.Node == e.Node && (row.Node == e.View.Master() || isInSync)
	})
}
