package member

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

const maxRequestSize = 4 << 10

// hostNetwork is the real Network.
type hostNetwork struct {
	raft.Config
	responder *peerResponder
}

func (h *hostNetwork) Ask(ctx context.Context) []raftguard.Answer { return h.AskPeers(ctx) }

func (h *hostNetwork) Respond(answer func() raftguard.Answer) (err error) {
	if h.responder == nil {
		h.responder, err = startResponder(h.Config, answer)
	} else {
		h.responder.say(answer)
	}
	return err
}

func (h *hostNetwork) StopResponding() {
	if h.responder != nil {
		h.responder.listener.Close()
		h.responder = nil
	}
}

func (h *hostNetwork) Remote(address netip.Addr) string { return h.Raft.Remote(address) }

func (h *hostNetwork) IsOwn(ctx context.Context, remote string) bool {
	peer, err := raft.ParsePeer(remote)
	return err == nil && peer.Port == h.Raft.Port && h.AddressOf(ctx, remote) == h.Address
}

// peerResponder holds the client port while no server does, so that peers can
// tell "no data" from silence. It serves no database, and drops any real client.
type peerResponder struct {
	listener net.Listener
	answer   atomic.Pointer[func() raftguard.Answer]
}

func startResponder(c raft.Config, answer func() raftguard.Answer) (*peerResponder, error) {
	config, err := c.Client.TLSConfig()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(c.Address, c.Client.Port).String())
	if err != nil {
		return nil, fmt.Errorf("open the client port: %w", err)
	}
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	h := &peerResponder{listener: listener}
	h.say(answer)
	go h.serve()
	return h, nil
}

func (h *peerResponder) say(answer func() raftguard.Answer) { h.answer.Store(&answer) }

func (h *peerResponder) serve() {
	for {
		conn, err := h.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(tick)
			continue
		}
		go func() {
			defer conn.Close()
			// Whoever gets no answer takes the node for unresponsive, and asks again.
			_ = conn.SetDeadline(time.Now().Add(raft.AskTimeout))
			answer := func() string { return versioned.Encode((*h.answer.Load())()) }
			_ = ovsdb.Accept(conn, maxRequestSize).Answer(raft.AnswerMethod, answer)
		}()
	}
}
