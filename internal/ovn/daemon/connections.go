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
	listenerKey  = "ovndb-ocf:listener"
	forClients   = "clients"
	forFollowers = "followers"
)

type connection struct{ id, target, role, purpose string }

// SetConnections gives active servers their global rows, and the Connection rows that
// make them listen for clients and, unless own is the zero address, for followers.
func (s *Servers) SetConnections(ctx context.Context, own netip.Addr) error {
	return s.writeConnections(ctx, own, true)
}

// MendConnections brings back the Connection rows that a client has deleted. A target
// that a client has changed stays until the next promotion.
func (s *Servers) MendConnections(ctx context.Context, own netip.Addr) error {
	return s.writeConnections(ctx, own, false)
}

func (s *Servers) writeConnections(ctx context.Context, own netip.Addr, retarget bool) error {
	return ovn.OnBoth(func(db ovn.DB) error {
		columns := ovn.Pair[[]string]{{"_uuid", "target", "external_ids"}, {"_uuid", "target", "external_ids", "role"}}[db]
		results, err := s.transact(ctx, db, ovsdb.Select(db.Global(), "_uuid"), ovsdb.Select("Connection", columns...))
		if err != nil {
			return err
		}
		var operations []ovsdb.Operation
		if len(results[0].Rows) == 0 {
			operations = append(operations, ovsdb.Insert(db.Global(), "global", ovsdb.Columns{}))
		}
		var rows []connection
		for _, row := range results[1].Rows {
			rows = append(rows, connection{row["_uuid"].Text(), row["target"].Text(), row["role"].Text(), row["external_ids"].Get(listenerKey)})
		}
		if operations = append(operations, s.planConnections(db, rows, own, retarget)...); len(operations) > 0 {
			_, err = s.transact(ctx, db, append(operations, ovsdb.Durable())...)
		}
		return err
	})
}

// planConnections changes only what it must. A client row's probe is left as
// it is, because Neutron sets its own.
func (n Network) planConnections(db ovn.DB, rows []connection, own netip.Addr, retarget bool) (operations []ovsdb.Operation) {
	endpoint, everyRow := n.Endpoints[db], ovsdb.Where{}
	create := func(purpose string, columns ovsdb.Columns) {
		columns["external_ids"] = ovsdb.Map(listenerKey, purpose)
		operations = append(operations,
			ovsdb.Insert("Connection", purpose, columns), ovsdb.AddRef(db.Global(), everyRow, "connections", ovsdb.Named(purpose)))
	}

	target := endpoint.Listener(n.clientAddress())
	clients, found := endpoint.clientRow(rows, target)
	if !found {
		create(forClients, ovsdb.Columns{"target": target, "inactivity_probe": n.ClientProbe})
	} else if retarget && (clients.target != target || clients.purpose != forClients) {
		operations = append(operations,
			ovsdb.Update("Connection", ovsdb.Is(clients.id), ovsdb.Columns{"target": target}),
			ovsdb.SetKey("Connection", ovsdb.Is(clients.id), "external_ids", listenerKey, forClients))
	}

	// A listener on every address serves the followers too.
	wanted := own.IsValid() && n.MasterIPOnly && (retarget || !found || clients.target == target)
	for _, row := range rows {
		switch isIt := own.IsValid() && row.target == endpoint.Listener(own); {
		case row.id == clients.id:
		case isIt && (row.purpose != forFollowers || wanted && row.role == clients.role):
			wanted = false
		// A row on the other database's port would keep that one from listening, and fail every promotion.
		case row.purpose == forFollowers, retarget && n.Endpoints[db.Other()].IsReachedBy(row.target, n.MasterIP):
			operations = append(operations, ovsdb.RemoveRef(db.Global(), everyRow, "connections", ovsdb.Ref(row.id)))
		}
	}
	if wanted {
		columns := ovsdb.Columns{"target": endpoint.Listener(own), "inactivity_probe": n.probeOfFollowers()}
		if clients.role != "" {
			columns["role"] = clients.role
		}
		create(forFollowers, columns)
	}
	return operations
}

// RemoveFollowersRow has the master drop the followers' Connection row. The shell
// agent cannot retarget a database that has two.
func (n Network) RemoveFollowersRow(ctx context.Context, db ovn.DB) error {
	conn, err := n.Endpoints[db].Dial(ctx, n.MasterIP)
	if err != nil {
		return err
	}
	defer conn.Close()
	results, err := conn.Transact(ctx, db.Name(), ovsdb.Select("Connection", "_uuid", "external_ids"))
	if err != nil {
		return err
	}
	var operations []ovsdb.Operation
	for _, row := range results[0].Rows {
		if row["external_ids"].Get(listenerKey) == forFollowers {
			operations = append(operations, ovsdb.RemoveRef(db.Global(), ovsdb.Where{}, "connections", ovsdb.Ref(row["_uuid"].Text())))
		}
	}
	if len(operations) > 0 {
		_, err = conn.Transact(ctx, db.Name(), operations...)
	}
	return err
}

// WidenConnections readies active/backup's rows for Raft, where every member
// listens and there is no VIP. The clients' row keeps its protocol, role and
// probe, and moves to every address of a family. The followers' row goes.
func (e Endpoint) WidenConnections(db ovn.DB, data *ovsdb.Database, family netip.Addr) error {
	var rows []connection
	for id, row := range data.Rows("Connection") {
		rows = append(rows, connection{id: id.String(), target: row.Get("target").Text(), purpose: row.Get("external_ids").Get(listenerKey)})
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
		if row.purpose == forFollowers {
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

// probeOfFollowers is the more patient of the two probes: a follower answers
// nothing while it loads a large dump, and would be dropped again and again.
func (n Network) probeOfFollowers() int {
	if n.ClientProbe == 0 || n.FollowerProbe == 0 {
		return 0
	}
	return max(n.ClientProbe, n.FollowerProbe)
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
