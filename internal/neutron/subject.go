// Package neutron compares NB with what Neutron's database says. It reads that through a Reader, and has no SQL driver.
package neutron

import (
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// ID is Neutron's ID of a resource.
type ID string

// Kind is a sort of thing in Neutron that has rows in NB.
type Kind string

// The kinds. A subnet's row is its DHCP options, and a segment's is its localnet port.
const (
	Network        Kind = "network"
	Segment        Kind = "segment"
	Subnet         Kind = "subnet"
	Group          Kind = "security group"
	Rule           Kind = "security group rule"
	AddressGroup   Kind = "address group"
	Port           Kind = "port"
	PortDHCP       Kind = "port's DHCP options"
	Router         Kind = "router"
	RouterPort     Kind = "router port"
	FloatingIP     Kind = "floating IP"
	PortForwarding Kind = "port forwarding"
)

// Kinds has each kind after those that it needs.
var Kinds = []Kind{Network, Segment, Subnet, Group, Rule, AddressGroup, Port, PortDHCP, Router, RouterPort, FloatingIP, PortForwarding}

const (
	switchTable, portTable       = "Logical_Switch", "Logical_Switch_Port"
	routerTable, routerPortTable = "Logical_Router", "Logical_Router_Port"
	groupTable                   = "Port_Group"
)

var tableOf = map[Kind]string{
	Network: switchTable, Segment: portTable, Subnet: "DHCP_Options", Group: groupTable, Rule: "ACL", AddressGroup: "Address_Set",
	Port: portTable, PortDHCP: "DHCP_Options", Router: routerTable, RouterPort: routerPortTable, FloatingIP: "NAT",
	PortForwarding: "Load_Balancer",
}

// tables are those of tableOf, each once.
var tables = []string{
	switchTable, portTable, "DHCP_Options", groupTable, "ACL", "Address_Set", routerTable, routerPortTable, "NAT", "Load_Balancer",
}

// Table is where NB has the kind's rows.
func (k Kind) Table() string { return tableOf[k] }

// hasRevision reports whether Neutron writes each revision into the kind's row.
func (k Kind) hasRevision() bool {
	switch k {
	case Network, Subnet, Port, Router, RouterPort, FloatingIP:
		return true
	}
	return false
}

// Subject is what one row of NB stands for in Neutron.
type Subject struct {
	Kind Kind
	// ID is the resource's. A port forwarding has its floating IP's, and up to Train a segment has its network's.
	ID ID
	// Detail is a floating IP's port, the subnet of a port's DHCP options, an address group's "ip4" or "ip6",
	// a port forwarding's "tcp" or "tcp-8080", or the Traffic of a rule.
	Detail string
	// Group is a rule's.
	Group ID
}

// IDs are those that Reader.ReadSome needs for Inventory.Has to answer.
func (s Subject) IDs() []ID {
	if s.Group != "" {
		return []ID{s.ID, s.Group}
	}
	return []ID{s.ID}
}

// identity leaves out what does not tell one row from another.
func (s Subject) identity() Subject {
	if s.Kind == Rule || s.Kind == FloatingIP {
		return Subject{Kind: s.Kind, ID: s.ID}
	}
	return s
}

// shared is the same for rules that share an ACL, which keeps the first rule's ID even after that rule is deleted.
func (s Subject) shared() (Subject, bool) {
	return Subject{Kind: Rule, Detail: s.Detail, Group: s.Group}, s.Kind == Rule && s.Detail != ""
}

// Keep chooses the columns of NB that this package reads.
func Keep(table, column string) bool {
	switch column {
	case "name", "external_ids":
		return true
	case "match":
		return table == "ACL"
	}
	return table == groupTable && column == "ports"
}

// SubjectOf reports false of a row that has no key of Neutron's.
func SubjectOf(table string, row ovsdb.Row) (Subject, bool) {
	s := subjectByKeys(table, row)
	// Other clients may give a port any name.
	if (s.Kind == Port || s.Kind == RouterPort) && !hasPortsKeys(row) {
		return Subject{}, false
	}
	return s, s.ID != ""
}

func hasPortsKeys(row ovsdb.Row) bool {
	return ovn.Key(row, ovn.RevisionKey) != "" || ovn.Key(row, "neutron:port_name") != ""
}

// subjectByKeys takes any port for Neutron's. Its ID is empty if the row has none.
func subjectByKeys(table string, row ovsdb.Row) Subject {
	name := row.Get("name").Text()
	switch table {
	case switchTable:
		return Subject{Kind: Network, ID: after("neutron-", name)}
	case routerTable:
		return Subject{Kind: Router, ID: after("neutron-", name)}
	case routerPortTable:
		return Subject{Kind: RouterPort, ID: after("lrp-", name)}
	case portTable:
		if segment := after("provnet-", name); segment != "" {
			return Subject{Kind: Segment, ID: segment}
		}
		return Subject{Kind: Port, ID: ID(name)}
	case groupTable:
		return Subject{Kind: Group, ID: ID(ovn.Key(row, ovn.GroupKey))}
	case "ACL":
		return subjectOfACL(row)
	case "DHCP_Options":
		if port := ovn.Key(row, ovn.OwnPortKey); port != "" {
			return Subject{Kind: PortDHCP, ID: ID(port), Detail: ovn.Key(row, ovn.SubnetKey)}
		}
		return Subject{Kind: Subnet, ID: ID(ovn.Key(row, ovn.SubnetKey))}
	case "NAT":
		return Subject{Kind: FloatingIP, ID: ID(ovn.Key(row, ovn.FloatingIPKey)), Detail: ovn.Key(row, "neutron:fip_port_id")}
	case "Load_Balancer":
		id := ovn.Key(row, ovn.FloatingIPKey)
		if detail := after("pf-floatingip-"+id+"-", name); detail != "" {
			return Subject{Kind: PortForwarding, ID: ID(id), Detail: string(detail)}
		}
	case "Address_Set":
		id, version, found := strings.Cut(string(after("ag_", name)), "_ip")
		if found && ovn.IsNeutrons(row) {
			return Subject{Kind: AddressGroup, ID: idInName(id), Detail: "ip" + version}
		}
	}
	return Subject{}
}

func after(prefix, name string) ID {
	if rest, found := strings.CutPrefix(name, prefix); found {
		return ID(rest)
	}
	return ""
}

// idInName undoes what Neutron does to an ID in a name that a match may use.
func idInName(text string) ID { return ID(strings.ReplaceAll(text, "_", "-")) }
