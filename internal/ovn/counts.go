package ovn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

func countsOf(count func(db DB, table string) int) guard.Counts {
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
	return countsOf(func(of DB, table string) int {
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

// maxOrphans is how many rows a survey names.
const maxOrphans = 400

// findOrphans finds the SB rows that northd would delete because NB lacks their rows.
func (s *Survey) findOrphans(nb, sb *ovsdb.Database) {
	networks, ports := map[string]bool{}, map[string]bool{}
	for _, table := range []string{"Logical_Switch", "Logical_Router"} {
		for id := range nb.Rows(table) {
			networks[id.String()] = true
		}
		for _, port := range nb.Rows(table + "_Port") {
			ports[port.Get("name").Text()] = true
		}
	}
	note := func(count *int, kind, name string) {
		if *count++; len(s.Orphans) < maxOrphans {
			s.Orphans = append(s.Orphans, fmt.Sprintf("%s %.64s", kind, name))
		}
	}
	for _, datapath := range sb.Rows("Datapath_Binding") {
		ids := datapath.Get("external_ids")
		if id := cmp.Or(ids.Get("logical-switch"), ids.Get("logical-router")); !networks[id] {
			note(&s.Copy.OrphanDatapaths, "datapath", cmp.Or(ids.Get("name"), id))
		}
	}
	for _, binding := range sb.Rows("Port_Binding") {
		if name := binding.Get("logical_port").Text(); !ports[name] && !ports[strings.TrimPrefix(name, "cr-")] {
			note(&s.Copy.OrphanBindings, "port", name)
		}
	}
	slices.Sort(s.Orphans)
}
