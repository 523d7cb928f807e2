package ovsdb

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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
	isLarge := len(tables[table]) > manyRows
	see(tables[table])
	if isLarge {
		debug.FreeOSMemory() // a process that rests from now on would keep what the rows took
	}
	return c.awaitUpdates(ctx, func(update jsontext.Value) error {
		var params [2]map[string]map[string]RowUpdate
		err := json.Unmarshal(update, &params, lenient)
		if err == nil {
			see(params[1][table])
		}
		return err
	})
}

const manyRows = 1000

// MonitorDeletions calls a function after each transaction that deletes from some tables, until the connection or the context ends.
func (c *Conn) MonitorDeletions(ctx context.Context, database string, tables []string, deleted func()) error {
	requests := map[string]any{}
	for _, table := range tables {
		only := map[string]bool{"initial": false, "insert": false, "modify": false, "delete": true}
		requests[table] = map[string]any{"columns": []string{}, "select": only}
	}
	err := c.call(ctx, "monitor", []any{database, nil, requests}, new(struct{}))
	if err != nil {
		return err
	}
	return c.awaitUpdates(ctx, func(jsontext.Value) error {
		deleted()
		return nil
	})
}

func (c *Conn) awaitUpdates(ctx context.Context, see func(params jsontext.Value) error) (err error) {
	defer c.interruptAtEnd(ctx)()
	for err == nil {
		var m message
		m, err = c.receive()
		switch {
		case err != nil:
		case m.method == "echo":
			err = c.reply(m, m.params)
		case m.method == "update":
			err = see(m.params)
		}
	}
	return fmt.Errorf("monitor: %w", cmp.Or(context.Cause(ctx), err))
}
