package neutrontest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Project owns all that a Cloud makes.
const Project = "demo"

// Cloud writes as Neutron does: to SQL, then to NB, and then the revision that NB has taken.
// A row's UUID in NB is its ID in Neutron, except for a router's side of an interface. Its resources are an hour old.
type Cloud struct {
	*Server
	// Transact applies one transaction to NB.
	Transact func(...ovsdb.Operation)

	made      int
	resources map[neutron.ID]*resource
}

type resource struct {
	kind     neutron.Kind
	revision int
	// removal takes it out of NB.
	removal []ovsdb.Operation
}

// names has each kind's table in SQL, and its type among the revisions.
var names = map[neutron.Kind]struct{ table, revisionType string }{
	neutron.Network: {"networks", "networks"}, neutron.Subnet: {"subnets", "subnets"}, neutron.Port: {"ports", "ports"},
	neutron.Group: {"securitygroups", "security_groups"}, neutron.Rule: {"securitygrouprules", "security_group_rules"},
	neutron.Router: {"routers", "routers"}, neutron.FloatingIP: {"floatingips", "floatingips"},
}

// NewCloud has no resources yet.
func NewCloud(s *Server, transact func(...ovsdb.Operation)) *Cloud {
	return &Cloud{Server: s, Transact: transact, resources: map[neutron.ID]*resource{}}
}

func newID() neutron.ID { return neutron.ID(ovsdb.RandomUUID().String()) }

func is(id neutron.ID) ovsdb.Where { return ovsdb.Is(string(id)) }

func keys(pairs ...string) [2]any {
	return [2]any{"map", slices.Collect(slices.Chunk(append(pairs, ovn.RevisionKey, "1"), 2))}
}

func groupName(id neutron.ID) string { return "pg_" + strings.ReplaceAll(string(id), "-", "_") }

func (c *Cloud) insert(table string, id neutron.ID, row ovsdb.Columns) ovsdb.Operation {
	text, err := json.Marshal(row)
	require.NoError(c.t, err)
	uuid, _ := ovsdb.ParseUUID(string(id))
	return ovsdb.InsertAs(table, uuid, text)
}

// link returns the operations that put a row into the one that holds it, and take it out.
func link(table string, holder neutron.ID, column string, id neutron.ID) (add, remove ovsdb.Operation) {
	ref := ovsdb.Ref(string(id))
	return ovsdb.AddRef(table, is(holder), column, ref), ovsdb.RemoveRef(table, is(holder), column, ref)
}

// create commits a resource, with further columns such as ", network_id = ?".
func (c *Cloud) create(kind neutron.Kind, columns string, values ...any) neutron.ID {
	id := newID()
	c.made++
	c.resources[id] = &resource{kind: kind, revision: 1, removal: []ovsdb.Operation{ovsdb.Delete(kind.Table(), is(id))}}
	c.Exec(`BEGIN;
		INSERT INTO standardattributes VALUES (NULL, 1, UTC_TIMESTAMP() - INTERVAL 1 HOUR, UTC_TIMESTAMP() - INTERVAL 1 HOUR);
		INSERT INTO ovn_revision_numbers VALUES (?, ?, LAST_INSERT_ID(), -1);
		INSERT INTO `+names[kind].table+` SET id = ?, project_id = ?, standard_attr_id = LAST_INSERT_ID()`+columns+`;
		COMMIT`, append([]any{id, names[kind].revisionType, id, Project}, values...)...)
	return id
}

func (c *Cloud) write(id neutron.ID, operations ...ovsdb.Operation) neutron.ID {
	c.Transact(operations...)
	c.Exec("UPDATE ovn_revision_numbers SET revision_number = ? WHERE resource_uuid = ?", c.resources[id].revision, id)
	return id
}

func (c *Cloud) writeRoot(id neutron.ID, row ovsdb.Columns) neutron.ID {
	return c.write(id, c.insert(c.resources[id].kind.Table(), id, row))
}

// AddNetwork makes one without a subnet.
func (c *Cloud) AddNetwork() neutron.ID {
	id := c.create(neutron.Network, "")
	return c.writeRoot(id, ovsdb.Columns{"name": "neutron-" + id, "external_ids": keys("neutron:network_name", fmt.Sprint("net", c.made))})
}

// AddSubnet makes 10.0.0.0/16, with DHCP.
func (c *Cloud) AddSubnet(network neutron.ID) neutron.ID {
	id := c.create(neutron.Subnet, ", network_id = ?, cidr = '10.0.0.0/16', gateway_ip = '10.0.0.1'", network)
	return c.writeRoot(id, ovsdb.Columns{"cidr": "10.0.0.0/16", "external_ids": keys(ovn.SubnetKey, string(id))})
}

// AddGroup makes a security group without rules.
func (c *Cloud) AddGroup() neutron.ID {
	id := c.create(neutron.Group, "")
	return c.writeRoot(id, ovsdb.Columns{"name": groupName(id), "external_ids": ovsdb.Map(ovn.GroupKey, string(id))})
}

// AddRule lets 192.0.2.0/24 reach one more TCP port.
func (c *Cloud) AddRule(group neutron.ID) neutron.ID {
	port := c.made + 1
	id := c.create(neutron.Rule,
		", security_group_id = ?, protocol = 'tcp', port_range_min = ?, port_range_max = ?, remote_ip_prefix = '192.0.2.0/24'",
		group, port, port)
	add, remove := link("Port_Group", group, "acls", id)
	c.resources[id].removal = []ovsdb.Operation{remove}
	return c.write(id, add, c.insert("ACL", id, ovsdb.Columns{
		"direction": "to-lport", "priority": 1002, "action": "allow-related", "external_ids": ovsdb.Map(ovn.RuleKey, string(id)),
		"match": fmt.Sprintf("outport == @%s && ip4 && ip4.src == 192.0.2.0/24 && tcp && tcp.dst == %d", groupName(group), port),
	}))
}

// InstanceOf is the instance that has a port of AddPort's.
func InstanceOf(port neutron.ID) string { return "vm-" + string(port[:8]) }

// AddPort makes an instance's port, in a security group.
func (c *Cloud) AddPort(network, group neutron.ID) neutron.ID {
	id := c.create(neutron.Port, ", network_id = ?, device_owner = 'compute:nova', device_id = CONCAT('vm-', LEFT(id, 8))", network)
	c.Exec("INSERT INTO securitygroupportbindings VALUES (?, ?)", id, group)
	add, remove := link("Logical_Switch", network, "ports", id)
	join, _ := link("Port_Group", group, "ports", id)
	c.resources[id].removal = []ovsdb.Operation{remove}
	addresses := fmt.Sprintf("02:00:00:00:%02x:%02x 10.0.%[1]d.%[2]d", 1+c.made/250, c.made%250)
	return c.write(id, add, join, c.insert(neutron.Port.Table(), id, ovsdb.Columns{
		"name": id, "addresses": addresses, "port_security": addresses,
		"external_ids": keys(
			ovn.ProjectKey, Project, ovn.InstanceKey, InstanceOf(id), "neutron:device_owner", "compute:nova", ovn.GroupsKey, string(group)),
	}))
}

// AddRouter makes one without a gateway.
func (c *Cloud) AddRouter() neutron.ID {
	id := c.create(neutron.Router, "")
	name := fmt.Sprint("router", c.made)
	return c.writeRoot(id, ovsdb.Columns{"name": "neutron-" + id, "external_ids": keys("neutron:router_name", name)})
}

// AddInterface attaches a subnet to a router, and returns the port.
func (c *Cloud) AddInterface(router, network, subnet neutron.ID) neutron.ID {
	id := c.create(neutron.Port, ", network_id = ?, device_owner = 'network:router_interface', device_id = ?", network, router)
	c.Exec(`INSERT INTO ovn_revision_numbers SELECT id, 'router_ports', standard_attr_id, -1 FROM ports WHERE id = ?;
		INSERT INTO ipallocations VALUES (?, ?); INSERT INTO routerports VALUES (?, ?, 'network:router_interface')`,
		id, id, subnet, router, id)
	own, name := newID(), "lrp-"+string(id)
	addPeer, removePeer := link("Logical_Switch", network, "ports", id)
	addOwn, removeOwn := link("Logical_Router", router, "ports", own)
	c.resources[id].removal = []ovsdb.Operation{removePeer, removeOwn}
	return c.write(id, addPeer, addOwn,
		c.insert(neutron.Port.Table(), id, ovsdb.Columns{
			"name": id, "type": "router", "addresses": "router", "options": ovsdb.Map("router-port", name), "external_ids": keys(),
		}),
		c.insert(neutron.RouterPort.Table(), own, ovsdb.Columns{
			"name": name, "mac": fmt.Sprintf("02:01:00:00:%02x:%02x", c.made/250, c.made%250), "networks": "10.0.0.1/16",
			"external_ids": keys("neutron:router_name", string(router)),
		}))
}

// AddFloatingIP makes one that is associated with a port.
func (c *Cloud) AddFloatingIP(router, port neutron.ID) neutron.ID {
	id := c.create(neutron.FloatingIP, ", router_id = ?, fixed_port_id = ?", router, port)
	add, remove := link("Logical_Router", router, "nat", id)
	c.resources[id].removal = []ovsdb.Operation{remove}
	address := fmt.Sprintf("%d.%d", 1+c.made/250, c.made%250)
	return c.write(id, add, c.insert("NAT", id, ovsdb.Columns{
		"type": "dnat_and_snat", "external_ip": "198.18." + address, "logical_ip": "10.0." + address, "logical_port": port,
		"external_ids": keys(ovn.FloatingIPKey, string(id), "neutron:fip_port_id", string(port)),
	}))
}

// Update gives a network, a subnet, an instance's port, a router or a floating IP its next revision.
func (c *Cloud) Update(id neutron.ID) {
	r := c.resources[id]
	r.revision++
	c.Exec("UPDATE "+c.withAttributes(id)+" SET a.revision_number = ? WHERE t.id = ?", r.revision, id)
	c.write(id, ovsdb.SetKey(r.kind.Table(), is(id), "external_ids", ovn.RevisionKey, fmt.Sprint(r.revision)))
}

// Delete deletes a resource as a tenant does. What it holds must be deleted first, but for a group's rules.
func (c *Cloud) Delete(id neutron.ID) {
	if c.resources[id].kind == neutron.Rule {
		c.DeleteInNB(id)
		c.DeleteInSQL(id)
	} else {
		c.DeleteInSQL(id)
		c.DeleteInNB(id)
	}
	c.Exec("DELETE FROM ovn_revision_numbers WHERE resource_uuid = ?", id)
}

// DeleteInSQL is a deletion that Neutron has yet to make in NB.
func (c *Cloud) DeleteInSQL(id neutron.ID) {
	c.Exec("DELETE t, a FROM "+c.withAttributes(id)+" WHERE t.id = ?", id)
}

// withAttributes joins a resource's table t to its standard attributes a.
func (c *Cloud) withAttributes(id neutron.ID) string {
	return names[c.resources[id].kind].table + " t JOIN standardattributes a ON a.id = t.standard_attr_id"
}

// DeleteInNB deletes a resource's row by hand.
func (c *Cloud) DeleteInNB(id neutron.ID) { c.Transact(c.resources[id].removal...) }

// Tenant has one resource of each kind.
type Tenant struct{ Network, Subnet, Group, Rule, Port, Router, Interface, FloatingIP neutron.ID }

// AddTenant makes an instance behind a router, which is nine rows of NB.
func (c *Cloud) AddTenant() Tenant {
	t := Tenant{Network: c.AddNetwork(), Group: c.AddGroup(), Router: c.AddRouter()}
	t.Subnet, t.Rule, t.Port = c.AddSubnet(t.Network), c.AddRule(t.Group), c.AddPort(t.Network, t.Group)
	t.Interface, t.FloatingIP = c.AddInterface(t.Router, t.Network, t.Subnet), c.AddFloatingIP(t.Router, t.Port)
	return t
}

// DeleteTenant is a project's teardown.
func (c *Cloud) DeleteTenant(t Tenant) {
	for _, id := range []neutron.ID{t.FloatingIP, t.Interface, t.Router, t.Port, t.Rule, t.Group, t.Subnet, t.Network} {
		c.Delete(id)
	}
}
