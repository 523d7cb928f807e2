package ovsdb

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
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
	isLocal := func(remote string) bool { return remote == "" || strings.HasPrefix(remote, "punix:") }
	return slices.DeleteFunc(strings.Split(reply, "\n"), isLocal), err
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
	// SyncFrom is what a backup follows.
	SyncFrom string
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
		return SyncStatus{SyncFrom: source, Synced: true}, nil
	}
	return SyncStatus{SyncFrom: values["connecting"]}, nil
}

// ClusterStatus is a server's view of its Raft cluster.
type ClusterStatus struct {
	// Cluster is empty while a server that joins has yet to learn it.
	Cluster, Server        string
	Joining, Leaving, Left bool
	// Failed says that the server has stopped taking part, after an error.
	Failed bool
	// Connected says that the server is a member and has a leader, or is the leader.
	Connected, Leader bool
	Members           []ClusterMember
	// Remotes are where a server that joins asks to be admitted.
	Remotes []string
	Log     LogStatus
}

// LogStatus is a server's term and log. What an older OVS does not tell is 0.
type LogStatus struct {
	Term int64 `json:"term"`
	// ElectionTimer is in milliseconds, and so is SinceElection, the age of the last election that this server called.
	ElectionTimer int64 `json:"election_timer"`
	SinceElection int64 `json:"since_election,omitzero"`
	// First is the index of the first entry since the last compaction, and Next that of the one to come.
	First       int64 `json:"first"`
	Next        int64 `json:"next"`
	Uncommitted int64 `json:"uncommitted"`
	Unapplied   int64 `json:"unapplied"`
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
	digits     = pattern.Lazy(`\d+`)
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
	status.Leaving = state == "leaving cluster"
	status.Failed = state == "failed"
	status.Remotes = strings.Fields(values["Remotes for joining"])
	_, election, _ := strings.Cut(reply, "Last Election started")
	_, next, _ := strings.Cut(values["Log"], ",")
	status.Log = LogStatus{
		numberIn(values["Term"]), numberIn(values["Election timer"]), numberIn(election), numberIn(values["Log"]), numberIn(next),
		numberIn(values["Entries not yet committed"]), numberIn(values["Entries not yet applied"]),
	}
	return status, nil
}

// Committed returns the index of the last entry that the server knows to be committed.
func (l LogStatus) Committed() int64 { return l.Next - 1 - l.Uncommitted }

func numberIn(text string) int64 {
	n, _ := strconv.ParseInt(digits().FindString(text), 10, 64) // no number is 0
	return n
}
