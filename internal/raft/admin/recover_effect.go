package admin

import (
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
)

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
