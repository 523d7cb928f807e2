package ovsdb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/pattern"
)

// Control runs a command on a control socket, as ovs-appctl does.
func (c *Conn) Control(ctx context.Context, command string, args ...string) (string, error) {
	params := []byte{'['}
	for _, arg := range args {
		params = append(append(params, quote(arg)...), ',')
	}
	reply, err := c.exchange(ctx, command, append(trimComma(params), ']'))
	return unquote(string(reply)), err
}

// NetworkRemotes lists a server's remotes, but not its unix sockets.
func (c *Conn) NetworkRemotes(ctx context.Context) ([]string, error) {
	reply, err := c.Control(ctx, "ovsdb-server/list-remotes")
	return slices.DeleteFunc(strings.Split(reply, "\n"), func(remote string) bool { return remote == "" || strings.HasPrefix(remote, "punix:") }), err
}

// SyncStatus asks a server for its part in active/backup replication.
func (c *Conn) SyncStatus(ctx context.Context) (SyncStatus, error) {
	reply, err := c.Control(ctx, "ovsdb-server/sync-status")
	if err != nil {
		return SyncStatus{}, err
	}
	return ParseSyncStatus(reply)
}

// SyncStatus is a server's part in active/backup replication.
type SyncStatus struct {
	Active bool
	// Source is what a backup follows.
	Source string
	// Synced says that a backup has finished a sync once. It stays true after
	// the source has died.
	Synced bool
}

// ParseSyncStatus parses the reply to ovsdb-server/sync-status. The order of
// its lines differs between OVS releases.
func ParseSyncStatus(reply string) (SyncStatus, error) {
	values := map[string]string{}
	for line := range strings.Lines(reply) {
		key, value, _ := strings.Cut(line, ":")
		values[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	switch source, synced := values["replicating"]; {
	case values["state"] == "active":
		return SyncStatus{Active: true}, nil
	case values["state"] != "backup":
		return SyncStatus{}, fmt.Errorf("sync-status names no known state: %.80q", reply)
	case synced:
		return SyncStatus{Source: source, Synced: true}, nil
	}
	return SyncStatus{Source: values["connecting"]}, nil
}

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
