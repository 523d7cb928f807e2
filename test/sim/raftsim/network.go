package raftsim

import (
	"context"
	"net/netip"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
)

// runnerNetwork is the Runner's Network.
type runnerNetwork struct{ *process }

func (n *node) reachesRaftOf(peer *node) bool   { return n.raftCut&(1<<peer.number) == 0 }
func (n *node) reachesClientOf(peer *node) bool { return n.clientCut&(1<<peer.number) == 0 }

// ask is package raft's: the client port, and then the Raft port.
func (n *node) ask(peer *node, answer *raftguard.Answer) {
	switch server, reaches := peer.server, n.reachesClientOf(peer); {
	case reaches && peer.standalone:
		answer.Standing = raftguard.Unclustered
	case reaches && peer.process != nil && peer.process.responder != nil:
		*answer = peer.process.responder()
	case reaches && server != nil && server.listens:
		server.answer(answer)
	case server == nil || !n.reachesRaftOf(peer):
		answer.Standing = raftguard.Silent
	case server.joining:
		server.answer(answer)
	default:
		answer.Standing = raftguard.Unresponsive
	}
	answer.Address = peer.address
}

// askPeers gets each answer at another moment, beginning with any.
func (p runnerNetwork) askPeers() []raftguard.Answer {
	answers := make([]raftguard.Answer, len(p.nodes)-1)
	first, direction := p.IntN(len(answers)), 1+p.IntN(2)*(len(answers)-2)
	for k := range answers {
		p.pause()
		i := (first + k*direction) % len(answers)
		peer := p.nodes[i]
		if i >= p.number {
			peer = p.nodes[i+1]
		}
		p.ask(peer, &answers[i])
	}
	p.pause()
	return answers
}

func (p runnerNetwork) Ask(context.Context) []raftguard.Answer {
	p.askedAt = p.now
	return p.askPeers()
}

func (p runnerNetwork) Glance(context.Context) []raftguard.Answer {
	p.glancedAt = p.now
	answers := p.askPeers()
	for i := range answers {
		answers[i].Counts = writes(0).counts()
	}
	return answers
}

func (p runnerNetwork) Respond(answer func() raftguard.Answer) error {
	p.responder = answer
	return nil
}

func (p runnerNetwork) StopResponding() { p.responder = nil }

func (p runnerNetwork) AddressOf(_ context.Context, remote string) netip.Addr {
	return netip.MustParseAddr(remote)
}

func (p runnerNetwork) Remote(address netip.Addr) string { return address.String() }

func (p runnerNetwork) IsOwn(_ context.Context, remote string) bool { return remote == p.remote }

func (p runnerNetwork) WhyNoAdmission(context.Context, raftguard.Cluster) string { return "" }
