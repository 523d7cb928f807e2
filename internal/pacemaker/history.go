package pacemaker

import (
	"strconv"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
)

// Role is what Pacemaker last recorded of a replica.
type Role string

// The roles.
const (
	Stopped    Role = "stopped"
	Unpromoted Role = "unpromoted"
	Promoted   Role = "promoted"
	Failed     Role = "failed"
)

// The values of op-status that are not a result.
const pending, cancelled = "-1", "1"

// roleOn returns the role of a resource on a host, or in the host's container.
func (c *CIB) roleOn(r Resource, host *element) Role {
	bundle, bundled := r.Bundle()
	if !bundled {
		return recordedRole(host, r.ID)
	}
	if replica, runs := c.ReplicaOn(bundle, guard.Node(host.attr("uname"))); runs {
		return recordedRole(c.root.find("status/node_state", "uname", bundle.Guest(replica)), r.ID)
	}
	return Stopped
}

// recordedRole reads the latest finished operation in a node's history. One that is
// under way has replaced the record of the last start, stop or role change, and so
// uncovers that of an older monitor, which may be a master's.
func recordedRole(state *element, id string) Role {
	role, latest, stopping := Stopped, -1, false
	for _, resource := range state.all("lrm/lrm_resources/lrm_resource") {
		if instanceOf(resource.attr("id")) != id {
			continue
		}
		for _, op := range resource.all("lrm_rsc_op") {
			switch action := op.attr("operation"); {
			case op.attr("op-status") != pending:
			case action == "promote" || action == "demote":
				return Unpromoted
			case action == "start":
				return Stopped
			case action == "stop":
				stopping = true
			}
			call, _ := strconv.Atoi(op.attr("call-id")) // a pending one has -1
			// A recurring monitor's failure has the call-id of its successes.
			if after, ok := roleAfter(op); ok && (call > latest || call == latest && after == Failed) {
				role, latest = after, call
			}
		}
	}
	if stopping && role == Promoted {
		return Unpromoted
	}
	return role
}

func roleAfter(op *element) (Role, bool) {
	rc, _ := strconv.Atoi(op.attr("rc-code"))
	code, action, status := ocf.Code(rc), op.attr("operation"), op.attr("op-status")
	switch {
	case status == pending || status == cancelled || action == "notify":
		return "", false
	case action == "monitor" && code == ocf.RunningMaster, action == "promote" && code == ocf.Success:
		return Promoted, true
	case action == "monitor" && code == ocf.NotRunning && op.attr("interval") == "0", action == "stop" && code == ocf.Success:
		return Stopped, true
	case code == ocf.Success:
		return Unpromoted, true
	}
	return Failed, true
}
