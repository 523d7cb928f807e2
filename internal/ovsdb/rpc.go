package ovsdb

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Conn is a JSON-RPC connection to a database socket or a control socket. It
// carries one call at a time, and is of no use after a call was cancelled.
type Conn struct {
	conn   net.Conn
	dec    *jsontext.Decoder
	lastID int
}

// ServerError is an error that the server answered with.
type ServerError string

func (e ServerError) Error() string { return string(e) }

// Dial connects over "unix" or "tcp", and with TLS if config is not nil. The
// handshake is left to the first call, since a busy server is slow to make it.
func Dial(ctx context.Context, network, address string, config *tls.Config) (*Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if config != nil {
		conn = tls.Client(conn, config)
	}
	return &Conn{conn: conn, dec: jsontext.NewDecoder(conn, lenient)}, nil
}

// Accept wraps the server's end of a connection, and reads no more than limit bytes of it.
func Accept(conn net.Conn, limit int64) *Conn {
	return &Conn{conn: conn, dec: jsontext.NewDecoder(io.LimitReader(conn, limit), lenient)}
}

// Answer waits for one call, and replies as Control expects if it is of that method.
func (c *Conn) Answer(method string, reply func() string) error {
	var m message
	if err := json.UnmarshalDecode(c.dec, &m); err != nil || m.Method != method {
		return err
	}
	return c.send(map[string]any{"id": m.ID, "result": reply(), "error": nil})
}

// Overhear waits for a message that nobody asked for, and returns its method and first parameter.
func (c *Conn) Overhear(ctx context.Context) (method string, parameter map[string]string, err error) {
	defer c.interruptAtEnd(ctx)()
	var m struct {
		Method string              `json:"method"`
		Params []map[string]string `json:"params"`
	}
	if err = json.UnmarshalDecode(c.dec, &m); len(m.Params) > 0 {
		parameter = m.Params[0]
	}
	return m.Method, parameter, err
}

func (c *Conn) interruptAtEnd(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.conn.SetDeadline(time.Unix(1, 0)) })
}

// Close closes the connection.
func (c *Conn) Close() error { return c.conn.Close() }

// PeerPID returns the process at the other end of a unix socket, or 0.
func (c *Conn) PeerPID() (pid int) {
	if unix, ok := c.conn.(*net.UnixConn); ok {
		if raw, err := unix.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				if peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
					pid = int(peer.Pid)
				}
			})
		}
	}
	return pid
}

type message struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
	Result jsontext.Value `json:"result"`
	Error  jsontext.Value `json:"error"`
}

func (c *Conn) call(ctx context.Context, method string, params, result any) error {
	defer c.interruptAtEnd(ctx)()
	c.lastID++
	reply, err := c.exchange(map[string]any{"id": c.lastID, "method": method, "params": params})
	switch {
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
	case len(reply.Error) > 0 && reply.Error.Kind() != 'n':
		err = ServerError(strings.TrimSpace(unquote(string(reply.Error))))
	default:
		err = json.Unmarshal(reply.Result, result, lenient)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	return nil
}

func (c *Conn) exchange(request map[string]any) (message, error) {
	if err := c.send(request); err != nil {
		return message{}, err
	}
	for {
		var m message
		if err := json.UnmarshalDecode(c.dec, &m); err != nil {
			return m, err
		}
		switch {
		case m.Method == "echo":
			if err := c.send(map[string]any{"id": m.ID, "result": m.Params, "error": nil}); err != nil {
				return m, err
			}
		case m.Method == "" && string(m.ID) == strconv.Itoa(c.lastID):
			return m, nil
		}
	}
}

func (c *Conn) send(m map[string]any) error {
	text, err := json.Marshal(m)
	if err == nil {
		_, err = c.conn.Write(text)
	}
	return err
}

// Schema returns the schema of a database that the server has open.
func (c *Conn) Schema(ctx context.Context, database string) (*Schema, error) {
	var text jsontext.Value
	if err := c.call(ctx, "get_schema", []string{database}, &text); err != nil {
		return nil, err
	}
	return ParseSchema(text)
}
