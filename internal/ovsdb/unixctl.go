package ovsdb

import (
	"context"
	"fmt"
	"slices"
	"strings"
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
