package raft

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/versioned"
)

const (
	heraldMethod   = "ovndb-ocf/answer"
	maxRequestSize = 4 << 10
)

// herald holds the client port while no server does, so that peers can
// tell "no data" from silence. It serves no database, and drops any real client.
type herald struct {
	listener net.Listener
	answer   atomic.Pointer[func() guard.Answer]
}

func (c Config) postHerald(answer func() guard.Answer) (*herald, error) {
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
	h := &herald{listener: listener}
	h.say(answer)
	go h.serve()
	return h, nil
}

func fixed(answer guard.Answer) func() guard.Answer { return func() guard.Answer { return answer } }

func (h *herald) say(answer func() guard.Answer) { h.answer.Store(&answer) }

func (h *herald) serve() {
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
			// Whoever gets no answer takes the node for mute, and asks again.
			_ = conn.SetDeadline(time.Now().Add(askTimeout))
			_ = ovsdb.Accept(conn, maxRequestSize).Answer(heraldMethod, func() string { return versioned.Encode((*h.answer.Load())()) })
		}()
	}
}

func (h *herald) dismiss() {
	if h != nil {
		h.listener.Close()
	}
}
