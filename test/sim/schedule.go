package sim

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// weather is how often small things go wrong in a schedule.
type weather struct {
	kills, lostNotifications, lateness, toolFailures, interruptions float64
	// lag is how long a write takes to replicate.
	lag      time.Duration
	sentries bool
	mixed    bool
}

// deploy builds a cloud.
func (w *world) deploy(underShell bool) {
	for _, n := range w.nodes {
		n.data, n.role, n.shell = blank, pacemaker.Stopped, underShell
	}
	w.sentries = true
	w.advance(10 * time.Second)
	if w.master() == nil {
		w.fail("a first deployment has no master")
	}
	w.clientWrites()
	w.pass(time.Second)
}

// play is a schedule: a cloud is built, faults come, faults stop.
func (w *world) play() {
	bornUnderShell := w.chance(0.3)
	w.deploy(bornUnderShell)

	sometimes := func(p float64) float64 { return p * float64(w.IntN(2)) }
	w.weather = weather{
		kills: sometimes(0.03), lostNotifications: sometimes(0.15), lateness: sometimes(0.3), toolFailures: sometimes(0.01),
		interruptions: sometimes(0.05), lag: time.Duration(w.IntN(3)*w.IntN(700)) * time.Millisecond,
		sentries: w.chance(0.7), mixed: w.chance(0.2),
	}
	if bornUnderShell && w.chance(0.7) {
		w.restartAll(func(n *node) { n.swapAgent(false) })
	} else if !w.mixed {
		for _, n := range w.nodes {
			n.swapAgent(false)
		}
	}
	for range 1 + w.IntN(8) {
		if n := w.anyNode(); w.chance(0.5) {
			n.images = append(n.images, n.disk)
		}
		w.fault()
		w.advance([]time.Duration{0, time.Second, 15 * time.Second, 40 * time.Second, 90 * time.Second}[w.IntN(5)])
	}
	w.calmDown()
	w.checkLiveness()
}

func (w *world) calmDown() {
	w.say("the faults stop")
	w.weather, w.disabled, w.maintenance = weather{sentries: w.sentries}, false, false
	for _, n := range w.nodes {
		n.boot()
		n.swapAgent(false)
		n.standby, n.cut, n.sbCut, n.badImage = false, false, false, false
	}
}

// meanwhile is what can happen between two actions of a transition.
func (w *world) meanwhile() {
	if w.chance(0.3) {
		w.clientWrites()
	}
	if n := w.anyNode(); w.chance(w.interruptions) && n.on {
		w.say("FAULT: %s loses power in mid-transition", n.name)
		w.troubled = true
		n.powerOff()
	}
}

func (w *world) clientWrites() {
	n := w.vipOn
	if n == nil || !n.active || !n.listens || n.frozen {
		return
	}
	n.commit(func(c *content) {
		ports := w.firstPorts
		if c.writes != nil {
			ports = c.writes.ports + 1
		}
		c.writes = &write{id: w.next(), after: c.writes, ports: ports, at: w.now, unguarded: n.shell}
	})
	n.sb.writes = &write{id: w.next(), after: n.sb.writes}
	w.say("    a client's write is acknowledged by %s: %d ports", n.name, n.data.writes.ports)
}

func (n *node) boot() {
	if !n.on {
		n.fence(n)
		n.say("%s boots", n.name)
		n.on = true
	}
}

func (n *node) swapAgent(shell bool) {
	if n.shell == shell {
		return
	}
	n.say("%s now runs the shell agent: %t", n.name, shell)
	n.forgetPromises()
	n.swappedAt = n.now
	if n.shell = shell; shell {
		// This is the sentry's hand-over.
		n.listens, n.memory, n.report = n.pid != 0, agent.Memory{}, late[*guard.Report]{}
		n.witness = nil
	}
}

// restartAll stops the resource, does something to each node, and starts it again.
func (w *world) restartAll(between func(*node)) {
	w.say("FAULT: the whole resource restarts")
	w.disabled, w.maintenance = true, false
	w.advance(time.Second)
	for _, n := range w.nodes {
		between(n)
		if w.chance(0.35) {
			n.spoilDisk()
		}
		n.standby = w.chance(0.25)
	}
	w.disabled = false
}

const basicFaults, allFaults = 14, 20

func (w *world) fault() {
	n, master := w.anyNode(), w.master()
	if master != nil && w.chance(0.4) {
		n = master
	}
	announce := func(what string) { w.say("FAULT: %s %s", n.name, what) }
	switch kind := w.IntN(w.faults); {
	case kind < 2 && n.on:
		announce("loses power")
		if n.powerOff(); w.chance(0.5) {
			n.spoilDisk()
		}
	case kind < 4:
		w.bootAll()
	case kind == 4:
		announce("has its servers killed")
		n.killServers()
	case kind == 5:
		announce("has its servers frozen, or northd killed")
		n.frozen, n.northdRuns = n.pid != 0 && n == master && w.chance(0.5), false
	case kind < 8:
		n.cut = !n.cut
		announce(fmt.Sprint("is cut off from replication: ", n.cut))
	case kind < 10:
		n.standby = !n.standby
		announce(fmt.Sprint("is in standby: ", n.standby))
	case kind == 10 && len(w.backups) > 0:
		w.cib = w.backups[w.IntN(len(w.backups))]
		w.say("FAULT: the CIB goes back to %+v", w.cib.witness)
		w.noteCIBWentBack()
	case kind == 11 && w.mixed && n.isUnspoiled():
		n.swapAgent(!n.shell)
	case kind < 14:
		w.restartAll(func(*node) {})
	case kind < 16:
		n.toggleSBLink()
	case kind < 18:
		w.maintenance = !w.maintenance
		w.say("FAULT: the cluster is in maintenance: %t", w.maintenance)
	case kind == 18:
		n.rollBackDisk()
	default:
		w.freezeFollowers()
	}
}

func (w *world) bootAll() {
	for _, n := range w.nodes {
		n.boot()
	}
}

func (n *node) killServers() {
	if n.peer != nil && !n.shell && n.chance(0.5) {
		n.say("    between the two records of a resync")
		n.data, n.beforeResync = blank, n.data
	}
	n.crash()
}

func (n *node) toggleSBLink() {
	n.sbCut = !n.sbCut
	n.say("FAULT: %s is cut off from SB alone: %t", n.name, n.sbCut)
	if n.sbCut && n.chance(0.3) {
		n.sbLink = netip.AddrPort{}
	}
}

// rollBackDisk is a virtual machine that is reverted, or a retired controller that is switched on again.
func (n *node) rollBackDisk() {
	if len(n.images) == 0 || n.shell {
		return
	}
	n.powerOff()
	n.disk = n.images[n.IntN(len(n.images))]
	n.say("FAULT: %s loses power, and its disk is rolled back to %v", n.name, n.data)
	n.noteRolledBack(n)
	if n.chance(0.7) {
		n.boot()
	}
}

func (w *world) freezeFollowers() {
	w.say("FAULT: every follower's servers are frozen")
	for _, n := range w.nodes {
		n.frozen = n.frozen || n.pid != 0 && n.role == pacemaker.Unpromoted
	}
}

func (n *node) isUnspoiled() bool {
	return !n.damaged && !n.badImage && n.data.taint == sound && n.data.writes != nil
}

// remnant is how many ports a copy has once it has shrunk.
const remnant = 3

// spoilDisk is what can happen to a stopped node's files. Under the shell agent
// it would only show that agent's faults again.
func (n *node) spoilDisk() {
	if n.pid != 0 || n.shell || n.data.writes == nil || n.data.taint != sound {
		return
	}
	other := guard.Lineage(fmt.Sprint("other", n.next()))
	kind := n.IntN(8)
	switch kind {
	case 0:
		n.disk = disk{data: blank}
	case 1:
		n.disk = disk{data: blank, snapshots: n.snapshots}
	case 2:
		n.damaged = true
	case 3:
		n.data = &content{
			head:   guard.Head{Lineages: guard.Lineages{NB: other, SB: other}, Stamp: guard.Stamp{Term: 50, Seq: 1}},
			writes: &write{id: n.next(), ports: 70}, taint: foreign,
		}
	case 4:
		n.data = n.data.with(func(c *content) { c.head.Lineages.SB, c.taint = other, mismatched })
	case 5:
		n.data = n.data.with(func(c *content) { c.head.Lineages.SB, c.taint = "", halfEmpty })
	case 6:
		// Rows that vanish without a trace show only against a seal or a peer.
		if n.cib.witness.SealIsIn(n.data.head) && n.data.writes.ports > remnant {
			n.data = n.data.with(func(c *content) { c.writes, c.taint = &write{id: n.next(), ports: remnant}, shrunk })
		}
	case 7:
		n.badImage = true
	}
	n.say("FAULT: %s is left with %v, damaged %t, bad image %t, %d snapshots", n.name, n.data, n.damaged, n.badImage, len(n.snapshots))
}
