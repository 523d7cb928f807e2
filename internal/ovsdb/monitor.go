package ovsdb

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"

	"github.com/go-json-experiment/json"
)

// RowUpdate is a row's watched columns after a change. They are nil if it was deleted.
type RowUpdate struct {
	New map[string]Datum `json:"new"`
}

// Monitor shows a table's rows by UUID, and then each change to some columns, until the connection or the context ends.
func (c *Conn) Monitor(ctx context.Context, database, table string, columns []string, see func(map[string]RowUpdate)) error {
	var tables map[string]map[string]RowUpdate
	err := c.call(ctx, "monitor", []any{database, nil, map[string]any{table: map[string]any{"columns": columns}}}, &tables)
	if err != nil {
		return err
	}
	defer c.interruptAtEnd(ctx)()
	for see(tables[table]); err == nil; {
		var m message
		var params [2]map[string]map[string]RowUpdate
		switch m, err = c.receive(); {
		case err != nil:
		case m.method == "echo":
			err = c.reply(m, m.params)
		case m.method == "update":
			err = json.Unmarshal(m.params, &params, lenient)
			if err == nil {
				see(params[1][table])
			}
		}
	}
	return fmt.Errorf("monitor: %w", cmp.Or(context.Cause(ctx), err))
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
