package raftsim

import (
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/member"
)

// rebootTurns is how long a node takes to boot from an image. It is longer than an election timeout and a round of "raft run".
const rebootTurns = 40

// furtherFault is one of those that only the full mix has.
func (w *world) furtherFault(n *node) {
	switch peer := w.anyNode(); w.IntN(14) {
	case 0:
		if peer != n {
			w.say("the Raft port is cut between %v and %v", n, peer)
			cut(&n.raftCut, &peer.raftCut, n, peer)
		}
	case 1:
		if peer != n {
			w.say("the client port is cut between %v and %v", n, peer)
			cut(&n.clientCut, &peer.clientCut, n, peer)
		}
	case 2:
		w.takeImages()
	case 3, 4, 5:
		n.rollBack()
	case 6, 7:
		if n.server != nil {
			n.server.compact()
		}
	case 8, 9:
		n.recoverTooSoon()
	case 10:
		n.inMaintenance = !n.inMaintenance
	case 11:
		if n.process != nil {
			w.say("%v is told to stop", n)
			n.process.terminate()
			n.process.isStopping, n.process.wakesAt = true, 0
		}
	case 12:
		if n.server != nil {
			w.say("ovn-ctl stops the server of %v", n)
			n.server.exit(nil)
		}
	case 13:
		if w.chance(0.5) {
			w.renumber()
		}
	}
}

// imageFault includes compactions, since those hide where a log has forked.
func (w *world) imageFault(n *node) {
	switch choice := w.IntN(6); {
	case choice == 0 || n.image == nil:
		w.takeImages()
	case choice <= 3:
		n.rollBack()
	case n.server != nil:
		n.server.compact()
	}
}

func (w *world) takeImages() {
	w.say("an image is taken of each disk")
	for _, n := range w.nodes {
		n.image = n.disk.clone()
	}
}

// rollBack puts the disk back to its image, as a hypervisor does. Half the time the peers are down when the node is back.
func (n *node) rollBack() {
	if n.image == nil {
		return
	}
	n.crash()
	n.hasForked, n.mayNeedOperator = true, true
	for _, peer := range n.nodes {
		peer.slow = false
		if n.chance(0.4) {
			n.say("%v crashes", peer)
			peer.crash()
		}
	}
	for range rebootTurns * len(n.nodes) {
		n.step()
	}
	if n.mix == Files && n.image.file != nil && n.chance(0.5) {
		n.putFileBack()
	} else {
		n.say("the disk of %v is put back to its image", n)
		n.disk = n.image.clone()
	}
	n.disk.since = n.now
	n.start()
}

// putFileBack renames a copy of the image's file into place, as an operator does. All else on the disk stays.
func (n *node) putFileBack() {
	n.say("the file of %v is put back to that of its image", n)
	isTheFile := func(h heldFile) bool { return h.Kind == member.HoldToItsEnd && n.disk.contentsOf(&h) == n.disk.file }
	if !slices.ContainsFunc(n.disk.held, isTheFile) {
		n.disk.had = n.image.had // the operator has destroyed a file that was too new to have a second name
	}
	// If a new cluster has become real since, its member is one more that returns without seeing a successor.
	_, wasProvisional := n.image.marks[n.image.file.cluster]
	if _, isProvisional := n.disk.marks[n.image.file.cluster]; wasProvisional && !isProvisional {
		n.opened[n.image.file.cluster] = true
	}
	n.disk.closeFile()
	n.disk.file = new(*n.image.file)
	n.disk.file.inode = n.newID()
	n.disk.isOutdated = n.image.isOutdated
}

// recoverTooSoon is "raft recover" by an operator who takes the other members for gone. They are only down, or cut off.
func (n *node) recoverTooSoon() {
	if n.whole == "" || n.disk.file == nil || n.disk.file.cluster != n.whole {
		return
	}
	areCutOff := n.chance(0.3)
	for _, peer := range n.nodes {
		switch {
		case peer == n:
		case areCutOff:
			n.cutLink(n, peer)
		default:
			n.say("%v crashes", peer)
			peer.crash()
		}
	}
	if n.server != nil {
		n.server.step()
	}
	hasForked := n.hasForked
	n.hasForked = true
	if !n.recoverFromOwnFile() {
		n.hasForked = hasForked
		return
	}
	n.endRecovery()
	n.mayNeedOperator = n.mayNeedOperator || len(n.replaced) > 0
	n.whole = ""
}

// renumber brings every node back with its disk, at a new address.
func (w *world) renumber() {
	if !slices.ContainsFunc(w.nodes, func(n *node) bool { return n.disk.file != nil }) {
		return
	}
	w.say("every node gets a new address")
	for _, n := range w.nodes {
		n.crash()
	}
	w.assignAddresses()
	w.mayNeedOperator = true
}
