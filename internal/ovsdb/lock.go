package ovsdb

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"

	"github.com/go-json-experiment/json"
)

// Steal takes one of a server's locks, and does not wait for the reply. It may be called during AwaitStolen.
// Clients that take a lock from each other in turn can signal that way, without a write to the database.
func (c *Conn) Steal(lock string) error {
	// The server refuses to steal a lock that the client has not unlocked since it last asked for it.
	_, err := fmt.Fprintf(c.conn, `{"id":0,"method":"unlock","params":[%s]}{"id":0,"method":"steal","params":[%[1]s]}`, quote(lock))
	return err
}

// AwaitStolen waits until another client has stolen a lock from this one, and returns its name.
func (c *Conn) AwaitStolen(ctx context.Context) (lock string, err error) {
	defer c.interruptAtEnd(ctx)()
	for err == nil {
		var m message
		m, err = c.receive()
		switch {
		case err != nil:
		case m.method == "echo":
			err = c.reply(m, m.params)
		case m.method == "stolen":
			var params [1]string
			err = json.Unmarshal(m.params, &params)
			return params[0], err
		}
	}
	return "", cmp.Or(context.Cause(ctx), err)
}

// IsLockHeld reports whether some client has one of the server's locks. The server then tells that client again that it has.
func (c *Conn) IsLockHeld(ctx context.Context, lock string) (bool, error) {
	// The request to unlock leaves in the same write, so the lock is never kept, whatever befalls this process.
	reply, err := c.stream(ctx, "lock", func(w io.Writer) error {
		_, err := fmt.Fprintf(w, `[%s]}{"id":0,"method":"unlock","params":[%[1]s]`, quote(lock))
		return err
	})
	if err != nil {
		return false, err
	}
	var result struct {
		Locked bool `json:"locked"`
	}
	if err := json.Unmarshal(reply, &result); err != nil {
		return false, err
	}
	// The server would log a warning if the connection closed with its second reply unread.
	_, err = c.Databases(ctx)
	return !result.Locked, err
}

// Steal takes one of a server's locks from whoever has it, over a unix socket. The lock lasts while any
// process has the returned socket open. The server writes "stolen" to it when the lock is gone, and may repeat "locked".
func Steal(ctx context.Context, socket, lock string) (*os.File, error) {
	c, err := Dial(ctx, "unix", socket, nil)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if err := c.call(ctx, "steal", []string{lock}, new(struct{})); err != nil {
		return nil, err
	}
	return c.conn.(*net.UnixConn).File()
}
