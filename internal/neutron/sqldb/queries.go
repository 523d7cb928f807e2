package sqldb

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
)

func (s *snapshot) queries() []query {
	queries := []query{
		networks, segments, subnets, groups, s.rules(), ports, portsDHCP, routers, routerPorts, floatingIPs,
		deleting, members, routes, defaultRoutes, snats,
	}
	if s.columns["address_groups"] != nil {
		queries = append(queries, addressGroups)
	}
	if slices.Contains(s.columns["portforwardings"], "external_port_start") {
		queries = append(queries, portForwardings("f.external_port_start, f.external_port_end"))
	} else if s.columns["portforwardings"] != nil {
		queries = append(queries, portForwardings("0, 0"))
	}
	return append(queries, s.qos()...)
}

// resources asks for those of a table t, with their revisions. Its add gets the further columns, and completes what it is given.
func resources(kind neutron.Kind, table, revisionType, columns, joins string, add func(*neutron.Subject, *neutron.Resource, row)) query {
	const common = 6
	text := fmt.Sprintf(`SELECT t.id, t.project_id, a.revision_number, n.revision_number,
		TIMESTAMPDIFF(SECOND, a.created_at, UTC_TIMESTAMP()), TIMESTAMPDIFF(SECOND, a.updated_at, UTC_TIMESTAMP()), %s
		FROM %s t %s
		LEFT JOIN standardattributes a ON a.id = t.standard_attr_id
		LEFT JOIN ovn_revision_numbers n ON n.resource_uuid = t.id AND n.resource_type = '%s'
		WHERE TRUE`, columns, table, joins, revisionType)
	return query{text, []string{"t.id"}, func(inv *neutron.Inventory, r row) {
		subject := neutron.Subject{Kind: kind, ID: r.id(0)}
		resource := neutron.Resource{
			Project: r[1], Revision: r.number(2, neutron.NoRevision), Written: r.number(3, neutron.NoRevision),
			Age: r.seconds(4), Idle: r.seconds(5),
		}
		add(&subject, &resource, r[common:])
		inv.Add(subject, resource)
	}}
}

func (q query) alsoBy(key string) query {
	q.keys = append(q.keys, key)
	return q
}

func nothingMore(*neutron.Subject, *neutron.Resource, row) {}

// unnumbered is a resource for which Neutron keeps no revision in NB.
func unnumbered(need neutron.Need, project string, parent neutron.ID) neutron.Resource {
	return neutron.Resource{Need: need, Project: project, Parent: parent, Revision: neutron.NoRevision, Written: neutron.NoRevision}
}

const (
	// hasDHCP holds for a subnet t with a row. OVN's routers answer for SLAAC.
	hasDHCP = "(t.enable_dhcp AND NOT (t.ip_version = 6 AND t.ipv6_address_mode <=> 'slaac'))"
	// isFiltered leaves out Neutron's own ports, which are in no port group.
	isFiltered = "p.device_owner NOT LIKE 'network:%'"
	isGateway  = "l.port_type = 'network:router_gateway'"
	// isInterface includes the owners that a migration from ML2/OVS leaves.
	isInterface = "l.port_type IN " +
		"('network:router_interface', 'network:router_interface_distributed', 'network:ha_router_replicated_interface')"
	// routersSubnets joins each router's ports l to their subnets s.
	routersSubnets = "routerports l JOIN ipallocations i ON i.port_id = l.port_id JOIN subnets s ON s.id = i.subnet_id"
)

var networks = resources(neutron.Network, "networks", "networks", "0", "", nothingMore)

var groups = resources(neutron.Group, "securitygroups", "security_groups", "0", "", nothingMore)

var segments = query{
	`SELECT t.id, t.network_id, t.is_dynamic, n.project_id FROM networksegments t JOIN networks n ON n.id = t.network_id
		WHERE t.physical_network <> ''`,
	[]string{"t.id", "t.network_id"},
	func(inv *neutron.Inventory, r row) {
		resource := unnumbered(neutron.Required, r[3], r.id(1))
		if r.isTrue(2) {
			resource.Need = neutron.Allowed
		}
		inv.Add(neutron.Subject{Kind: neutron.Segment, ID: r.id(0)}, resource)
	},
}

var subnets = resources(neutron.Subnet, "subnets", "subnets", "t.network_id, "+hasDHCP, "",
	func(_ *neutron.Subject, subnet *neutron.Resource, r row) {
		subnet.Parent = r.id(0)
		if !r.isTrue(1) {
			subnet.Need = neutron.Unwanted
		}
	})

// rules only allows an ACL for a rule with an address group that OVN's driver does not know. The driver then leaves the
// group out of the match, so that several rules share an ACL, and it goes with the first that is deleted.
func (s *snapshot) rules() query {
	isIgnored := "FALSE"
	if slices.Contains(s.columns["securitygrouprules"], "remote_address_group_id") {
		isIgnored = `t.remote_address_group_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM ovn_revision_numbers g
			WHERE g.resource_uuid = t.remote_address_group_id AND g.resource_type = 'address_groups')`
	}
	columns := "t.security_group_id, t.direction, t.remote_ip_prefix, t.protocol, t.port_range_min, t.port_range_max, " + isIgnored
	add := func(s *neutron.Subject, rule *neutron.Resource, r row) {
		prefix, _ := netip.ParsePrefix(r[2]) // a rule may have none
		traffic := neutron.Traffic{IsIngress: r[1] == "ingress", Prefix: prefix.Masked(), Protocol: r[3], Low: r[4], High: r[5]}
		s.Group, s.Detail, rule.Parent = r.id(0), traffic.Detail(), r.id(0)
		if r.isTrue(6) {
			rule.Need = neutron.Allowed
		}
	}
	return resources(neutron.Rule, "securitygrouprules", "security_group_rules", columns, "", add).alsoBy("t.security_group_id")
}

var ports = resources(neutron.Port, "ports", "ports", "t.network_id, t.device_owner, t.device_id", "",
	func(_ *neutron.Subject, port *neutron.Resource, r row) {
		port.Parent, port.Instance = r.id(0), neutron.InstanceOf(r[1], r[2])
		if r[1] == "network:floatingip" {
			port.Need = neutron.Unwanted
		}
	})

// portsDHCP only allows a row, since a port gets none for options that OVN does not know.
var portsDHCP = query{
	`SELECT p.id, t.id, p.project_id, p.network_id, p.device_owner, p.device_id
		FROM extradhcpopts o JOIN ports p ON p.id = o.port_id JOIN ipallocations i ON i.port_id = p.id
		JOIN subnets t ON t.id = i.subnet_id AND t.ip_version = o.ip_version
		WHERE ` + hasDHCP + ` AND NOT EXISTS (SELECT 1 FROM extradhcpopts d
			WHERE d.port_id = p.id AND d.ip_version = o.ip_version AND d.opt_name = 'dhcp_disabled' AND d.opt_value = 'true')`,
	[]string{"p.id"},
	func(inv *neutron.Inventory, r row) {
		resource := unnumbered(neutron.Allowed, r[2], r.id(3))
		resource.Instance = neutron.InstanceOf(r[4], r[5])
		inv.Add(neutron.Subject{Kind: neutron.PortDHCP, ID: r.id(0), Detail: r[1]}, resource)
	},
}

// A router with a flavor belongs to another driver than OVN's, and so do its ports and floating IPs.
var routers = resources(neutron.Router, "routers", "routers", "t.flavor_id", "",
	func(_ *neutron.Subject, router *neutron.Resource, r row) {
		if r[0] != "" {
			router.Need = neutron.Allowed
		}
	})

// routerPorts takes the router's project, since a gateway port has none. A port without an address cannot have a row.
var routerPorts = resources(neutron.RouterPort, "ports", "router_ports",
	"t.network_id, r.id, r.project_id, "+isGateway+", r.flavor_id IS NULL AND ("+isGateway+" OR "+isInterface+") "+
		"AND EXISTS (SELECT 1 FROM ipallocations i WHERE i.port_id = t.id)",
	"JOIN routerports l ON l.port_id = t.id JOIN routers r ON r.id = l.router_id",
	func(_ *neutron.Subject, port *neutron.Resource, r row) {
		port.Parent, port.Router, port.Project, port.IsGateway = r.id(0), r.id(1), r[2], r.isTrue(3)
		if !r.isTrue(4) {
			port.Need = neutron.Allowed
		}
	})

var floatingIPs = resources(neutron.FloatingIP, "floatingips", "floatingips",
	"t.fixed_port_id, t.router_id, r.flavor_id, p.device_owner, p.device_id",
	"LEFT JOIN routers r ON r.id = t.router_id LEFT JOIN ports p ON p.id = t.fixed_port_id",
	func(s *neutron.Subject, ip *neutron.Resource, r row) {
		s.Detail, ip.Parent, ip.Router, ip.Instance = r[0], r.id(0), r.id(1), neutron.InstanceOf(r[3], r[4])
		if r[0] == "" || r[1] == "" {
			ip.Need = neutron.Unwanted
		} else if r[2] != "" {
			ip.Need = neutron.Allowed
		}
	})

// portForwardings have a load balancer for each protocol, and one more for each port of a range.
func portForwardings(portRange string) query {
	text := `SELECT f.floatingip_id, f.protocol, t.project_id, p.device_owner, p.device_id, ` + portRange + `
		FROM portforwardings f JOIN floatingips t ON t.id = f.floatingip_id JOIN ports p ON p.id = f.internal_neutron_port_id WHERE TRUE`
	return query{text, []string{"f.floatingip_id"}, func(inv *neutron.Inventory, r row) {
		resource := unnumbered(neutron.Required, r[2], "")
		resource.Instance = neutron.InstanceOf(r[3], r[4])
		first, last := r.number(5, 0), r.number(6, 0)
		if first == last {
			inv.Add(neutron.Subject{Kind: neutron.PortForwarding, ID: r.id(0), Detail: r[1]}, resource)
			return
		}
		for port := max(first, 0); port <= min(last, 65535); port++ {
			inv.Add(neutron.Subject{Kind: neutron.PortForwarding, ID: r.id(0), Detail: fmt.Sprint(r[1], "-", port)}, resource)
		}
	}}
}

// addressGroups are older than OVN's support for them. Only one with a written revision must have its rows.
var addressGroups = query{
	`SELECT t.id, t.project_id, n.revision_number >= 0 FROM address_groups t
		LEFT JOIN ovn_revision_numbers n ON n.resource_uuid = t.id AND n.resource_type = 'address_groups' WHERE TRUE`,
	[]string{"t.id"},
	func(inv *neutron.Inventory, r row) {
		resource := unnumbered(neutron.Allowed, r[1], "")
		if r.isTrue(2) {
			resource.Need = neutron.Required
		}
		for _, version := range []string{"ip4", "ip6"} {
			inv.Add(neutron.Subject{Kind: neutron.AddressGroup, ID: r.id(0), Detail: version}, resource)
		}
	},
}

// deleting finds the revisions that have outlived their resources. Neutron's maintenance task deletes their rows.
var deleting = query{
	"SELECT resource_uuid FROM ovn_revision_numbers WHERE standard_attr_id IS NULL",
	[]string{"resource_uuid"},
	func(inv *neutron.Inventory, r row) { inv.AddDeleting(r.id(0)) },
}

var members = query{
	"SELECT p.id, b.security_group_id FROM securitygroupportbindings b JOIN ports p ON p.id = b.port_id WHERE " + isFiltered,
	[]string{"b.port_id"},
	func(inv *neutron.Inventory, r row) { inv.AddMember(r.id(0), r.id(1)) },
}

func addRoute(inv *neutron.Inventory, r row) { inv.AddRoute(r.id(0), r[1], r[2]) }

var routes = query{"SELECT router_id, destination, nexthop FROM routerroutes WHERE TRUE", []string{"router_id"}, addRoute}

var defaultRoutes = query{
	"SELECT l.router_id, IF(s.ip_version = 4, '0.0.0.0/0', '::/0'), s.gateway_ip FROM " + routersSubnets +
		" WHERE s.gateway_ip IS NOT NULL AND " + isGateway,
	[]string{"l.router_id"},
	addRoute,
}

// snats has the gateway's own subnet as NULL, for a router that has no interface yet.
var snats = query{
	"SELECT r.id, IF(" + isInterface + ", s.cidr, NULL) FROM " + routersSubnets + " JOIN routers r ON r.id = l.router_id " +
		"WHERE r.enable_snat AND r.gw_port_id IS NOT NULL AND s.ip_version = 4",
	[]string{"l.router_id"},
	func(inv *neutron.Inventory, r row) { inv.AddSNAT(r.id(0), r[1]) },
}
