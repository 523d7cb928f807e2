package pcs

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// The databases' names.
const (
	NB = "OVN_Northbound"
	SB = "OVN_Southbound"
)

var portOf = map[string]uint16{NB: NBPort, SB: SBPort}

const portsPerSwitch = 100

// Dial connects to a database from beside the bridge: at master_ip, or under Raft at each node in turn.
func (l *Lab) Dial(ctx context.Context, port uint16) (*ovsdb.Conn, error) {
	if !l.Raft {
		return l.dialAt(ctx, l.MasterIP(), port)
	}
	l.mutex.Lock()
	l.dials++
	node := l.Nodes[l.dials%len(l.Nodes)]
	l.mutex.Unlock()
	return l.dialAt(ctx, node.Address(), port)
}

func (l *Lab) dialAt(ctx context.Context, address netip.Addr, port uint16) (conn *ovsdb.Conn, err error) {
	config, err := l.clientTLS()
	if err != nil {
		return nil, err
	}
	err = l.bridge.inside(func() error {
		conn, err = ovsdb.Dial(ctx, "tcp", netip.AddrPortFrom(address, port).String(), config)
		return err
	})
	return conn, err
}

// Transact runs a transaction as a client would, once the master takes connections.
func (l *Lab) Transact(database string, operations ...ovsdb.Operation) []ovsdb.Result {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.ctx, max(l.Patience, patience))
	defer cancel()
	var conn *ovsdb.Conn
	l.Await("master_ip to answer", func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if conn, err = l.Dial(ctx, portOf[database]); err == nil {
			if _, err = conn.Schema(ctx, database); err != nil {
				conn.Close()
			}
		}
		return err
	})
	defer conn.Close()
	results, err := conn.Transact(ctx, database, operations...)
	l.must(err)
	return results
}

// AddPorts creates ports, on new switches.
func (l *Lab) AddPorts(count int) {
	l.t.Helper()
	var operations []ovsdb.Operation
	for batch := rand.Text()[:6]; count > 0; count -= portsPerSwitch {
		var ports [][2]string
		for i := count; i > max(count-portsPerSwitch, 0); i-- {
			name := fmt.Sprintf("p%s_%d", batch, i)
			address := fmt.Sprintf("fa:16:3e:00:%02x:%02x 10.0.%[1]d.%[2]d", i>>8&255, i&255)
			operations = append(operations, ovsdb.Insert("Logical_Switch_Port", name, ovsdb.Columns{"name": name, "addresses": address}))
			ports = append(ports, ovsdb.Named(name))
		}
		name := fmt.Sprintf("s%s_%d", batch, count)
		operations = append(operations, ovsdb.Insert("Logical_Switch", name, ovsdb.Columns{"name": name, "ports": []any{"set", ports}}))
	}
	l.Transact(NB, operations...)
}

// dialServer connects to a server's "sock" or "ctl", in a container or not.
func (n *Node) dialServer(ctx context.Context, database, socket string) (*ovsdb.Conn, error) {
	name := map[string]string{NB: "ovnnb_db", SB: "ovnsb_db"}[database]
	for _, pid := range n.Pids("ovsdb-server", name) {
		return ovsdb.Dial(ctx, "unix", fmt.Sprintf("%s/proc/%s/root/run/ovn/%s.%s", n.root(), pid, name, socket), nil)
	}
	return nil, fmt.Errorf("%s has no %s server", n, database)
}

// Select reads "_uuid" and some columns of a table from the node's own server.
func (n *Node) Select(database, table string, columns ...string) ([]map[string]ovsdb.Datum, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := n.dialServer(ctx, database, "sock")
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	results, err := conn.Transact(ctx, database, ovsdb.Select(table, append([]string{"_uuid"}, columns...)...))
	if err != nil {
		return nil, err
	}
	return results[0].Rows, nil
}

// Rows reads one column of a table from the node's own server, by row UUID.
func (n *Node) Rows(database, table, column string) (map[string]string, error) {
	selected, err := n.Select(database, table, column)
	if err != nil {
		return nil, err
	}
	rows := map[string]string{}
	for _, row := range selected {
		rows[row["_uuid"].Text()] = row[column].Text()
	}
	return rows, nil
}

// Ports returns the names of the ports in the node's NB, by UUID.
func (n *Node) Ports() (map[string]string, error) { return n.Rows(NB, "Logical_Switch_Port", "name") }

// AwaitPorts waits until some nodes, or all, have the same ports, that many of
// them, each with its binding in SB.
func (l *Lab) AwaitPorts(count int, nodes ...*Node) {
	l.t.Helper()
	l.awaitCopies(fmt.Sprint(count, " ports"), nodes, func(ports map[string]string) error {
		if len(ports) != count {
			return fmt.Errorf("it has %d", len(ports))
		}
		return nil
	})
}

// AwaitEqualCopies waits until some nodes, or all, have the same ports, and returns their names.
func (l *Lab) AwaitEqualCopies(nodes ...*Node) (names map[string]bool) {
	l.t.Helper()
	l.awaitCopies("equal copies", nodes, func(ports map[string]string) error {
		names = map[string]bool{}
		for _, name := range ports {
			names[name] = true
		}
		return nil
	})
	return names
}

func (l *Lab) awaitCopies(what string, nodes []*Node, check func(map[string]string) error) {
	l.t.Helper()
	if len(nodes) == 0 {
		nodes = l.Nodes
	}
	l.Await(what, func() error {
		var first map[string]string
		for i, node := range nodes {
			ports, err := node.Ports()
			if err == nil {
				err = check(ports)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", node, err)
			}
			if i == 0 {
				first = ports
			}
			bindings, err := node.Rows(SB, "Port_Binding", "logical_port")
			switch {
			case err != nil:
				return err
			case !maps.Equal(ports, first):
				return fmt.Errorf("%s has %d ports, and %s has %d others", node, len(ports), nodes[0], len(first))
			case !slices.Equal(slices.Sorted(maps.Values(bindings)), slices.Sorted(maps.Values(ports))):
				return fmt.Errorf("%s has %d bindings for %d ports", node, len(bindings), len(ports))
			}
		}
		return nil
	})
}
