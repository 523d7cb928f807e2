package raftguard

import (
	"fmt"
	"slices"
	"strings"
)

// MayLeave says why a member must stay, or returns nil.
func (c PeerStates) MayLeave(listed ListedMember) error {
	live, left := c.connectedBeside(listed), len(c.Members)-1
	if 2*live <= left {
		return fmt.Errorf("that would leave no quorum: %d of the other %d members are connected; see: ovndb-ocf raft status", live, left)
	}
	return nil
}

// MayRemove is MayLeave for a member that must be dead.
func (c PeerStates) MayRemove(listed ListedMember) error {
	if err := c.MayLeave(listed); err != nil {
		return err
	}
	if !c.IsLive(listed) {
		return nil
	}
	return fmt.Errorf("member %s at %v still runs; stop it first, or run there: ovndb-ocf raft leave", listed.ID, listed.Address)
}

// MayRejoin says why a member must keep its file, or returns nil. Its old server counts toward quorum until the new one is in.
func (c PeerStates) MayRejoin(listed ListedMember) error {
	live := c.connectedBeside(listed)
	if 2*live <= len(c.Members) {
		return fmt.Errorf("only %d of the %d members are connected beside this one, too few to admit it again; see: ovndb-ocf raft status",
			live, len(c.Members))
	}
	return nil
}

func (c PeerStates) connectedBeside(listed ListedMember) (live int) {
	for _, other := range c.Members {
		showsConnected := func(a Answer) bool { return a.Connected && strings.HasPrefix(a.Server, other.ID) }
		if other != listed && slices.ContainsFunc(c.Answers, showsConnected) {
			live++
		}
	}
	return live
}
