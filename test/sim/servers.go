package sim

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// daemons is a node's ovsdb-servers and northd.
type daemons struct {
	pid                     int
	active, listens, frozen bool
	northdRuns              bool
	// source is what a backup follows, and peer whom that has connected it to.
	source netip.Addr
	peer   *node
	link   netip.AddrPort
	// sbLink is SB's own connection to that peer, if it has one.
	sbLink netip.AddrPort
	// sbIsParked says that only NB follows the source.
	sbIsParked bool
	// synced stays true after the peer has died, as sync-status does.
	synced bool
	// pointedByShell says that the shell agent chose the source, and ours has yet to look.
	pointedByShell bool
	// sentAt is when the peer last had something that has yet to arrive.
	sentAt time.Time

	// The rest is the sentry's: what it has last judged, whether it is to look again,
	// what it has heard from each node, and what of that it has told the agent.
	judged      *content
	judgedSB    bindings
	again       bool
	heard, told [3]answer
}

var errDown = errors.New("the server does not answer")

func (n *node) crash() {
	n.closeListeners()
	n.daemons = daemons{northdRuns: n.northdRuns}
}

func (n *node) closeListeners() {
	n.listens = false
	for _, follower := range n.nodes {
		if follower.peer == n {
			follower.peer = nil
		}
	}
}

func (n *node) point(source netip.Addr) {
	n.pointedByShell, n.sbIsParked = n.shell, false
	if n.active || n.source != source {
		n.active, n.source, n.peer, n.synced = false, source, nil, false
	}
}

// at returns the node whose servers answer at an address.
func (w *world) at(address netip.Addr) *node {
	for _, n := range w.nodes {
		if (address == n.address || address == vip && w.vipOn == n) && n.listens && !n.frozen {
			return n
		}
	}
	return nil
}

// replicate connects a backup to whatever answers, which replaces its contents.
func (n *node) replicate() {
	if n.pid == 0 || n.active || n.frozen || !n.source.IsValid() {
		return
	}
	if n.peer == nil {
		if n.peer = n.at(n.source); n.peer == nil || n.cut {
			n.peer = nil
			return
		}
		if n.peer == n {
			n.say("    %s follows itself, and turns active", n.name)
			n.active, n.peer = true, nil
			return
		}
		n.link = netip.AddrPortFrom(n.address, uint16(n.next()))
		n.sbLink = netip.AddrPort{}
		n.checkSaved(n, n.peer.data)
		n.checkReported(n, n.peer)
		n.data, n.synced, n.beforeResync = n.peer.data, true, nil
		n.say("    %s resyncs from %s: %v", n.name, n.peer.name, n.data)
	}
	if n.isBehind() && !n.isCutOff() && n.now.Sub(n.sentAt) >= n.lag {
		n.data = n.peer.data
	}
	if !n.sbCut && !n.sbIsParked && !n.isCutOff() {
		if !n.sbLink.IsValid() {
			n.sbLink = netip.AddrPortFrom(n.address, uint16(n.next()))
		}
		n.sb = n.peer.sb
	}
}

func (n *node) isBehind() bool { return n.peer != nil && n.data != n.peer.data }

func (n *node) isCutOff() bool { return n.cut || n.source == vip && n.vipOn != n.peer }

// commit is a write on an active server.
func (n *node) commit(change func(*content)) {
	for _, follower := range n.nodes {
		if follower.peer == n && !follower.isBehind() {
			follower.sentAt = n.now
		}
	}
	n.data = n.data.with(change)
	if n.listens {
		n.tip = n.data
	}
}

// servers is agent.Servers.
type servers struct{ *node }

func (s servers) reach() error {
	if s.step(); s.pid == 0 || s.frozen {
		return errDown
	}
	return nil
}

// do runs a change if the servers answer.
func (s servers) do(change func()) error {
	err := s.reach()
	if err == nil {
		change()
	}
	return err
}

func (s servers) Processes() ovn.Pair[process.ID] {
	return ovn.Pair[process.ID]{{PID: s.pid}, {PID: s.pid}}
}

func (s servers) Observe(context.Context) daemon.Observed {
	seen := daemon.Observation{State: daemon.Backup, Follows: s.source.IsValid(), Master: s.source, Synced: s.synced, Listens: s.listens}
	switch {
	case s.pid == 0:
		seen = daemon.Observation{State: daemon.Down}
	case s.frozen:
		seen = daemon.Observation{State: daemon.Frozen}
	case s.active:
		seen = daemon.Observation{State: daemon.Active, Listens: s.listens}
	}
	if s.sbIsParked && seen.State == daemon.Backup {
		return daemon.Observed{seen, {State: daemon.Backup}}
	}
	return daemon.Observed{seen, seen}
}

func (s servers) Start(context.Context, dbfile.Saver) error {
	if s.step(); s.pid == 0 {
		s.pid = s.next()
	}
	return nil
}

func (s servers) Stop(context.Context) error {
	s.step()
	s.crash()
	return nil
}

func (s servers) Kill(ctx context.Context, _ ovn.DB) error { return s.Stop(ctx) }

func (s servers) Park(ctx context.Context) error {
	if s.pid == 0 {
		return nil
	}
	return s.Follow(ctx, netip.Addr{}, ovn.Pair[bool]{true, true})
}

func (s servers) Follow(_ context.Context, source netip.Addr, chosen ovn.Pair[bool]) error {
	return s.do(func() {
		s.closeListeners()
		s.point(source)
		s.sbIsParked = !chosen[ovn.SB]
	})
}

func (s servers) Activate(context.Context) error {
	return s.do(func() { s.active, s.source, s.peer = true, netip.Addr{}, nil })
}

func (s servers) SetConnections(context.Context, netip.Addr) error { return s.do(s.createGlobalRows) }

func (s servers) MendConnections(context.Context, netip.Addr) error { return s.reach() }

func (n *node) createGlobalRows() {
	if !n.data.head.Lineages.Complete() {
		n.commit(func(c *content) {
			if c.head.Lineages.NB == "" {
				c.head.Lineages.NB = guard.Lineage(fmt.Sprint("nb", n.next()))
			}
			c.head.Lineages.SB = guard.Lineage(fmt.Sprint("sb", n.next()))
		})
	}
}

func (s servers) Listen(context.Context) error {
	return s.do(func() {
		s.listens = true
		s.checkPromotion(s.node)
	})
}

func (s servers) write(change func(*content)) error {
	if s.pid != 0 && !s.active {
		return errors.New("the server is read-only")
	}
	return s.do(func() { s.commit(change) })
}

func (s servers) Stamp(_ context.Context, stamp guard.Stamp) error {
	return s.write(func(c *content) { c.head.Stamp = stamp })
}

func (s servers) StampTerm(_ context.Context, terms guard.Terms) error {
	s.heard, s.told = [3]answer{}, [3]answer{}
	return s.write(func(c *content) { c.head.Stamp, c.terms = terms[len(terms)-1].Term.First(), terms })
}

func (s servers) StampSB(_ context.Context, stamp guard.Stamp) error {
	return s.do(func() { s.sb.stamp = stamp })
}

func (s servers) Seal(ctx context.Context, last guard.Stamp) (guard.Stamp, error) {
	if err := s.Stamp(ctx, last.Next()); err != nil {
		return last, err
	}
	return last.Next(), s.do(func() { s.point(netip.Addr{}) })
}

func (s servers) Head(context.Context) (guard.Head, error) { return s.data.head, s.reach() }

func (s servers) Counts(context.Context) (guard.Counts, error) { return s.data.counts(), s.reach() }

func (s servers) Ask(_ context.Context, address netip.Addr, _ bool) (daemon.Master, error) {
	switch master := s.at(address); {
	case s.cut || s.sbCut:
		return daemon.Master{}, context.DeadlineExceeded
	case master == nil:
		return daemon.Master{}, syscall.ECONNREFUSED
	default:
		return daemon.Master{Head: master.data.head, Terms: master.data.terms, Counts: master.data.counts(), Writable: master.active}, nil
	}
}

func (s servers) OwnAddress() netip.Addr { return s.address }

func (s servers) AreRunning(known ovn.Pair[process.ID]) bool { return known == s.Processes() }

func (s servers) OwnLinks() (links ovn.Pair[daemon.Link]) {
	if s.peer != nil {
		links[ovn.NB].Local, links[ovn.SB].Local = s.link, s.sbLink
	}
	return links
}

func (s servers) Recheck(link daemon.Link) (daemon.Link, bool) {
	for _, live := range s.Links() {
		if live.Peer == link.Peer {
			return live, true
		}
	}
	return link, s.peer != nil && link.Local.IsValid() && (link.Local == s.link || link.Local == s.sbLink)
}

func (s servers) Links() (links []daemon.Link) {
	for _, follower := range s.nodes {
		if follower.peer != s.node {
			continue
		}
		// The kernel of a frozen follower goes on taking what it is sent.
		isTaken := follower.frozen && !follower.isCutOff()
		behind := follower.isBehind() && !isTaken
		links = append(links, daemon.Link{Peer: follower.link, Drained: !behind, Stalled: behind && follower.isCutOff()})
		if follower.sbLink.IsValid() {
			behind = follower.sb != s.sb && (!isTaken || follower.sbCut)
			stalled := behind && (follower.isCutOff() || follower.sbCut)
			links = append(links, daemon.Link{DB: ovn.SB, Peer: follower.sbLink, Drained: !behind, Stalled: stalled})
		}
	}
	return links
}

// northd is agent.Northd.
type northd struct{ *node }

func (n northd) Observe(context.Context) daemon.State {
	if n.northdRuns {
		return daemon.Active
	}
	return daemon.Down
}

func (n northd) Start(context.Context) error {
	n.step()
	n.northdRuns = true
	return nil
}

func (n northd) Fill(context.Context) error {
	n.step()
	if n.data.taint == halfEmpty && n.active {
		n.commit(func(c *content) { c.taint = sound })
		n.needsAcceptance = true
	}
	return nil
}

func (n northd) Stop(context.Context) error {
	n.step()
	n.northdRuns = false
	return nil
}

// A standby writes nothing, so the model leaves it out.
func (northd) StandbyObstacle(context.Context) error { return nil }
func (northd) StandBy(context.Context) error         { return nil }
func (northd) StopStandby(context.Context) error     { return nil }
