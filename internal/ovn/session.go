package ovn

import (
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

// frozenAfter is how long a daemon may owe an answer while it does no work.
const frozenAfter = 3 * time.Second

// Session connects to a daemon's unix socket, and gives up on it if it is frozen.
func Session(ctx context.Context, socket string, use func(context.Context, *ovsdb.Conn) error) error {
	conn, err := ovsdb.Dial(ctx, "unix", socket, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := process.Watch(ctx, conn.PeerPID(), frozenAfter)
	defer cancel()
	return use(ctx, conn)
}

// Inquire is a Session for one question.
func Inquire[T any](ctx context.Context, socket string, question func(*ovsdb.Conn, context.Context) (T, error)) (answer T, err error) {
	err = Session(ctx, socket, func(ctx context.Context, conn *ovsdb.Conn) error {
		answer, err = question(conn, ctx)
		return err
	})
	return answer, err
}

func control(ctx context.Context, socket, command string, args ...string) (string, error) {
	return Inquire(ctx, socket, func(conn *ovsdb.Conn, ctx context.Context) (string, error) {
		return conn.Control(ctx, command, args...)
	})
}
