package daemon

import (
	"context"
	"sync"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// monitorConnections shows a function each change to the Connection rows, until stop is called.
// The context that it returns, and gives to the function, also ends when the server has gone.
func (s Server) monitorConnections(
	ctx context.Context, columns []string, see func(context.Context, map[string]ovsdb.RowUpdate),
) (monitoring context.Context, stop func(), err error) {
	conn, err := ovsdb.Dial(ctx, "unix", s.Socket, nil)
	if err != nil {
		return nil, nil, err
	}
	monitoring, cancel := context.WithCancelCause(ctx)
	var monitor sync.WaitGroup
	monitor.Go(func() {
		defer conn.Close()
		err := conn.Monitor(monitoring, s.DB.Name(), "Connection", columns, func(rows map[string]ovsdb.RowUpdate) { see(monitoring, rows) })
		cancel(err)
	})
	return monitoring, func() {
		cancel(nil)
		monitor.Wait()
	}, nil
}
