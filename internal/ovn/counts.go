package ovn

import (
	"cmp"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

func countsOf(count func(db DB, table string) int) guard.Counts {
	return guard.Counts{
		Switches: count(NB, "Logical_Switch"), Routers: count(NB, "Logical_Router"), Ports: count(NB, "Logical_Switch_Port"),
		Datapaths: count(SB, "Datapath_Binding"), Bindings: count(SB, "Port_Binding"),
	}
}

// CountsIn returns the counts of either database.
func CountsIn(db *ovsdb.Database) guard.Counts {
	return countsOf(func(_ DB, table string) int { return db.Count(table) })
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
		return c.Lineages.NB, guard.Counts{Switches: c.Counts.Switches, Routers: c.Counts.Routers, Ports: c.Counts.Ports}
	}
	return c.Lineages.SB, guard.Counts{Datapaths: c.Counts.Datapaths, Bindings: c.Counts.Bindings}
}

// orphans counts the SB rows that northd would delete because NB lacks their rows.
func orphans(nb, sb *ovsdb.Database) (datapaths, bindings int) {
	networks, ports := map[string]bool{}, map[string]bool{}
	for _, table := range []string{"Logical_Switch", "Logical_Router"} {
		for id := range nb.Rows(table) {
			networks[id.String()] = true
		}
		for _, port := range nb.Rows(table + "_Port") {
			ports[port.Get("name").Text()] = true
		}
	}
	for _, datapath := range sb.Rows("Datapath_Binding") {
		ids := datapath.Get("external_ids")
		if !networks[cmp.Or(ids.Get("logical-switch"), ids.Get("logical-router"))] {
			datapaths++
		}
	}
	for _, binding := range sb.Rows("Port_Binding") {
		name := binding.Get("logical_port").Text()
		if !ports[name] && !ports[strings.TrimPrefix(name, "cr-")] {
			bindings++
		}
	}
	return datapaths, bindings
}
