// Package ovn knows OVN's directories, its two databases and their tables.
package ovn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parallel"
)

// DB is one of the two databases.
type DB int

// The databases.
const (
	NB DB = iota
	SB
)

// Both lists the databases.
var Both = Pair[DB]{NB, SB}

// Pair holds a value for each DB.
type Pair[T any] [2]T

func (db DB) String() string { return Pair[string]{"NB", "SB"}[db] }

// Name returns the name in the database's schema.
func (db DB) Name() string { return Pair[string]{"OVN_Northbound", "OVN_Southbound"}[db] }

// FileName returns the name of the database's file.
func (db DB) FileName() string { return "ovn" + db.Short() + "_db.db" }

// Short returns "nb" or "sb", as in file names and options.
func (db DB) Short() string { return strings.ToLower(db.String()) }

// Global returns the table whose one row gives the database its lineage.
func (db DB) Global() string { return db.String() + "_Global" }

// Other returns the database that this one is paired with.
func (db DB) Other() DB { return NB + SB - db }

// ConnectionsRemote makes a server listen on the targets of its Connection
// rows, with their probes and roles. A plain remote would have no RBAC.
func (db DB) ConnectionsRemote() string {
	return "db:" + db.Name() + "," + db.Global() + ",connections"
}

// IsTenantTable tells a database's networks from its housekeeping, which Neutron and
// this agent write even while nobody changes a network.
func IsTenantTable(table string) bool {
	return table != NB.Global() && table != SB.Global() && table != "Connection"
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

// OnBoth runs a step for NB and SB at the same time.
func OnBoth(step func(DB) error) error {
	on := func(db DB) func() error {
		return func() error {
			if err := step(db); err != nil {
				return fmt.Errorf("%v: %w", db, err)
			}
			return nil
		}
	}
	return parallel.Do(on(NB), on(SB))
}

// OnChosen is OnBoth for some of them.
func OnChosen(chosen Pair[bool], step func(DB) error) error {
	return OnBoth(func(db DB) error {
		if !chosen[db] {
			return nil
		}
		return step(db)
	})
}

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
