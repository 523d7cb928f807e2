package raftsim

import (
	"iter"
	"net/netip"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
)

// node is one controller. As under TripleO, the first has --bootstrap.
type node struct {
	*world
	number  int
	address netip.Addr
	disk    *disk
	// spares holds the disks that were taken out of it.
	spares []*disk
	// cut has a bit for each node that it cannot reach.
	cut uint
	// standalone says that active/backup's server still runs.
	slow, standalone bool
	runner           *runner
	server           *server
}

// crashed unwinds a "raft run" whose node has crashed.
type crashed struct{}

func (n *node) String() string { return n.address.String() }

func (n *node) reaches(peer *node) bool { return n.cut&(1<<peer.number) == 0 }

// start begins "raft run", which does one thing each time that it is resumed.
func (n *node) start() {
	if n.runner != nil {
		return
	}
	n.say("%v starts", n)
	r := &runner{node: n}
	r.resume, r.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (crashed{}) {
				panic(cause)
			}
		}()
		r.pause = func() {
			if !yield(struct{}{}) {
				panic(crashed{})
			}
		}
		r.run()
	})
	n.runner, n.standalone = r, false
}

func (n *node) crash() {
	if n.runner != nil {
		n.runner.stop()
	}
	n.runner, n.server, n.standalone = nil, nil, false
}

// ask is package raft's: the client port, and then the Raft port.
func (n *node) ask(peer *node) (answer raftguard.Answer) {
	switch server := peer.server; {
	case !n.reaches(peer):
		answer.Standing = raftguard.Silent
	case peer.standalone:
		answer.Standing = raftguard.Unclustered
	case peer.runner != nil && peer.runner.responder != nil:
		answer = peer.runner.responder()
	case server == nil:
		answer.Standing = raftguard.Silent
	case server.listens || server.joining:
		answer = server.answer()
	default:
		answer.Standing = raftguard.Unresponsive
	}
	answer.Address = peer.address
	return answer
}

func joiner(cluster guard.ClusterID) raftguard.Answer {
	return raftguard.Answer{Standing: raftguard.Joining, Cluster: cluster, PastCluster: "begun to join cluster " + string(cluster)}
}

// describe says what a node without a usable file has.
func (n *node) describe() raftguard.Answer {
	own := raftguard.Answer{Address: n.address, Standing: raftguard.Waiting, Bootstrap: n.number == 0}
	switch f := n.disk.file; {
	case f == nil:
	case f.cluster != "":
		own.PastCluster = "a file of cluster " + string(f.cluster) + " that it cannot run on"
	default:
		stamp := guard.Stamp{Term: 1, Seq: uint32(f.last.writes.count())}
		own.Lineage, own.Counts = f.last.lineage, f.last.writes.counts()
		own.Copy = &guard.Copy{Head: guard.Head{Lineages: guard.Lineages{NB: own.Lineage}, Stamp: stamp}, Counts: own.Counts, Digest: guard.Digest(stamp.String())}
	}
	if s := n.disk.snapshot; s != nil {
		own.PastCluster = "a snapshot of cluster " + string(s.cluster)
		if s.last.writes != 0 && own.Counts.Size() == 0 {
			own.PastData, own.Lineage = "a snapshot with networks", s.last.lineage
		}
	}
	return own
}

// provisionOf returns what the node had before a provisional cluster, or nil if the cluster is not one.
func (n *node) provisionOf(cluster guard.ClusterID) *raftguard.Answer {
	own, isMarked := n.disk.marks[cluster]
	if !isMarked {
		return nil
	}
	own.Standing, own.Cluster, own.Provisional, own.Claims = raftguard.Waiting, cluster, true, false
	return &own
}
