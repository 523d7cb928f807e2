package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// MendProgress tells an operator's command how its plans go, one database after another.
type MendProgress struct {
	// Begin is called before a database's turn, and what it returns after that turn, even one that fails.
	Begin func(ovn.DB) (end func())
	// Replaced is called for each database whose file has been replaced.
	Replaced func(ovn.DB, Replaced)
}

// CarryOutRecoveries creates each cluster anew that has no quorum, and stops at the first failure.
// With overridesTimer, a node's configured election timer takes the place of the old cluster's.
func CarryOutRecoveries(ctx context.Context, plans []Recovery, overridesTimer bool, progress MendProgress) error {
	for _, plan := range plans {
		if plan.HasQuorum {
			continue
		}
		var timer uint64
		if overridesTimer {
			timer = plan.Node.ElectionTimer
		}
		end := progress.Begin(plan.Node.DB)
		replaced, err := plan.Recreate(ctx, timer)
		end()
		if err != nil {
			return fmt.Errorf("%v: %w", plan.Node.DB, err)
		}
		progress.Replaced(plan.Node.DB, replaced)
	}
	return nil
}

// RecoveryEffect is what a recovery means for one node.
type RecoveryEffect int

// The first two effects can be this node's, and all but the second a peer's.
const (
	NoEffectOnPeer RecoveryEffect = iota
	SetsOwnFileAside
	SetsStandaloneFileAside
	LeavesOldCluster
	JoinsOnReturn
)

// EffectOn says what becomes of the node that gave an answer, and of its rows.
func (r Recovery) EffectOn(peer raftguard.Answer) RecoveryEffect {
	isThisNode := peer.Address == r.Node.Address
	hasRows := peer.Counts.Size() > 0
	switch {
	case isThisNode && hasRows:
		return SetsOwnFileAside
	case isThisNode:
		return NoEffectOnPeer
	case peer.Standing == raftguard.Waiting && hasRows:
		return SetsStandaloneFileAside
	case peer.Standing == raftguard.Member:
		return LeavesOldCluster
	case peer.Standing == raftguard.Silent || peer.Standing == raftguard.Unresponsive:
		return JoinsOnReturn
	}
	return NoEffectOnPeer
}

// HasWorkHere reports whether the plan changes this node's file or the witness.
func (p Repair) HasWorkHere() bool { return p.Rejoins || p.Overrides }

// CarryOutRepairs carries out each plan, and stops at the first failure.
func CarryOutRepairs(ctx context.Context, plans []Repair, progress MendProgress) error {
	for _, plan := range plans {
		end := progress.Begin(plan.Node.DB)
		replaced, err := plan.CarryOut(ctx)
		end()
		if err != nil {
			return fmt.Errorf("%v: %w", plan.Node.DB, err)
		}
		if plan.Rejoins {
			progress.Replaced(plan.Node.DB, replaced)
		}
	}
	return nil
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

// CarryOutRemovals drops each member and shows that, and stops at the first failure.
func CarryOutRemovals(ctx context.Context, plans []Removal, show func(Removal)) error {
	for _, plan := range plans {
		if err := remove(ctx, plan.Node, plan.Member); err != nil {
			return fmt.Errorf("%v: %w", plan.Node.DB, err)
		}
		show(plan)
	}
	return nil
}

// CarryOutLeaving takes this node out of each cluster and shows that, and stops at the first failure.
func CarryOutLeaving(ctx context.Context, plans []Removal, show func(Removal)) error {
	for _, plan := range plans {
		if err := leave(ctx, plan.Node); err != nil {
			return fmt.Errorf("%v: %w", plan.Node.DB, err)
		}
		show(plan)
	}
	return nil
}
