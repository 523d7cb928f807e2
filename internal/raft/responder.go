package raft

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/versioned"
)

const (
	answerMethod   = "ovndb-ocf/answer"
	maxRequestSize = 4 << 10
)

// peerResponder holds the client port while no server does, so that peers can
// tell "no data" from silence. It serves no database, and drops any real client.
type peerResponder struct {
	listener net.Listener
	answer   atomic.Pointer[func() raftguard.Answer]
}

func (c Config) startResponder(answer func() raftguard.Answer) (*peerResponder, error) {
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

func fixed(answer raftguard.Answer) func() raftguard.Answer {
	return func() raftguard.Answer { return answer }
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
			_ = conn.SetDeadline(time.Now().Add(askTimeout))
			_ = ovsdb.Accept(conn, maxRequestSize).Answer(answerMethod, func() string { return versioned.Encode((*h.answer.Load())()) })
		}()
	}
}

func (h *peerResponder) close() {
	if h != nil {
		h.listener.Close()
	}
}
