package ovn

import (
	"strconv"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// The keys of external_ids that Neutron writes.
const (
	RevisionKey   = "neutron:revision_number"
	ProjectKey    = "neutron:project_id"
	InstanceKey   = "neutron:device_id"
	RuleKey       = "neutron:security_group_rule_id"
	FloatingIPKey = "neutron:fip_id"
	// GroupKey is a port group's security group, and GroupsKey lists those of a port.
	GroupKey  = "neutron:security_group_id"
	GroupsKey = "neutron:security_group_ids"
	SubnetKey = "subnet_id"
	// OwnPortKey is in the DHCP options that one port has to itself.
	OwnPortKey = "port_id"
)

// DropGroup is the port group whose ACLs drop all that no security group allows.
const DropGroup = "neutron_pg_drop"

// nameKeys hold what tenants call their ports, networks and routers.
var nameKeys = []string{"neutron:port_name", "neutron:network_name", "neutron:router_name"}

// Key returns one of a row's external_ids, or "".
func Key(row ovsdb.Row, key string) string {
	ids := row.Get("external_ids")
	if !strings.Contains(string(ids), key) {
		return ""
	}
	return ids.Get(key)
}

// IsNeutrons reports whether a row carries Neutron's keys.
func IsNeutrons(row ovsdb.Row) bool {
	return strings.Contains(string(row.Get("external_ids")), `"neutron:`)
}

// Revision returns Neutron's number of a row, or 0. Neutron writes a whole row again with each higher one.
func Revision(row ovsdb.Row) int {
	revision, _ := strconv.Atoi(Key(row, RevisionKey))
	return revision
}

// NeutronsNames returns a row's own name in Neutron, and then that of its network or router. Any may be "".
func NeutronsNames(row ovsdb.Row) (names []string) {
	for _, key := range nameKeys {
		if strings.Contains(string(row.Get("external_ids")), key) {
			names = append(names, Key(row, key))
		}
	}
	return names
}

// Addresses returns the IP and MAC addresses that a port or a NAT rule answers for.
func Addresses(row ovsdb.Row) (addresses []string) {
	for _, column := range []string{"addresses", "networks", "external_ip"} {
		for element := range row.Get(column).Elements() {
			for word := range strings.FieldsSeq(element.Text()) {
				if address, _, _ := strings.Cut(word, "/"); strings.ContainsAny(address, ".:") {
					addresses = append(addresses, strings.ToLower(address))
				}
			}
		}
	}
	return addresses
}
