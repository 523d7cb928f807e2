package ovn

import (
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// CountsOf asks for the size of each table that is counted.
func CountsOf(count func(db DB, table string) int) guard.Counts {
	return guard.Counts{
		Switches: count(NB, "Logical_Switch"), Routers: count(NB, "Logical_Router"), Ports: count(NB, "Logical_Switch_Port"),
		Datapaths: count(SB, "Datapath_Binding"), Bindings: count(SB, "Port_Binding"),
		Services: guard.Services{
			ACLs: count(NB, "ACL"), PortGroups: count(NB, "Port_Group"), DHCPOptions: count(NB, "DHCP_Options"),
			NAT: count(NB, "NAT"), LoadBalancers: count(NB, "Load_Balancer"),
		},
	}
}

// CountsIn returns the counts of either database. Some of NB's tables have a namesake in SB.
func CountsIn(db *ovsdb.Database) guard.Counts {
	if db.Schema.Name == SB.Name() {
		return SB.Counts(db.Count)
	}
	return NB.Counts(db.Count)
}

// Counts returns one database's share of a copy's counts.
func (db DB) Counts(count func(table string) int) guard.Counts {
	return CountsOf(func(of DB, table string) int {
		if of != db {
			return 0
		}
		return count(table)
	})
}

// Share returns one database's share of a copy: its lineage and its counts.
func (db DB) Share(c guard.Copy) (guard.Lineage, guard.Counts) {
	if db == NB {
		return c.Lineages.NB, guard.Counts{Switches: c.Counts.Switches, Routers: c.Counts.Routers, Ports: c.Counts.Ports, Services: c.Counts.Services}
	}
	return c.Lineages.SB, guard.Counts{Datapaths: c.Counts.Datapaths, Bindings: c.Counts.Bindings}
}
