package raftsim

const (
	// maxWrites leaves some of a set's 64 bits for when the faults have stopped.
	maxWrites = 48
	// quiet is more steps, for each node, than any needs to get further. Settling bounds nodes that go in circles.
	quiet, settling = 120, 2000
	// maxCommands is more than an operator needs to make any cluster whole.
	maxCommands = 12
)

// play is a schedule: nodes start in any order among faults, and the faults stop, once or twice.
func (w *world) play() {
	if w.chance(0.4) {
		w.leaveStandaloneCopies()
	}
	if w.chance(0.5) {
		w.nodes[0].start()
		w.advance(w.IntN(100))
	}
	if w.mix != Basic && w.chance(0.4) {
		w.calmDown()
		w.takeImages()
	}
	for range 1 + w.IntN(2) {
		diskFaults := []float64{0, 0.15, 0.4}[w.IntN(3)]
		for range w.IntN(16) {
			n := w.anyNode()
			if w.moved != nil && w.chance(0.4) {
				n = w.moved
			}
			switch {
			case w.chance(diskFaults):
				n.replaceDisk()
			case w.mix >= Images && w.chance(0.4):
				w.imageFault(n)
			case w.mix != Basic && w.chance(0.4):
				w.furtherFault(n)
			default:
				w.fault(n)
			}
			w.advance(w.IntN([]int{1, 10, 40, 80}[w.IntN(4)] * len(w.nodes)))
		}
		w.calmDown()
	}
}

// leaveStandaloneCopies is the end of active/backup. Most nodes have every write, and the others may be behind or blank.
func (w *world) leaveStandaloneCopies() {
	w.written = 8
	w.owed = 1<<w.written - 1
	w.acknowledged = w.owed
	for rank, i := range w.Perm(len(w.nodes)) {
		n, has := w.nodes[i], w.owed
		if 2*rank > len(w.nodes) {
			has >>= []int{0, 1, 6, 8}[w.IntN(4)]
		}
		if has != 0 {
			n.disk.file = &file{inode: w.newID(), last: &entry{rows: rows{lineage: "cloud", writes: has}}}
			n.disk.had, n.standalone = has, w.chance(0.2)
		}
		w.say("%v has a standalone copy with %d switches", n, has.count())
	}
}

func (w *world) advance(steps int) {
	for range steps {
		if w.step(); w.written < maxWrites && w.chance(0.03) {
			w.anyNode().clientWrites()
		}
		if w.movedAt != w.now {
			continue
		}
		if w.written < maxWrites && w.chance(0.3) {
			w.moved.clientWrites()
		} else if w.chance(0.2) {
			break
		}
	}
	w.isWhole()
}

// clientWrites is a network client, or now and then one that uses the socket of a server that takes no others.
func (n *node) clientWrites() {
	leader := n.takesWrites()
	if s := n.server; leader == nil && n.mix != Basic && s != nil && s.leads && n.disk.isDeploying && n.chance(0.2) {
		leader = s
	}
	if leader != nil {
		write := writes(1) << n.written
		leader.transact(func(e *entry) { e.writes |= write })
		n.written++
	}
}

func (w *world) fault(n *node) {
	switch w.IntN(12) {
	case 0, 1, 2:
		n.start()
	case 3, 4:
		w.startAll()
	case 5, 6:
		w.say("%v crashes", n)
		if n.crash(); w.chance(0.5) {
			n.start()
		}
	case 7:
		w.say("every node crashes")
		for _, n := range w.nodes {
			n.crash()
		}
	case 8:
		for _, peer := range w.nodes {
			w.cutLink(n, peer)
		}
	case 9:
		w.cutLink(n, w.anyNode())
	case 10:
		w.mendLinks()
	case 11:
		n.slow = !n.slow
	}
}

func (w *world) startAll() {
	for _, n := range w.nodes {
		n.start()
	}
}

func (w *world) cutLink(a, b *node) {
	if a != b {
		w.say("the link from %v to %v is cut", a, b)
		cut(&a.raftCut, &b.raftCut, a, b)
		cut(&a.clientCut, &b.clientCut, a, b)
	}
}

func cut(ofA, ofB *uint, a, b *node) {
	*ofA |= 1 << b.number
	*ofB |= 1 << a.number
	a.linksAt = a.now
}

func (w *world) mendLinks() {
	w.say("the links are back")
	for _, n := range w.nodes {
		n.raftCut, n.clientCut = 0, 0
	}
	w.linksAt = w.now
}

// replaceDisk takes the disk out, and puts in a blank one or one that was taken out earlier.
func (n *node) replaceDisk() {
	n.crash()
	if len(n.spares) > 0 && n.chance(0.5) {
		i := n.IntN(len(n.spares))
		n.disk, n.spares[i] = n.spares[i], n.disk
		n.say("%v gets the disk back that it had from step %d", n, n.disk.since)
	} else {
		n.disk, n.spares = new(disk), append(n.spares, n.disk)
		n.say("%v gets a blank disk", n)
	}
	n.disk.since, n.image = n.now, nil
	if n.noteNewDisk(n); n.chance(0.7) {
		n.start()
	}
}

func (w *world) calmDown() {
	w.say("the faults stop")
	w.mendLinks()
	for _, n := range w.nodes {
		n.slow, n.inMaintenance = false, false
	}
	for _, n := range w.nodes {
		if n.process != nil && n.process.isStopping {
			n.crash()
		}
	}
	w.startAll()
	for commands := 0; !w.settle(); commands++ {
		if !w.mayNeedOperator {
			w.fail("the cluster does not become whole by itself")
		} else if commands == maxCommands || !w.operate() {
			w.fail("no command makes the cluster whole")
		}
		w.result.Commands++
	}
	w.say("the cluster is whole")
}

// settle reports whether the cluster becomes whole. Clients give an empty one its first network.
func (w *world) settle() bool {
	for began := w.now; w.now-max(began, w.movedAt) < quiet*len(w.nodes) && w.now-began < settling*len(w.nodes); {
		for range 10 {
			w.step()
		}
		n := w.anyNode()
		if leader := n.takesWrites(); leader != nil && leader.last.writes == 0 {
			n.clientWrites()
		}
		if w.isWhole() {
			return true
		}
	}
	return false
}
