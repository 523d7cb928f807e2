package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// Member returns the configuration of one database on this node.
func (c Config) Member(ctx context.Context, db ovn.DB, layout ovn.Layout, self guard.Node, view pacemaker.View) (raft.Config, error) {
	member := raft.DefaultConfig(db, layout)
	member.Client, member.Peers, member.ElectionTimer = c.Network.Endpoints[db], c.Raft.Peers, c.Raft.ElectionTimer
	if !member.Client.TLS {
		member.Client = ovn.Endpoint{Port: member.Client.Port}
	}
	member.Raft = member.Client
	member.Raft.Port = c.Raft.Ports[db]
	if len(member.Peers) > 0 {
		if err := member.Locate(ctx); err != nil {
			return member, fmt.Errorf("parameter raft_peers: %w", err)
		}
		return member, member.Check()
	}
	for _, node := range view.Nodes() {
		if view.Hosts[node].MayRun {
			member.Peers = append(member.Peers, raft.Peer{Host: string(node)})
		}
	}
	if err := member.SetAddress(ctx, string(self)); err != nil || member.Address.IsLoopback() && len(member.Peers) > 1 {
		return member, errors.Join(fmt.Errorf("the name %s gives no address that peers can reach; set raft_peers", self), err)
	}
	return member, member.Check()
}

// RaftConfig is the parameters of mode=raft.
type RaftConfig struct {
	// Peers is empty if they are the cluster's nodes.
	Peers         []raft.Peer
	Ports         ovn.Pair[uint16]
	ElectionTimer uint64
}

func setMode(config *Config, text string) error {
	switch strings.NewReplacer("/", "-", "_", "-").Replace(strings.ToLower(text)) {
	case "raft":
		config.Raft = new(RaftConfig)
	case "active-backup":
	default:
		return errors.New("want active-backup or raft")
	}
	return nil
}

// inRaft returns the parameters of mode=raft, which are checked but dropped in the other mode.
func (c *Config) inRaft() *RaftConfig { return cmp.Or(c.Raft, new(RaftConfig)) }
