package daemon

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// listenerKey, in a Connection row's external_ids, says whom the agent keeps it for.
const (
	listenerKey    = "ovndb-ocf:listener"
	forClients     = "clients"
	forFollowers   = "followers"
	forBusyClients = "busy_clients"
)

type connection struct{ id, target, role, purpose string }

func (c connection) isForFollowers() bool { return c.purpose == forFollowers }

// listenerColumns are those of Connection that say where and for whom a row listens.
func listenerColumns(db ovn.DB) []string {
	if db == ovn.SB {
		return []string{"target", "external_ids", "role"}
	}
	return []string{"target", "external_ids"}
}

func (s server) connections(ctx context.Context) (rows []connection, hasGlobal bool, err error) {
	columns := append(listenerColumns(s.DB), "_uuid")
	results, err := s.Transact(ctx, ovsdb.Select(s.DB.Global(), "_uuid"), ovsdb.Select("Connection", columns...))
	if err != nil {
		return nil, false, err
	}
	for _, row := range results[1].Rows {
		rows = append(rows, connection{row["_uuid"].Text(), row["target"].Text(), row["role"].Text(), row["external_ids"].Get(listenerKey)})
	}
	return rows, len(results[0].Rows) > 0, nil
}

func addConnection(db ovn.DB, purpose string, columns ovsdb.Columns) []ovsdb.Operation {
	columns["external_ids"] = ovsdb.Map(listenerKey, purpose)
	return []ovsdb.Operation{
		ovsdb.Insert("Connection", purpose, columns), ovsdb.AddRef(db.Global(), ovsdb.Where{}, "connections", ovsdb.Named(purpose)),
	}
}

func removeConnection(db ovn.DB, id string) ovsdb.Operation {
	return ovsdb.RemoveRef(db.Global(), ovsdb.Where{}, "connections", ovsdb.Ref(id))
}

// SetConnections gives active servers their global rows and the clients' Connection row.
// Unless own is the zero address, they also listen there for followers whenever they do for clients.
func (s *Servers) SetConnections(ctx context.Context, own netip.Addr) error {
	return ovn.OnBoth(func(db ovn.DB) error {
		if err := s.writeClientsRow(ctx, db, true); err != nil {
			return err
		}
		return s.server(db).setListener(ctx, s.followersListenerAt(own), withoutRow)
	})
}

// MendConnections brings back the listeners that a client has deleted. A target
// that a client has changed stays until the next promotion.
func (s *Servers) MendConnections(ctx context.Context, own netip.Addr) error {
	return ovn.OnBoth(func(db ovn.DB) error {
		if err := s.writeClientsRow(ctx, db, false); err != nil {
			return err
		}
		return s.server(db).setListener(ctx, s.followersListenerAt(own), rowAsItIs)
	})
}

func (s *Servers) writeClientsRow(ctx context.Context, db ovn.DB, retarget bool) error {
	rows, hasGlobal, err := s.server(db).connections(ctx)
	if err != nil {
		return err
	}
	var operations []ovsdb.Operation
	if !hasGlobal {
		operations = append(operations, ovsdb.Insert(db.Global(), "global", ovsdb.Columns{}))
	}
	operations = append(operations, s.planClientsRow(db, rows, retarget)...)
	if len(operations) > 0 {
		_, err = s.transact(ctx, db, append(operations, ovsdb.Durable())...)
	}
	return err
}

// planClientsRow changes only what it must. The row's probe is left as it is, because Neutron sets its own.
func (n Network) planClientsRow(db ovn.DB, rows []connection, retarget bool) (operations []ovsdb.Operation) {
	endpoint := n.Endpoints[db]
	target := endpoint.Listener(n.clientAddress())
	clients, found := endpoint.clientRow(rows, target)
	if !found {
		operations = addConnection(db, forClients, ovsdb.Columns{"target": target, "inactivity_probe": n.ClientProbe})
	} else if retarget && (clients.target != target || clients.purpose != forClients) {
		operations = append(operations,
			ovsdb.Update("Connection", ovsdb.Is(clients.id), ovsdb.Columns{"target": target}),
			ovsdb.SetKey("Connection", ovsdb.Is(clients.id), "external_ids", listenerKey, forClients))
	}
	for _, row := range rows {
		// A row on the other database's port would keep that one from listening, and fail every promotion.
		if retarget && row.id != clients.id && n.Endpoints[db.Other()].IsReachedBy(row.target, n.MasterIP) {
			operations = append(operations, removeConnection(db, row.id))
		}
	}
	return operations
}

// RemoveFollowersRow has a master drop the followers' Connection row. The shell
// agent cannot retarget a database that has two.
func RemoveFollowersRow(ctx context.Context, master *ovsdb.Conn, db ovn.DB) error {
	results, err := master.Transact(ctx, db.Name(), ovsdb.Select("Connection", "_uuid", "external_ids"))
	if err != nil {
		return err
	}
	for _, row := range results[0].Rows {
		if row["external_ids"].Get(listenerKey) != forFollowers {
			continue
		}
		id := row["_uuid"].Text()
		if _, err := master.Transact(ctx, db.Name(), removeConnection(db, id)); err != nil {
			return fmt.Errorf("%w; on the master, run: ovn-%sctl remove %s . connections %s", err, db.Short(), db.Global(), id)
		}
	}
	return nil
}

// WidenConnections readies active/backup's rows for Raft, where every member
// listens and there is no VIP. The clients' row keeps its protocol, role and
// probe, and moves to every address of a family. The followers' row goes.
func (e Endpoint) WidenConnections(db ovn.DB, data *ovsdb.Database, family netip.Addr) error {
	var rows []connection
	for id, row := range data.Rows("Connection") {
		purpose := row.Get("external_ids").Get(listenerKey)
		rows = append(rows, connection{id: id.String(), target: row.Get("target").Text(), purpose: purpose})
	}
	everywhere := Network{MasterIP: family}.clientAddress()
	clients, found := e.clientRow(rows, e.Listener(everywhere))
	if !found || strings.Count(clients.target, ":") < 2 {
		return nil
	}
	e.TLS = strings.HasPrefix(clients.target, "pssl:")
	changes := ovsdb.Changes{"Connection": {clients.id: {"target": e.Listener(everywhere)}}, db.Global(): {}}
	kept := [][2]string{}
	for _, row := range rows {
		if row.isForFollowers() {
			changes["Connection"][row.id] = nil
		} else {
			kept = append(kept, ovsdb.Ref(row.id))
		}
	}
	for id := range data.Rows(db.Global()) {
		changes[db.Global()][id.String()] = ovsdb.Columns{"connections": []any{"set", kept}}
	}
	return data.Apply(changes)
}

// clientRow finds the row that has the target, or else the one that had it
// before master_ip, the port or the protocol changed.
func (e Endpoint) clientRow(rows []connection, target string) (connection, bool) {
	for _, matches := range []func(connection) bool{
		func(c connection) bool { return c.target == target },
		func(c connection) bool { return c.purpose == forClients },
		func(c connection) bool { return c.purpose == "" && e.isOnPort(c.target) },
	} {
		if i := slices.IndexFunc(rows, matches); i >= 0 {
			return rows[i], true
		}
	}
	return connection{}, false
}

// hostOf returns the address on which a target listens, if it does on the
// endpoint's port. The zero address is every IPv4 one.
func (e Endpoint) hostOf(target string) (address netip.Addr, onPort bool) {
	method, rest, _ := strings.Cut(target, ":")
	port, host, _ := strings.Cut(rest, ":")
	address, _ = netip.ParseAddr(strings.Trim(host, "[]")) // no host is every address
	return address, (method == "ptcp" || method == "pssl") && port == fmt.Sprint(e.Port)
}

// isOnPort reports whether a target listens on the endpoint's port for other hosts.
func (e Endpoint) isOnPort(target string) bool {
	address, onPort := e.hostOf(target)
	return onPort && !address.IsLoopback()
}

// IsReachedBy reports whether a target listens on the endpoint's port at an address.
func (e Endpoint) IsReachedBy(target string, at netip.Addr) bool {
	address, onPort := e.hostOf(target)
	isEveryIPv4 := !address.IsValid() || address == netip.IPv4Unspecified()
	return onPort && (address == at || address == netip.IPv6Unspecified() || isEveryIPv4 && at.Is4())
}
