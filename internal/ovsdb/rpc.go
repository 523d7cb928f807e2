package ovsdb

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"
)

// Conn is a JSON-RPC connection to a database socket or a control socket. It
// carries one call at a time, and is of no use after a call was cancelled.
type Conn struct {
	conn   net.Conn
	in     io.Reader
	dec    *jsontext.Decoder
	lastID int
	// readResult is set during a call that reads an array as it arrives, since the whole would be large.
	readResult func(*jsontext.Decoder) error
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
	return newConn(conn, conn), nil
}

// Accept wraps the server's end of a connection, and reads no more than limit bytes of it.
func Accept(conn net.Conn, limit int64) *Conn {
	return newConn(conn, io.LimitReader(conn, limit))
}

func newConn(conn net.Conn, in io.Reader) *Conn {
	return &Conn{conn: conn, in: in, dec: jsontext.NewDecoder(in, lenient)}
}

// Answer waits for one call, and replies as Control expects if it is of that method.
func (c *Conn) Answer(method string, reply func() string) error {
	m, err := c.receive()
	if err != nil || m.method != method || len(m.id) == 0 {
		return err
	}
	return c.reply(m, quote(reply()))
}

// Overhear waits for a message that nobody asked for, and returns its method and first parameter.
func (c *Conn) Overhear(ctx context.Context) (method string, parameter map[string]string, err error) {
	defer c.interruptAtEnd(ctx)()
	m, err := c.receive()
	var params []map[string]string
	if err == nil && json.Unmarshal(m.params, &params) == nil && len(params) > 0 {
		parameter = params[0]
	}
	return m.method, parameter, err
}

func (c *Conn) interruptAtEnd(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.conn.SetDeadline(time.Unix(1, 0)) })
}

// KeepAlive has the kernel probe a quiet TCP connection at an interval, and end it after four in which the peer has taken nothing.
func (c *Conn) KeepAlive(interval time.Duration) error {
	conn := c.conn
	if secured, isTLS := conn.(*tls.Conn); isTLS {
		conn = secured.NetConn()
	}
	tcp, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return errors.New("it is no TCP connection")
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	// Linux does not probe while data is unacknowledged. This limit holds for both.
	limit := func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(4*interval.Milliseconds()))
	}
	controlErr := raw.Control(limit)
	return errors.Join(controlErr, err, tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: interval, Interval: interval}))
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

// message is any of JSON-RPC's. Its members are JSON, or empty if they are absent.
type message struct {
	method                     string
	id, params, result, failed jsontext.Value
}

// receive reads by tokens, which spares a monitor the cost of setting up reflection.
func (c *Conn) receive() (m message, err error) {
	if token, err := c.dec.ReadToken(); err != nil || token.Kind() != '{' {
		return m, cmp.Or(err, errors.New("the peer does not speak JSON-RPC"))
	}
	for c.dec.PeekKind() != '}' {
		token, err := c.dec.ReadToken()
		if err != nil {
			return m, err
		}
		name := token.String()
		if name == "result" && c.readResult != nil && c.dec.PeekKind() == '[' {
			if err := c.readResult(c.dec); err != nil {
				return m, err
			}
			continue
		}
		value, err := c.dec.ReadValue()
		if err != nil {
			return m, err
		}
		switch value = value.Clone(); name {
		case "method":
			m.method = unquote(string(value))
		case "id":
			m.id = value
		case "params":
			m.params = value
		case "result":
			m.result = value
		case "error":
			m.failed = value
		}
	}
	_, err = c.dec.ReadToken()
	if len(m.params)+len(m.result) > bufferSize {
		// A decoder never gives back the buffer that its largest message took.
		c.in = io.MultiReader(bytes.NewReader(bytes.Clone(c.dec.UnreadBuffer())), c.in)
		c.dec = jsontext.NewDecoder(c.in, lenient)
	}
	return m, err
}

func (c *Conn) reply(to message, result []byte) error {
	_, err := fmt.Fprintf(c.conn, `{"id":%s,"result":%s,"error":null}`, to.id, result)
	return err
}

func quote(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // it mends invalid UTF-8
	return quoted
}

// exchange makes one call, with its parameters and its result as JSON.
func (c *Conn) exchange(ctx context.Context, method string, params []byte) (jsontext.Value, error) {
	return c.stream(ctx, method, func(w io.Writer) error {
		_, err := w.Write(params)
		return err
	})
}

// stream is exchange for parameters that are written as they are made.
func (c *Conn) stream(ctx context.Context, method string, writeParams func(io.Writer) error) (jsontext.Value, error) {
	defer c.interruptAtEnd(ctx)()
	c.lastID++
	out := bufio.NewWriter(c.conn)
	fmt.Fprintf(out, `{"id":%d,"method":%s,"params":`, c.lastID, quote(method))
	err := writeParams(out)
	if err == nil {
		err = out.WriteByte('}')
	}
	if err == nil {
		err = out.Flush()
	}
	for err == nil {
		var m message
		switch m, err = c.receive(); {
		case err != nil:
		case m.method == "echo":
			err = c.reply(m, m.params)
		case m.method != "" || string(m.id) != strconv.Itoa(c.lastID):
		case len(m.failed) > 0 && m.failed.Kind() != 'n':
			return nil, fmt.Errorf("%s: %w", method, ServerError(strings.TrimSpace(unquote(string(m.failed)))))
		default:
			return m.result, nil
		}
	}
	return nil, fmt.Errorf("%s: %w", method, cmp.Or(context.Cause(ctx), err))
}

func (c *Conn) call(ctx context.Context, method string, params, result any) error {
	text, err := json.Marshal(params)
	if err == nil {
		text, err = c.exchange(ctx, method, text)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(text, result, lenient)
}

// callForEach is call for a result that is an array. A function reads each of its elements from the connection.
func (c *Conn) callForEach(ctx context.Context, method string, params any, read func(*jsontext.Decoder) error) error {
	text, err := json.Marshal(params)
	if err != nil {
		return err
	}
	c.readResult = func(dec *jsontext.Decoder) error { return forEachElement(dec, read) }
	defer func() { c.readResult = nil }()
	_, err = c.exchange(ctx, method, text)
	return err
}

func forEachElement(dec *jsontext.Decoder, read func(*jsontext.Decoder) error) error {
	if token, err := dec.ReadToken(); err != nil || token.Kind() != '[' {
		return cmp.Or(err, errors.New("an array is expected"))
	}
	for dec.PeekKind() != ']' {
		if err := read(dec); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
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
