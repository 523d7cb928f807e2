package brake

import (
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// harmMemory is the longest pause between two deletions that count together.
const harmMemory = 2 * time.Minute

// keep chooses the columns of NB that harm is judged by, beside names and strong references.
func keep(table, column string) bool {
	return table == "Port_Group" && column == "ports" || table == "Logical_Switch_Port" && (column == "type" || column == "options")
}

// harm is the ports that one transaction has cut off from the network, by their names.
type harm struct {
	ports []string
	// isSingle says that the transaction deleted one port and nothing that others depend on, as Neutron does for an instance.
	isSingle bool
}

// harmOf judges a transaction by its changes, and by NB as it has left it.
func harmOf(nb *ovsdb.Database, changes []ovsdb.Difference) harm {
	var h harm
	deleted := map[string]int{}
	for _, d := range changes {
		if d.InA && !d.InB {
			deleted[d.Table]++
		}
	}
	routerPorts := map[string]bool{}
	for _, d := range changes {
		switch isDeleted := d.InA && !d.InB; {
		case d.Table == "Logical_Switch_Port" && isDeleted:
			h.ports = append(h.ports, d.A.Get("name").Text())
		case d.Table == "Port_Group" && isDeleted:
			h.ports = append(h.ports, portsOf(nb, d.A)...)
		case d.Table == "Port_Group" || d.Table == "Logical_Switch":
			// A tenant deletes its rules one at a time.
			if d.InB && d.A.Get("acls").Len() > 1 && d.B.Get("acls") == "" {
				h.ports = append(h.ports, portsOf(nb, d.B)...)
			}
		case d.Table == "Logical_Router_Port" && isDeleted && deleted["Logical_Router"] > 0:
			// Neutron deletes a router only once it has no port but its gateway.
			if d.A.Get("gateway_chassis")+d.A.Get("ha_chassis_group") == "" {
				routerPorts[d.A.Get("name").Text()] = true
			}
		}
	}
	if len(routerPorts) > 0 {
		h.ports = append(h.ports, portsBehind(nb, changes, routerPorts)...)
	}
	h.isSingle = len(h.ports) == 1 && deleted["Logical_Switch_Port"] == 1 && deleted["Logical_Switch"] == 0
	return h
}

// portsOf returns those that a switch or a group has, and that still exist.
func portsOf(nb *ovsdb.Database, row ovsdb.Row) (names []string) {
	for port := range nb.Schema.Tables["Logical_Switch"].Columns["ports"].References(row.Get("ports")) {
		if row, exists := nb.Row(port.Table, port.ID); exists {
			names = append(names, row.Get("name").Text())
		}
	}
	return names
}

// portsBehind returns the ports on the tenants' switches that some router ports were attached to.
func portsBehind(nb *ovsdb.Database, changes []ovsdb.Difference, routerPorts map[string]bool) (names []string) {
	ports, before := nb.Schema.Tables["Logical_Switch"].Columns["ports"], map[ovsdb.UUID]ovsdb.Row{}
	for _, d := range changes {
		before[d.ID] = d.A
	}
	rowBefore := func(table string, id ovsdb.UUID) ovsdb.Row {
		row, isChanged := before[id]
		if !isChanged {
			row, _ = nb.Row(table, id)
		}
		return row
	}
	for id, row := range nb.Rows("Logical_Switch") {
		isAttached, isProviders := false, false
		for port := range ports.References(rowBefore("Logical_Switch", id).Get("ports")) {
			row := rowBefore(port.Table, port.ID)
			isAttached = isAttached || routerPorts[row.Get("options").Get("router-port")]
			isProviders = isProviders || row.Get("type").Text() == "localnet"
		}
		if isAttached && !isProviders {
			names = append(names, portsOf(nb, row)...)
		}
	}
	return names
}

// tally sums the harm of one burst to ports that are bound.
type tally struct {
	first, last time.Time
	// ports has each one, with whether all the harm to it was single.
	ports   map[string]bool
	singles int
	// bound is how many bound ports the cloud had at the first.
	bound int
}

func (t *tally) add(at time.Time, h harm, bound int) {
	if len(h.ports) == 0 {
		return
	} else if t.ports == nil || at.Sub(t.last) > harmMemory {
		*t = tally{first: at, ports: map[string]bool{}, bound: bound}
	}
	for _, port := range h.ports {
		if wasSingle, known := t.ports[port]; !known || wasSingle && !h.isSingle {
			if t.ports[port] = h.isSingle; h.isSingle {
				t.singles++
			} else if known {
				t.singles--
			}
		}
	}
	t.last = at
}

// trips reports whether the harm calls for a hold, in a cloud with some bound ports. A port that is deleted by itself stays bound
// if its hypervisor is slow or dead, so those count only once they are most of the cloud, and new ones have not taken their place.
func (t *tally) trips(threshold, bound int, b *bindings) bool {
	return len(t.ports)-t.singles >= threshold || len(t.ports) >= threshold && 2*len(t.ports) > bound && 2*b.countWithout(t.ports) < t.bound
}
