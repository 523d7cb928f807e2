package ovsdb

import (
	"fmt"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/pattern"
)

// ClusterStatus is a server's view of its Raft cluster.
type ClusterStatus struct {
	// Cluster is empty while a server that joins has yet to learn it.
	Cluster, Server string
	Joining, Left   bool
	// Connected says that the server is a member and has a leader, or is the leader.
	Connected, Leader bool
	Members           []ClusterMember
}

// ClusterMember is one line of a server's list of members.
type ClusterMember struct {
	// ID is the first four digits of the server's.
	ID      string `json:"id"`
	Address string `json:"address"`
	Self    bool   `json:"self"`
}

var (
	memberLine = pattern.Lazy(`^\s+([0-9a-f]{4}) \(\S+ at (\S+)\)( \(self\))?`)
	fullID     = pattern.Lazy(`[0-9a-f-]{36}`)
)

// ParseClusterStatus parses the reply to cluster/status.
func ParseClusterStatus(reply string) (status ClusterStatus, err error) {
	values := map[string]string{}
	for line := range strings.Lines(reply) {
		if match := memberLine().FindStringSubmatch(line); match != nil {
			status.Members = append(status.Members, ClusterMember{match[1], match[2], match[3] != ""})
		} else if key, value, found := strings.Cut(line, ":"); found {
			values[key] = strings.TrimSpace(value)
		}
	}
	state, role := values["Status"], values["Role"]
	if state == "" || role == "" {
		return status, fmt.Errorf("cluster/status names no status or role: %.80q", reply)
	}
	status.Cluster, status.Server = fullID().FindString(values["Cluster ID"]), fullID().FindString(values["Server ID"])
	status.Joining, status.Left = state == "joining cluster", state == "left cluster"
	// Without quorum, OVS 2.11 still says "cluster member" and names the last leader.
	status.Connected = state == "cluster member" && role != "candidate" && values["Leader"] != "unknown"
	status.Leader = status.Connected && role == "leader"
	return status, nil
}
