package restore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// servicePatience is how long a node that waited is given to serve its new file.
const servicePatience = time.Minute

// HasMember reports whether any node answers as the member of a cluster, with or without quorum.
func HasMember(states raftguard.PeerStates) bool {
	return len(raftguard.ClustersIn(states.Answers)) > 0
}

// PlanCreation changes nothing. It refuses what "raft recover" would, such as a source that is older than a node's own file.
func PlanCreation(ctx context.Context, n raft.Node, source raft.Source) (raft.Recovery, error) {
	if source.Damage != nil {
		return raft.Recovery{}, fmt.Errorf("%s is damaged %w; to salvage what precedes that, see: ovndb-ocf recover --help",
			source.Name, source.Damage)
	}
	plans, err := raft.PlanRecovery(ctx, []raft.Node{n}, func(raft.Node) (raft.Source, error) { return source, nil }, false)
	if err != nil {
		return raft.Recovery{}, fmt.Errorf("%w; see: ovndb-ocf raft recover --help", err)
	}
	return plans[0], nil
}

// WithSB adds to NB's plan one for a snapshot's SB, unless SB has a member.
func WithSB(ctx context.Context, h node.Host, nb raft.Recovery, from snapshot.Snapshot) ([]raft.Recovery, error) {
	nodes, err := h.RaftNodes(ctx, []ovn.DB{nb.Node.DB.Other()}, nil)
	if err != nil {
		return nil, err
	}
	sb := nodes[0]
	sb.Discover(ctx)
	if HasMember(sb.PeerStates(ctx)) {
		return []raft.Recovery{nb}, nil
	}
	source, err := sb.OpenSnapshot(ctx, from)
	if err != nil {
		return nil, err
	}
	plan, err := PlanCreation(ctx, sb, source)
	return []raft.Recovery{nb, plan}, err
}

// InSafeOrder takes plans with NB's first. That is right if NB has a cluster, since northd on the old NB would delete from
// the restored SB. Otherwise SB goes first, since nodes that wait would make a new SB for the restored NB.
func InSafeOrder(plans []raft.Recovery) []raft.Recovery {
	plans = slices.Clone(plans)
	if !HasMember(plans[0].Peers) {
		slices.Reverse(plans)
	}
	return plans
}

// AwaitService says why a cluster that has been created takes no clients on this node, or returns nil.
func AwaitService(ctx context.Context, plans []raft.Recovery) error {
	ctx, cancel := context.WithTimeout(ctx, servicePatience)
	defer cancel()
	for _, plan := range plans {
		n := plan.Node
		_, runnerLock := raft.RunFile(n.Layout, n.DB)
		for {
			fault := n.Ready(ctx, false)
			if fault == nil {
				break
			}
			isStopped := !n.Runs() && !process.IsLocked(runnerLock)
			if isStopped || process.Sleep(ctx, 100*time.Millisecond) != nil {
				return fmt.Errorf("%v: %w", n.DB, fault)
			}
		}
	}
	return nil
}
