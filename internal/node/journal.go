package node

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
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
		if j.Paths = func() ovn.Pair[string] { return ovn.Pair[string]{pair[ovn.NB].File, pair[ovn.SB].File} }; h.StoreDir == "" {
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
		if conn, err = network.Endpoints[db].Dial(ctx, network.MasterIP); err == nil {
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

// SwitchBrake is brake.Switch, and logs the decision.
func (h Host) SwitchBrake(ctx context.Context, on bool, ports int) (state brake.State, err error) {
	err = h.WithSB(ctx, func(ctx context.Context, sb *ovsdb.Conn) (err error) {
		state, err = brake.Switch(ctx, sb, on, ports)
		return err
	})
	if err == nil {
		h.Record(events.Override, state, "an operator turned the brake %s", map[bool]string{true: "on", false: "off"}[on])
	}
	return state, err
}

// ReleaseBrake ends a hold, and logs the decision.
func (h Host) ReleaseBrake(ctx context.Context, state brake.State) error {
	err := h.WithSB(ctx, state.Release)
	if err == nil {
		h.Record(events.Override, state, "an operator released the brake's hold on northd")
	}
	return err
}

// Record keeps an operator's decision among the node's events.
func (h Host) Record(kind events.Kind, evidence any, format string, args ...any) {
	decisionLog{quietLog, h.Name, func() string { return h.Stores()[0].Dir }}.Record(kind, evidence, format, args...)
}
