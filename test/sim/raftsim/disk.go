package raftsim

import (
	"math/bits"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
)

// writes is a set of clients' writes, a bit for each. A write adds a switch.
type writes uint64

func (w writes) count() int { return bits.OnesCount64(uint64(w)) }

func (w writes) counts() guard.Counts {
	return guard.Counts{Switches: w.count(), Ports: 10 * w.count()}
}

// rows is the contents of a database.
type rows struct {
	lineage guard.Lineage
	writes  writes
}

// member is one line of a cluster's list of members.
type member struct {
	id   string
	node *node
}

// entry is an entry of a Raft log, with all that the log says up to there.
type entry struct {
	rows
	term, index int
	members     []member
	// changed is the index of the last change of members.
	changed int
	listing raftguard.Listing
}

func (e *entry) has(id string) bool {
	return slices.ContainsFunc(e.members, func(m member) bool { return m.id == id })
}

// file is a database file: a standalone one if it has no cluster, and one that joins if it has no entry.
type file struct {
	cluster guard.ClusterID
	id      string
	term    int
	// A standalone file has its rows in last.
	last, committed *entry
	left            bool
	// joinedAt is when it began to join.
	joinedAt int
}

func (f *file) isJoining() bool { return f.last == nil }

// disk is all that a node keeps through a crash.
type disk struct {
	file *file
	// aside holds the files with rows that the node has given up.
	aside []*file
	// marks holds, for each provisional cluster, what the node had before.
	marks    map[guard.ClusterID]raftguard.Answer
	snapshot *file
	// since is when it was put into its node.
	since int
}

func (d *disk) commit(staged *file) {
	if d.file != nil && !d.file.isJoining() {
		d.aside = append(d.aside, d.file)
	}
	d.file = staged
}

func (d *disk) save() {
	if saved := *d.file; !saved.isJoining() {
		d.snapshot = &saved
	}
}

func (w *world) newCluster(n *node, from rows) *file {
	if from.lineage == "" {
		from.lineage = guard.Lineage(w.newID())
	}
	f := &file{cluster: guard.ClusterID(w.newID()), id: w.newID()}
	f.last = &entry{rows: from, index: 1, members: []member{{f.id, n}}}
	f.committed = f.last
	return f
}

// newJoin asks at every peer, so no join is left asking at the wrong addresses.
func (w *world) newJoin(cluster raftguard.Cluster) *file {
	return &file{cluster: cluster.ID(), id: w.newID(), joinedAt: w.now}
}
