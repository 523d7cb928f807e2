package node

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Databases is the way to the live databases.
type Databases struct {
	// Network leads to the master. It has no MasterIP under Raft, where each member takes writes.
	Network daemon.Network
	// SocketOf finds this node's own server.
	SocketOf func(ovn.DB) string
}

// Databases returns the way to them from this host.
func (h Host) Databases() Databases {
	d := Databases{SocketOf: func(db ovn.DB) string {
		_, server := h.locate(db)
		return server.Socket
	}}
	if h.Config.Raft == nil {
		d.Network = h.Config.Network
	}
	return d
}

// Dial connects to a database where it takes writes: at master_ip, or else at this node's own server.
func (d Databases) Dial(ctx context.Context, db ovn.DB) (conn *ovsdb.Conn, err error) {
	if d.Network.MasterIP.IsValid() && !db.IsInterconnect() {
		conn, err = d.Network.Endpoints[db].Dial(ctx, d.Network.MasterIP)
		if err == nil {
			return conn, nil
		}
	}
	conn, local := ovsdb.Dial(ctx, "unix", d.SocketOf(db), nil)
	if local != nil {
		return nil, fmt.Errorf("%v does not answer: %w; see: ovndb-ocf status", db, cmp.Or(err, local))
	}
	return conn, nil
}

// With runs a short step on a database, as Dial finds it.
func (d Databases) With(ctx context.Context, db ovn.DB, step func(context.Context, *ovsdb.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	conn, err := d.Dial(ctx, db)
	if err != nil {
		return err
	}
	defer conn.Close()
	return step(ctx, conn)
}

// DumpOf reads some columns of a database, as Dial finds it. The caller bounds the time.
func (d Databases) DumpOf(ctx context.Context, db ovn.DB, keep func(table, column string) bool) (*ovsdb.Database, error) {
	conn, err := d.Dial(ctx, db)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.DumpOf(ctx, db.Name(), keep)
}

// dialToWrite is Dial, but takes the unix socket if that leads to the same server. RBAC does not apply there.
func (d Databases) dialToWrite(ctx context.Context, db ovn.DB) (*ovsdb.Conn, error) {
	conn, err := d.Dial(ctx, db)
	if err != nil {
		return nil, err
	}
	socket := d.SocketOf(db)
	quick, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	localID, err := daemon.Inquire(quick, socket, serverID)
	if err != nil {
		return conn, nil
	}
	id, err := serverID(conn, ctx)
	if err != nil || id != localID {
		return conn, nil
	}
	conn.Close()
	return ovsdb.Dial(ctx, "unix", socket, nil)
}

// localTimeout passes over a follower's own server while that loads a dump.
const localTimeout = 2 * time.Second

func serverID(conn *ovsdb.Conn, ctx context.Context) (string, error) { //nolint:revive // it has the form of a method
	return conn.Control(ctx, "get_server_id")
}
