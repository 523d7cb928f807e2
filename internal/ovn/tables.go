package ovn

import (
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// IsTenantTable tells a database's networks from its housekeeping, which Neutron and
// this agent write even while nobody changes a network.
func IsTenantTable(table string) bool {
	return !IsGlobal(table) && table != "Connection"
}

// IsTenantColumn chooses what NB's digest sums.
func IsTenantColumn(table, _ string) bool { return IsTenantTable(table) }

// IsGlobal reports whether a table is some database's Global.
func IsGlobal(table string) bool {
	return strings.HasSuffix(table, "B_Global")
}

// derivedTables are those of SB that northd fills from NB. A table that a later
// OVN adds counts as SB's own, which at worst costs a snapshot.
var derivedTables = []string{
	"Logical_Flow", "Logical_DP_Group", "Multicast_Group", "Datapath_Binding", "Address_Set", "Port_Group", "DNS",
	"DHCP_Options", "DHCPv6_Options", "Meter", "Meter_Band", "Load_Balancer", "IP_Multicast", "Mirror",
	"Gateway_Chassis", "HA_Chassis", "HA_Chassis_Group", "Static_MAC_Binding", "RBAC_Role", "RBAC_Permission",
}

// IsSBsOwn chooses what northd could not write again. Of a binding, that is the hypervisor which has claimed it.
func IsSBsOwn(table, column string) bool {
	if table == "Port_Binding" {
		return column == "_uuid" || column == "chassis"
	}
	return IsTenantTable(table) && !slices.Contains(derivedTables, table)
}

// northdsColumns are those of NB that northd fills, and would fill again.
var northdsColumns = map[string][]string{
	"Logical_Switch_Port": {"up", "dynamic_addresses"},
	"Logical_Router_Port": {"ipv6_prefix", "status"},
	"BFD":                 {"status"},
}

// IsNorthdsColumn reports whether northd, and no user, writes a column of a row in NB.
func IsNorthdsColumn(table, column string, row ovsdb.Row) bool {
	// A port that asks for a tag gets it from northd. Any other has it from its user.
	if table == "Logical_Switch_Port" && column == "tag" {
		return row.Get("tag_request") != ""
	}
	return slices.Contains(northdsColumns[table], column)
}

// IsUsersTable leaves out the housekeeping, and the cluster's own way to be reached.
func IsUsersTable(table string) bool { return IsTenantTable(table) && table != "SSL" }
