package raftsim

import (
	"math/bits"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/member"
)

// writes is a set of clients' writes, a bit for each. A write adds a switch.
type writes uint64

func (w writes) count() int { return bits.OnesCount64(uint64(w)) }

func (w writes) counts() guard.Counts {
	return guard.Counts{Switches: w.count(), Ports: 10 * w.count()}
}

// rows is the contents of a database. The notes are nil until the leader writes one.
type rows struct {
	lineage guard.Lineage
	writes  writes
	keys    *member.LeaderKeys
}

func (r rows) noted() (keys member.LeaderKeys) {
	if r.keys != nil {
		keys = *r.keys
	}
	return keys
}

// member is one line of a cluster's list of members.
type listedMember struct {
	id, remote string
	node       *node
}

func (m listedMember) String() string { return m.id + "@" + m.remote }

// entry is an entry of a Raft log, with all that the log says up to there.
type entry struct {
	rows
	before      *entry
	term, index int
	// id is set if it is a transaction, and change is what it did.
	id      string
	change  func(*entry)
	members []listedMember
	// changed is the index of the last change of members.
	changed int
}

func (e *entry) has(id string) bool {
	return slices.ContainsFunc(e.members, func(m listedMember) bool { return m.id == id })
}

// at returns the entry of this log that has an index, or the first.
func (e *entry) at(index int) *entry {
	for e.index > index && e.before != nil {
		e = e.before
	}
	return e
}

func (e *entry) then(term int, id string, change func(*entry)) *entry {
	next := *e
	next.before, next.term, next.index, next.id, next.change = e, term, e.index+1, id, change
	change(&next)
	return &next
}

// file is a database file: a standalone one if it has no cluster, and one that joins if it has no entry.
type file struct {
	inode      string
	cluster    guard.ClusterID
	id, remote string
	term       int
	// led lists the terms in which its server was the leader.
	led []int
	// Start is the state that it begins with. A standalone file has its rows in last.
	start, last, committed *entry
	left, damaged          bool
	// joinedAt is when it began to join.
	joinedAt int
	// overwritten has the file as it was each time that a leader replaced entries.
	overwritten []file
}

func (f *file) isJoining() bool { return f.last == nil }

// membership is what package ovsdb reads in it.
func (f *file) membership() *ovsdb.Membership {
	m := &ovsdb.Membership{Cluster: string(f.cluster), Server: f.id, Address: f.remote, Joining: f.isJoining()}
	if m.Joining {
		return m
	}
	m.Left = f.left || !f.last.has(f.id)
	m.Start, m.StartTerm = uint64(f.start.index), uint64(f.start.term)
	m.Index, m.Committed = uint64(f.last.index), uint64(f.committed.index)
	for e := f.last; e.index > f.start.index; e = e.before {
		if len(m.Terms) == 0 || m.Terms[len(m.Terms)-1].Number != uint64(e.term) {
			m.Terms = append(m.Terms, ovsdb.LogTerm{Number: uint64(e.term)})
			if m.Received == 0 && !slices.Contains(f.led, e.term) {
				m.Received = uint64(e.index)
			}
		}
		term := &m.Terms[len(m.Terms)-1]
		term.First = uint64(e.index)
		if e.id != "" {
			term.FirstData, term.FirstID = term.First, e.id
		}
	}
	slices.Reverse(m.Terms)
	for e := f.last; e != nil && m.LastID == ""; e = e.before {
		m.LastID = e.id
	}
	return m
}

func (f *file) log() raftguard.Log {
	var log raftguard.Log
	if f.cluster != "" {
		log = raft.LogIn(f.membership())
	} else {
		log.Standalone = raftguard.StandaloneOf(copyOf(f))
	}
	if !f.isJoining() {
		log.Noted, log.IsAlone = f.last.noted().History, len(f.last.members) == 1
	}
	return log
}

func (n *node) newCluster(from rows, index int) *file {
	if from.lineage == "" {
		from.lineage = guard.Lineage(n.newID())
	}
	f := &file{inode: n.newID(), cluster: guard.ClusterID(n.newID()), id: n.newID(), remote: n.remote}
	f.last = &entry{rows: from, term: 1, index: index, members: []listedMember{{f.id, n.remote, n}}}
	f.start, f.committed = f.last, f.last
	return f
}

func (n *node) newJoin(cluster raftguard.Cluster) *file {
	return &file{inode: n.newID(), cluster: cluster.ID(), id: n.newID(), remote: n.remote, joinedAt: n.now}
}
