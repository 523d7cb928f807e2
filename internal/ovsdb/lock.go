package ovsdb

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
)

// Take steals one of a server's locks, and does not wait for the reply. It may be called during AwaitStolen.
// Clients that take a lock from each other in turn can signal that way, without a write to the database.
func (c *Conn) Take(lock string) error {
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
