package raftsim

import (
	"cmp"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
)

// server is an ovsdb-server. An election is one step, and so is sending a log to one follower.
// As in OVS, a list of members counts once it is in the log, committed or not.
type server struct {
	*file
	node *node
	// leads and connected stay as they are until the server's next step, as they do until a timeout.
	leads, connected bool
	// joining lasts until it hears that its addition is committed, or is restarted with that in its log.
	joining bool
	// listens says that network clients reach it.
	listens bool
}

func (s *server) step() {
	switch {
	case s.left:
	case s.joining:
		s.askToJoin()
	case s.leads:
		s.lead()
	default:
		leader := s.leader()
		if s.connected = leader != nil && leader.last.has(s.id); !s.connected {
			s.standForElection()
		}
	}
}

// reach returns the server of this cluster that runs on a node, or nil.
func (s *server) reach(n *node) *server {
	if peer := n.server; peer != nil && peer.cluster == s.cluster && !peer.left && s.node.reaches(n) {
		return peer
	}
	return nil
}

func (s *server) leader() *server {
	for _, n := range s.node.nodes {
		if peer := s.reach(n); peer != nil && peer.leads && peer.term >= s.term {
			return peer
		}
	}
	return nil
}

// majority returns the members that it reaches and that pass a test, or nil if they are too few.
func (s *server) majority(test func(*server) bool) (found []*server) {
	for _, m := range s.last.members {
		if peer := s.reach(m.node); peer != nil && peer.id == m.id && test(peer) {
			found = append(found, peer)
		}
	}
	if 2*len(found) <= len(s.last.members) {
		return nil
	}
	return found
}

func (s *server) hasQuorum() bool {
	return s.leads && s.majority(func(peer *server) bool { return peer.term <= s.term }) != nil
}

func (s *server) standForElection() {
	voters := s.majority(func(peer *server) bool {
		return peer == s || !peer.connected && cmp.Or(peer.last.term-s.last.term, peer.last.index-s.last.index) <= 0
	})
	if voters == nil {
		return
	}
	term := 1 + slices.MaxFunc(voters, func(a, b *server) int { return a.term - b.term }).term
	for _, voter := range voters {
		voter.term = term
	}
	s.leads, s.connected = true, true
	s.node.report("%v leads cluster %v", s.node, s.cluster)
	s.append(func(*entry) {})
}

func (s *server) append(change func(*entry)) {
	next := *s.last
	next.term, next.index = s.term, next.index+1
	change(&next)
	s.last = &next
}

func (s *server) lead() {
	if !s.hasQuorum() {
		s.leads, s.connected = false, false
		return
	}
	for _, m := range s.last.members {
		if peer := s.reach(m.node); peer != nil && peer != s && peer.id == m.id && peer.term <= s.term && s.node.chance(0.7) {
			peer.term, peer.last, peer.committed, peer.leads, peer.connected = s.term, s.last, s.committed, false, !peer.joining
		}
	}
	if s.committed == s.last || s.majority(func(peer *server) bool { return peer.last == s.last }) == nil {
		return
	}
	for _, m := range s.committed.members {
		if peer := s.reach(m.node); peer != nil && peer.id == m.id && !s.last.has(m.id) {
			peer.left, peer.connected = true, false
		}
	}
	s.committed = s.last
	s.node.acknowledge(s)
}

// changeMembers makes one change at a time, and none before the leader has committed in its own term.
func (s *server) changeMembers(members []member) {
	if s.last.changed <= s.committed.index && s.committed.term == s.term {
		s.append(func(e *entry) { e.members, e.changed = members, e.index })
		s.node.report("cluster %v lists %v", s.cluster, members)
	}
}

// askToJoin gets the log in the step that adds the server to it, since a leader adds none that has not caught up.
func (s *server) askToJoin() {
	switch leader := s.leader(); {
	case leader == nil:
	case leader.committed.has(s.id):
		s.joining = false
	case !leader.last.has(s.id):
		if leader.changeMembers(append(slices.Clone(leader.last.members), member{s.id, s.node})); leader.last.has(s.id) {
			s.term, s.last, s.committed = leader.term, leader.last, leader.committed
		}
	}
}

// kick is "cluster/kick". A leader that is to go would hand over first, so that request is dropped.
func (s *server) kick(id string) {
	if leader := s.leader(); leader != nil && leader.id != id && leader.last.has(id) {
		leader.changeMembers(slices.DeleteFunc(slices.Clone(leader.last.members), func(m member) bool { return m.id == id }))
	}
}

// answer is what the _Server database and the global row say. They show only what is committed.
func (s *server) answer() raftguard.Answer {
	switch {
	case s.left:
		return raftguard.Answer{Standing: raftguard.Unresponsive, Note: "it does not serve the database"}
	case s.joining:
		return joiner(s.cluster)
	}
	applied := s.committed
	return raftguard.Answer{
		Standing: raftguard.Member, Cluster: s.cluster, Server: s.id, Index: applied.index, Leader: s.leads, Connected: s.connected,
		Lineage: applied.lineage, Counts: applied.writes.counts(), Listing: applied.listing,
	}
}

func (m member) String() string { return m.id + "@" + m.node.String() }
