package node

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
)

// Journal returns this node's journal of a database, whatever runs the server.
func (h Host) Journal(db ovn.DB) journal.Journal {
	j, _ := h.locate(db)
	return j
}

// locate also returns the database's server, with its sockets as this host has them.
func (h Host) locate(db ovn.DB) (journal.Journal, daemon.Server) {
	h.Interconnect = db.IsInterconnect()
	r := h.Replica()
	j := journal.Journal{DB: db, Stores: h.Stores().Dirs(), Paths: r.servers.Paths}
	if pair := h.ownPair(); pair != nil {
		j.Paths = func() ovn.Pair[string] { return ovn.Pair[string]{pair[ovn.NB].File, pair[ovn.SB].File} }
		if h.StoreDir == "" {
			j.Stores = pair[db.Side()].Stores.Dirs()
		}
		return j, pair[db.Side()].Server
	}
	if _, onHost := h.Bundle(); onHost {
		j.Paths = func() ovn.Pair[string] {
			if !r.servers.File(ovn.NB).IsInUse() {
				if paths, _, found := dbfile.FindLive(); found {
					return paths
				}
			}
			return r.servers.Paths()
		}
	}
	return j, daemon.ServerIn(r.layout, db)
}

// Dial connects to a database where it takes writes: at master_ip, or else at this node's own server.
func (h Host) Dial(ctx context.Context, db ovn.DB) (conn *ovsdb.Conn, err error) {
	if network := h.Config.Network; network.MasterIP.IsValid() && h.Config.Raft == nil && !db.IsInterconnect() {
		conn, err = network.Endpoints[db].Dial(ctx, network.MasterIP)
		if err == nil {
			return conn, nil
		}
	}
	_, server := h.locate(db)
	conn, local := ovsdb.Dial(ctx, "unix", server.Socket, nil)
	if local != nil {
		return nil, fmt.Errorf("%v does not answer: %w; see: ovndb-ocf status", db, cmp.Or(err, local))
	}
	return conn, nil
}

// WithSB runs a short step on SB, as Dial finds it.
func (h Host) WithSB(ctx context.Context, step func(context.Context, *ovsdb.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	sb, err := h.Dial(ctx, ovn.SB)
	if err != nil {
		return err
	}
	defer sb.Close()
	return step(ctx, sb)
}

// Brake asks SB for the brake's state.
func (h Host) Brake(ctx context.Context) (state brake.State, err error) {
	err = h.WithSB(ctx, func(ctx context.Context, sb *ovsdb.Conn) (err error) {
		state, err = brake.Read(ctx, sb)
		return err
	})
	return state, err
}

// dialToWrite is Dial, but takes the unix socket if that leads to the same server. RBAC does not apply there.
func (h Host) dialToWrite(ctx context.Context, db ovn.DB) (*ovsdb.Conn, error) {
	conn, err := h.Dial(ctx, db)
	if err != nil {
		return nil, err
	}
	_, server := h.locate(db)
	quick, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	localID, err := daemon.Inquire(quick, server.Socket, serverID)
	if err != nil {
		return conn, nil
	}
	id, err := serverID(conn, ctx)
	if err != nil || id != localID {
		return conn, nil
	}
	conn.Close()
	return ovsdb.Dial(ctx, "unix", server.Socket, nil)
}

// localTimeout passes over a follower's own server while that loads a dump.
const localTimeout = 2 * time.Second

func serverID(conn *ovsdb.Conn, ctx context.Context) (string, error) { //nolint:revive // it has the form of a method
	return conn.Control(ctx, "get_server_id")
}

// changeBrake has the master's node make the change if RBAC refuses it here.
func (h Host) changeBrake(ctx context.Context, change brake.Change) (brake.State, error) {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	sb, err := h.dialToWrite(ctx, ovn.SB)
	if err != nil {
		return brake.State{}, err
	}
	defer sb.Close()
	state, err := change.Apply(ctx, sb)
	if ovsdb.IsForbidden(err) {
		return change.Request(ctx, sb, h.Cluster)
	}
	return state, err
}

// SwitchBrake is brake.Switch, and logs the decision.
func (h Host) SwitchBrake(ctx context.Context, action brake.Action, ports int) (brake.State, error) {
	change := brake.Change{Action: action, Ports: ports}
	state, err := h.changeBrake(ctx, change)
	if err == nil {
		h.Record(events.Override, state, "an operator turned the brake %s", change.Action)
	}
	return state, err
}

// ReleaseBrake ends a hold, and logs the decision.
func (h Host) ReleaseBrake(ctx context.Context, state brake.State) error {
	_, err := h.changeBrake(ctx, brake.Change{Action: brake.EndHold, Seen: state})
	if err == nil {
		h.Record(events.Override, state, "an operator released the brake's hold on northd")
	}
	return err
}

// Record keeps an operator's decision among the node's events.
func (h Host) Record(kind events.Kind, evidence any, format string, args ...any) {
	decisionLog{quietLog, h.Name, func() string { return h.Stores()[0].Dir }}.Record(kind, evidence, format, args...)
}
