package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// Removal is the plan to drop one member from one database's cluster.
type Removal struct {
	Node   raft.Node
	Member raftguard.ListedMember
	// Left is how many members stay.
	Left int
}

// PlanRemoval changes nothing. It finds a member by the start of its ID, or else by its
// host, where a dead one comes before the server that runs there.
func PlanRemoval(ctx context.Context, nodes []raft.Node, id string, host raft.Peer) (plans []Removal, err error) {
	for _, n := range nodes {
		peers := PeerStates(ctx, &n)
		i := slices.IndexFunc(peers.Members, func(m raftguard.ListedMember) bool { return id != "" && strings.HasPrefix(id, m.ID) })
		if i < 0 && host.Host != "" {
			address, _ := host.Resolve(ctx, n.Address) // a name that is gone matches no member
			for j, member := range peers.Members {
				if address.IsValid() && member.Address == address && (i < 0 || !peers.IsLive(member)) {
					i = j
				}
			}
		}
		if i < 0 {
			continue
		}
		if err := peers.MayRemove(peers.Members[i]); err != nil {
			return nil, fmt.Errorf("nothing was changed: %v: %w", n.DB, err)
		}
		plans = append(plans, Removal{n, peers.Members[i], len(peers.Members) - 1})
	}
	return plans, nil
}

// remove drops a member, and waits until the list of members shows it.
func remove(ctx context.Context, n raft.Node, listed raftguard.ListedMember) error {
	for {
		status, err := n.Status(ctx)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(status.Members, func(m ovsdb.ClusterMember) bool { return m.ID == listed.ID && !m.Self }) {
			n.Log.Record(events.Override, listed, "%v: an operator removed member %s at %v", n.DB, listed.ID, listed.Address)
			return nil
		}
		_, err = n.Control(ctx, "cluster/kick", n.DB.Name(), listed.ID)
		if ended := process.Sleep(ctx, kickPause); ended != nil {
			return fmt.Errorf("member %s is still listed: %w", listed.ID, errors.Join(ended, err))
		}
	}
}

// PlanLeave changes nothing. It is PlanRemoval for this node's own servers.
func PlanLeave(ctx context.Context, nodes []raft.Node) (plans []Removal, err error) {
	for _, n := range nodes {
		status, err := connectedStatus(ctx, n)
		peers := PeerStates(ctx, &n)
		own := raftguard.ListedMember{ID: raft.ShortID(status.Server), Address: n.Address}
		if slices.ContainsFunc(peers.Answers, func(a raftguard.Answer) bool { return a.Address == n.Address && a.Left }) {
			continue
		}
		if err == nil {
			err = peers.MayLeave(own)
		}
		if err != nil {
			return nil, fmt.Errorf("nothing was changed: %v: %w", n.DB, err)
		}
		plans = append(plans, Removal{n, own, len(peers.Members) - 1})
	}
	return plans, nil
}

// leave takes this node's server out of its cluster, after a snapshot. It judges anew, because the operator may have taken a while.
func leave(ctx context.Context, n raft.Node) error {
	if _, err := PlanLeave(ctx, []raft.Node{n}); err != nil {
		return err
	} else if err := n.SaveCopy(ctx, snapshot.AtStop); err != nil {
		return fmt.Errorf("no snapshot: %w", err)
	} else if _, err := n.Control(ctx, "cluster/leave", n.DB.Name()); err != nil {
		return err
	}
	for {
		if status, err := n.Status(ctx); ctx.Err() == nil && (err != nil || status.Left) {
			return nil //nolint:nilerr // a server that has left drops the database
		} else if err := process.Sleep(ctx, tick); err != nil {
			return fmt.Errorf("the server is still leaving: %w", err)
		}
	}
}

// ParseMemberName reads an operator's word for a member, for PlanRemoval. A word such as "beef" is both an ID and a host.
func ParseMemberName(text string) (id string, host raft.Peer, err error) {
	host, err = raft.ParsePeer(text)
	id = strings.ToLower(strings.TrimSpace(text))
	if len(id) < 4 || strings.Trim(id, "0123456789abcdef-") != "" {
		return "", host, err
	}
	return id, host, nil
}
