package sim

import (
	"net/netip"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// runShell behaves as OVN's shell agent does: it checks nothing, and follows the VIP.
func (n *node) runShell(action string) bool {
	switch action {
	case "start":
		n.pid, n.listens, n.beforeResync = n.next(), true, nil
		if n.master() != nil {
			n.point(vip)
		}
		n.setScore(5)
	case "stop":
		n.crash()
	case "promote":
		if n.pid == 0 {
			return false
		}
		n.active, n.source, n.peer, n.listens, n.northdRuns = true, netip.Addr{}, nil, true, true
		n.createGlobalRows()
		n.noteUnguardedPromotion(n)
		n.cib.lastMaster = n.name
		n.setScore(10)
	case "demote":
		n.point(netip.Addr{})
		n.northdRuns = false
		n.setScore(5)
	}
	return true
}

func (n *node) monitorShell() ocf.Code {
	switch {
	case n.pid == 0 || n.frozen:
		return ocf.NotRunning
	case n.active:
		n.setScore(10)
		return ocf.RunningMaster
	}
	n.setScore(5)
	return ocf.Success
}

func (n *node) notifyShell(event string) {
	if event == "post-promote" && n.role != pacemaker.Promoted && n.pid != 0 {
		n.point(vip)
	}
}
