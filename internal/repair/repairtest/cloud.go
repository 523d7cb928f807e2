// Package repairtest writes to a real NB as Neutron's tenants do, and as the faults do that undo and the brake are for.
package repairtest

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Cloud makes transactions. It chooses each UUID, so that two servers can be given the same ones.
type Cloud struct {
	// Choose returns a number below n.
	Choose func(n int) int

	made                                int
	switches, routers, gateways, groups []ovsdb.UUID
	dropGroup, provider                 ovsdb.UUID
	dhcp                                map[ovsdb.UUID]ovsdb.UUID
	ports                               []*port
	rules, floatingIPs                  []held
}

type port struct {
	id, group, network ovsdb.UUID
	number, revision   int
}

// held is a row with the one that holds it.
type held struct{ id, holder ovsdb.UUID }

// Step is one call of Neutron's API. It fails if a row that it needs is gone. Done tells the cloud that it has not.
type Step struct {
	Operations []ovsdb.Operation
	Done       func()
}

const (
	portTable, switchTable, routerTable, groupTable = "Logical_Switch_Port", "Logical_Switch", "Logical_Router", "Port_Group"
	// portsEach is how many ports each of the first networks has.
	portsEach = 12
)

func is(id ovsdb.UUID) ovsdb.Where { return ovsdb.Is(id.String()) }

func ref(id ovsdb.UUID) [2]string { return ovsdb.Ref(id.String()) }

func needs(table string, id ovsdb.UUID) ovsdb.Operation { return ovsdb.Require(table, is(id), true) }

func keys(pairs ...string) [2]any {
	var members [][2]string
	for pair := range slices.Chunk(pairs, 2) {
		members = append(members, [2]string(pair))
	}
	return [2]any{"map", members}
}

func insert(table string, id ovsdb.UUID, row ovsdb.Columns) ovsdb.Operation {
	text, err := json.Marshal(row)
	if err != nil {
		panic(err) // a row holds nothing that JSON cannot
	}
	return ovsdb.InsertAs(table, id, text)
}

func (c *Cloud) next() int {
	c.made++
	return c.made
}

func pick[T any](c *Cloud, among []T) T { return among[c.Choose(len(among))] }

// Build makes three networks, each with ports, a security group, a load balancer, and a router to a provider network.
func (c *Cloud) Build(run func(Step)) {
	c.dropGroup, c.dhcp = ovsdb.RandomUUID(), map[ovsdb.UUID]ovsdb.UUID{}
	public, provider := ovsdb.RandomUUID(), ovsdb.RandomUUID()
	c.provider = provider
	operations := []ovsdb.Operation{
		insert(groupTable, c.dropGroup, ovsdb.Columns{"name": ovn.DropGroup}),
		insert(portTable, provider, ovsdb.Columns{
			"name": "provnet", "type": "localnet", "addresses": "unknown", "options": keys("network_name", "physnet"),
		}),
		insert(switchTable, public, ovsdb.Columns{"name": "public", "ports": ref(provider)}),
	}
	for direction, side := range map[string]string{"to-lport": "outport", "from-lport": "inport"} {
		id := ovsdb.RandomUUID()
		operations = append(operations,
			insert("ACL", id, ovsdb.Columns{
				"direction": direction, "priority": 1001, "action": "drop", "match": side + " == @neutron_pg_drop && ip",
			}),
			ovsdb.AddRef(groupTable, is(c.dropGroup), "acls", ref(id)))
	}
	run(Step{operations, func() {}})
	for i := range 3 {
		run(c.addNetwork())
		run(c.addGroup())
		run(c.addRouter(c.switches[i], public))
		for range portsEach {
			run(c.addPort(c.switches[i], c.groups[i]))
		}
		for range 3 {
			run(c.addRule(c.groups[i]))
			run(c.addFloatingIP(c.routers[i], c.ports[len(c.ports)-1-len(c.floatingIPs)%3]))
		}
	}
}

// Work returns one of a tenant's calls.
func (c *Cloud) Work() Step {
	switch kind := c.Choose(11); {
	case kind == 0:
		return c.addNetwork()
	case kind == 1:
		return c.addGroup()
	case kind == 2:
		return c.addRule(pick(c, c.groups))
	case kind == 3:
		return c.addFloatingIP(pick(c, c.routers), pick(c, c.ports))
	case kind == 4 && len(c.rules) > 0:
		return c.remove(&c.rules, "ACL", groupTable, "acls")
	case kind == 5 && len(c.floatingIPs) > 0:
		return c.remove(&c.floatingIPs, "NAT", routerTable, "nat")
	case kind == 6:
		return c.deletePort(pick(c, c.ports))
	case kind == 7 || kind == 8:
		return c.updatePort(pick(c, c.ports), pick(c, c.groups))
	}
	return c.addPort(pick(c, c.switches), pick(c, c.groups))
}

// PortNames lists the instances' ports.
func (c *Cloud) PortNames() (names []string) {
	for _, p := range c.ports {
		names = append(names, p.name())
	}
	return names
}

func (c *Cloud) addNetwork() Step {
	id, options, n := ovsdb.RandomUUID(), ovsdb.RandomUUID(), c.next()
	return Step{[]ovsdb.Operation{
		insert(switchTable, id, ovsdb.Columns{
			"name": fmt.Sprint("neutron-", n), "external_ids": keys("neutron:network_name", fmt.Sprint("net", n)),
		}),
		insert("DHCP_Options", options, ovsdb.Columns{
			"cidr": "10.0.0.0/16", "external_ids": keys(ovn.SubnetKey, fmt.Sprint("subnet", n)),
			"options": keys("server_id", "10.0.0.1", "server_mac", "02:00:00:00:00:01", "lease_time", "600", "router", "10.0.0.1"),
		}),
	}, func() { c.switches, c.dhcp[id] = append(c.switches, id), options }}
}

func groupName(id ovsdb.UUID) string { return fmt.Sprintf("pg_%.8s", id) }

func (c *Cloud) addGroup() Step {
	id := ovsdb.RandomUUID()
	row := ovsdb.Columns{"name": groupName(id), "external_ids": keys(ovn.GroupKey, id.String())}
	return Step{[]ovsdb.Operation{insert(groupTable, id, row)}, func() { c.groups = append(c.groups, id) }}
}

func (c *Cloud) addRule(group ovsdb.UUID) Step {
	id, n := ovsdb.RandomUUID(), c.next()
	row := ovsdb.Columns{
		"direction": "to-lport", "priority": 1002, "action": "allow-related", "external_ids": keys(ovn.RuleKey, fmt.Sprint("rule", n)),
		"match": fmt.Sprintf("outport == @%s && tcp.dst == %d", groupName(group), n),
	}
	operations := []ovsdb.Operation{needs(groupTable, group), insert("ACL", id, row), ovsdb.AddRef(groupTable, is(group), "acls", ref(id))}
	return Step{operations, func() { c.rules = append(c.rules, held{id, group}) }}
}

func (c *Cloud) addRouter(network, public ovsdb.UUID) Step {
	id, route, balancer, n := ovsdb.RandomUUID(), ovsdb.RandomUUID(), ovsdb.RandomUUID(), c.next()
	operations := []ovsdb.Operation{
		insert("Logical_Router_Static_Route", route, ovsdb.Columns{"ip_prefix": "0.0.0.0/0", "nexthop": "198.18.0.1"}),
		insert(routerTable, id, ovsdb.Columns{"name": fmt.Sprint("neutron-", n), "static_routes": ref(route)}),
		insert("Load_Balancer", balancer, ovsdb.Columns{
			"name": fmt.Sprint("lb", n), "protocol": "tcp", "vips": keys(fmt.Sprintf("10.0.200.%d:80", n), "10.0.0.5:80"),
		}),
		ovsdb.AddRef(switchTable, is(network), "load_balancer", ref(balancer)),
	}
	for attached, address := range map[ovsdb.UUID]string{network: "10.0.0.1/16", public: fmt.Sprintf("198.18.0.%d/16", n)} {
		own, peer, chassis := ovsdb.RandomUUID(), ovsdb.RandomUUID(), ovsdb.RandomUUID()
		name := "lrp-" + peer.String()
		row := ovsdb.Columns{"name": name, "mac": fmt.Sprintf("02:01:00:00:00:%02x", n), "networks": address}
		if attached == public {
			row["gateway_chassis"], c.gateways = ref(chassis), append(c.gateways, own)
			operations = append(operations, insert("Gateway_Chassis", chassis, ovsdb.Columns{"name": name, "chassis_name": "compute"}))
		}
		operations = append(operations,
			insert("Logical_Router_Port", own, row), ovsdb.AddRef(routerTable, is(id), "ports", ref(own)),
			insert(portTable, peer, ovsdb.Columns{
				"name": peer.String(), "type": "router", "addresses": "router", "options": keys("router-port", name),
			}),
			ovsdb.AddRef(switchTable, is(attached), "ports", ref(peer)))
	}
	return Step{operations, func() { c.routers = append(c.routers, id) }}
}

func (c *Cloud) addFloatingIP(router ovsdb.UUID, p *port) Step {
	id, n := ovsdb.RandomUUID(), c.next()
	row := ovsdb.Columns{
		"type": "dnat_and_snat", "external_ip": fmt.Sprintf("198.18.%d.%d", 1+n/250, n%250), "logical_ip": p.ip(), "logical_port": p.name(),
		"external_ids": keys(ovn.FloatingIPKey, fmt.Sprint("fip", n)),
	}
	operations := []ovsdb.Operation{
		needs(routerTable, router),
		insert("NAT", id, row),
		ovsdb.AddRef(routerTable, is(router), "nat", ref(id)),
	}
	return Step{operations, func() { c.floatingIPs = append(c.floatingIPs, held{id, router}) }}
}

func (c *Cloud) remove(rows *[]held, table, holders, column string) Step {
	row := pick(c, *rows)
	operations := []ovsdb.Operation{needs(table, row.id), ovsdb.RemoveRef(holders, is(row.holder), column, ref(row.id))}
	return Step{operations, func() { *rows = slices.DeleteFunc(*rows, func(other held) bool { return other == row }) }}
}

func (p *port) name() string { return fmt.Sprint("port", p.number) }

func (p *port) ip() string { return fmt.Sprintf("10.0.%d.%d", 1+p.number/250, p.number%250) }

// columns are those that Neutron writes with each revision.
func (p *port) columns() ovsdb.Columns {
	addresses := fmt.Sprintf("02:00:00:%02x:%02x:%02x %s", p.revision, p.number/256, p.number%256, p.ip())
	return ovsdb.Columns{
		"name": p.name(), "addresses": addresses, "port_security": addresses,
		"external_ids": keys(
			ovn.RevisionKey, fmt.Sprint(p.revision), ovn.GroupsKey, p.group.String(), ovn.ProjectKey, fmt.Sprint("project", p.number%2),
			ovn.InstanceKey, fmt.Sprint("instance", p.number), "neutron:device_owner", "compute:nova"),
	}
}

func (c *Cloud) addPort(network, group ovsdb.UUID) Step {
	p := &port{id: ovsdb.RandomUUID(), group: group, network: network, number: c.next(), revision: 1}
	row := p.columns()
	row["dhcpv4_options"] = ref(c.dhcp[network])
	return Step{[]ovsdb.Operation{
		needs(switchTable, network), needs(groupTable, group), needs(groupTable, c.dropGroup), needs("DHCP_Options", c.dhcp[network]),
		insert(portTable, p.id, row), ovsdb.AddRef(switchTable, is(network), "ports", ref(p.id)),
		ovsdb.AddRef(groupTable, is(group), "ports", ref(p.id)), ovsdb.AddRef(groupTable, is(c.dropGroup), "ports", ref(p.id)),
	}, func() { c.ports = append(c.ports, p) }}
}

// updatePort gives a port another MAC address, and perhaps another group.
func (c *Cloud) updatePort(p *port, group ovsdb.UUID) Step {
	next := *p
	next.group, next.revision = group, p.revision+1
	operations := []ovsdb.Operation{needs(portTable, p.id), ovsdb.Update(portTable, is(p.id), next.columns())}
	if group != p.group {
		operations = append(operations, needs(groupTable, group),
			ovsdb.RemoveRef(groupTable, is(p.group), "ports", ref(p.id)), ovsdb.AddRef(groupTable, is(group), "ports", ref(p.id)))
	}
	return Step{operations, func() { *p = next }}
}

func (c *Cloud) deletePort(p *port) Step {
	operations := []ovsdb.Operation{needs(portTable, p.id), ovsdb.RemoveRef(switchTable, is(p.network), "ports", ref(p.id))}
	return Step{operations, func() { c.ports = slices.DeleteFunc(c.ports, func(other *port) bool { return other == p }) }}
}
