package raftsim

import (
	"cmp"
	"context"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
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
	listens      bool
	listensSince int
	// has is the last entry that a leader knows it to have.
	has *entry
	end context.CancelFunc
}

func (s *server) exit(failure error) {
	s.node.server, s.node.process.failure, s.node.process.wakesAt = nil, failure, 0
	s.end()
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
		s.connected = leader != nil && leader.last.has(s.id)
		if s.connected {
			s.term = leader.term
		} else {
			s.standForElection()
		}
	}
}

// reach returns the server of this cluster that runs on a node, or nil.
func (s *server) reach(n *node) *server {
	if peer := n.server; peer != nil && peer.cluster == s.cluster && !peer.left && s.node.reachesRaftOf(n) {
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

// hasMajority reports whether most members are in its reach, and pass a test.
func (s *server) hasMajority(test func(*server) bool) bool {
	found := 0
	for _, m := range s.last.members {
		if peer := s.reach(m.node); peer != nil && peer.id == m.id && test(peer) {
			found++
		}
	}
	return 2*found > len(s.last.members)
}

func (s *server) hasQuorum() bool {
	return s.leads && s.hasMajority(func(peer *server) bool { return peer.term <= s.term })
}

func (s *server) standForElection() {
	var voters []*server
	votes := func(peer *server) bool {
		if peer != s && (peer.connected || peer.isJoining() || cmp.Or(peer.last.term-s.last.term, peer.last.index-s.last.index) > 0) {
			return false
		}
		voters = append(voters, peer)
		return true
	}
	if !s.hasMajority(votes) {
		return
	}
	term := 1 + slices.MaxFunc(voters, func(a, b *server) int { return a.term - b.term }).term
	for _, voter := range voters {
		voter.term = term
	}
	s.term, s.leads, s.connected, s.has, s.led = term, true, true, nil, append(slices.Clip(s.led), term)
	s.node.report("%v leads cluster %v in term %d", s.node, s.cluster, term)
	s.last = s.last.then(term, "", func(*entry) {})
}

func (s *server) transact(change func(*entry)) { s.last = s.last.then(s.term, s.node.newID(), change) }

func (s *server) lead() {
	if !s.hasQuorum() {
		s.leads, s.connected = false, false
		return
	}
	for _, m := range s.last.members {
		if peer := s.reach(m.node); peer != nil && peer != s && peer.id == m.id && peer.term <= s.term && s.node.chance(0.7) {
			peer.receive(s)
		}
	}
	if s.committed == s.last || !s.hasMajority(func(peer *server) bool { return peer == s || peer.has == s.last }) {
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
func (s *server) changeMembers(members []listedMember) {
	if s.last.changed <= s.committed.index && s.committed.term == s.term {
		s.last = s.last.then(s.term, "", func(e *entry) { e.members, e.changed = members, e.index })
		s.node.report("cluster %v lists %v", s.cluster, members)
	}
}

// askToJoin gets the log in the step that adds the server to it, since a leader adds none that has not caught up.
func (s *server) askToJoin() {
	switch leader := s.leader(); {
	case leader == nil:
	case leader.committed.has(s.id):
		s.receive(leader)
		s.joining = false
	case !leader.last.has(s.id):
		leader.changeMembers(append(slices.Clone(leader.last.members), listedMember{s.id, s.remote, s.node}))
		if leader.last.has(s.id) {
			s.receive(leader)
		}
	}
}

// kick is "cluster/kick". A leader that is to go would hand over first, so that request is dropped.
func (s *server) kick(id string) {
	if leader := s.leader(); leader != nil && leader.id != id && leader.last.has(id) {
		leader.changeMembers(slices.DeleteFunc(slices.Clone(leader.last.members), func(m listedMember) bool { return m.id == id }))
	}
}

// answer is what the _Server database and the global row say. They show only what is committed.
func (s *server) answer(a *raftguard.Answer) {
	switch applied := s.committed; {
	case s.left:
		a.Standing, a.Note = raftguard.Unresponsive, "it does not serve the database"
	case s.joining:
		*a = raft.Joiner(raftguard.Answer{Cluster: s.cluster})
	default:
		a.Standing, a.Cluster, a.Server, a.Leader, a.Connected = raftguard.Member, s.cluster, s.id, s.leads, s.connected
		a.Index, a.Lineage, a.Counts = applied.index, applied.lineage, applied.writes.counts()
		if applied.keys != nil {
			a.Listing, a.History = applied.keys.Listing, applied.keys.History
		}
	}
}
