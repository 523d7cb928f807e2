// Package loss finds, among NB's transactions, those that take something from instances and that nobody can have meant.
// Their records in NB's global row have their states.
package loss

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

const (
	portTable   = "Logical_Switch_Port"
	switchTable = "Logical_Switch"
	routerTable = "Logical_Router"
	groupTable  = "Port_Group"
	// interfaceTable is that of routers' ports.
	interfaceTable = "Logical_Router_Port"
)

// resource is one thing that a call of Neutron's API can be about. One call takes from one resource of a kind.
type resource struct{ kind, id string }

// The kinds that Neutron is known to change one at a time. Any other is a table's name, and counts from mostOfAnother on.
var apiKinds = []string{"port", "switch", "router", "interface", "group", "rule", "subnet", "floating IP", "load balancer"}

const mostOfAnother = 10

// changedInBulk lists the tables of which one call changes any number of rows.
var changedInBulk = []string{"QoS", "DNS", "DHCP_Options", "HA_Chassis_Group"}

// take is one thing that a transaction has taken away, with nothing equivalent in its place.
type take struct {
	resource
	// table and id are the row from which the ports that lose it are found.
	table string
	id    ovsdb.UUID
	// isBeyondAPI says that Neutron's API refuses to do even this one thing.
	isBeyondAPI bool
}

// Port is an instance's.
type Port struct {
	Name       string
	ID         ovsdb.UUID
	IsNeutrons bool
}

// Verdict is what one transaction takes.
type Verdict struct {
	// IsBeyondAPI says that no call of Neutron's API does such a thing. IsSurelyBeyond says that of the tables which the API is known for.
	IsBeyondAPI, IsSurelyBeyond bool
	// Ports has those that lose something by a transaction beyond the API, and otherwise the one that it deletes.
	Ports []Port
	// Deleted has the tables that are left with fewer rows, and Changed those in which rows lose values.
	Deleted []history.Change
	Changed []history.Changed
	// Rows has those that it deletes or takes from, and RowNames the name of each, or "".
	Rows     []ovsdb.UUID
	RowNames []string
	// Names has those of a few that hold the rest.
	Names  []string
	probes []history.Probe
}

// judge looks at one transaction.
type judge struct {
	nb      *ovsdb.Database
	changes map[ovsdb.UUID]ovsdb.Difference
	// renewed has, for a deleted row, the one that the same transaction gives its name.
	renewed map[ovsdb.UUID]ovsdb.Difference
	takes   []take
	changed map[string]int
	// balancers has those that are in use, once that has been asked.
	balancers map[ovsdb.UUID]bool
	Verdict
}

// Judge judges a transaction by its changes, and by NB as it has left it. NB has every column.
func Judge(nb *ovsdb.Database, changes []ovsdb.Difference) Verdict {
	if !slices.ContainsFunc(changes, func(d ovsdb.Difference) bool { return d.InA && (!d.InB || ovn.IsUsersTable(d.Table)) }) {
		return Verdict{}
	}
	j := &judge{nb: nb, changes: make(map[ovsdb.UUID]ovsdb.Difference, len(changes)), changed: map[string]int{}}
	for _, d := range changes {
		j.changes[d.ID] = d
	}
	j.findRenewed(changes)
	for _, d := range changes {
		twin, isRenewed := j.renewed[d.ID]
		switch {
		case !d.InA:
		case ovn.IsGlobal(d.Table) && !d.InB:
			j.addRow(d.Table, d.ID)
			j.takes = append(j.takes, take{resource{"global row", ""}, d.Table, d.ID, true})
		case !ovn.IsUsersTable(d.Table):
		case isRenewed:
			j.update(ovsdb.DifferenceOf(d.Table, d.ID, d.A, true, twin.B, true))
		case d.InB:
			j.update(d)
		default:
			j.deletion(d)
		}
	}
	j.count(changes)
	j.weigh()
	return j.Verdict
}

func (j *judge) findRenewed(changes []ovsdb.Difference) {
	type name struct {
		table          string
		name, protocol ovsdb.Datum
	}
	inserted := map[name]ovsdb.Difference{}
	for _, d := range changes {
		if !d.InA && d.B.Get("name") != "" && d.Table != "ACL" {
			inserted[name{d.Table, d.B.Get("name"), d.B.Get("protocol")}] = d
		}
	}
	j.renewed = map[ovsdb.UUID]ovsdb.Difference{}
	for _, d := range changes {
		if twin, isFound := inserted[name{d.Table, d.A.Get("name"), d.A.Get("protocol")}]; isFound && !d.InB {
			j.renewed[d.ID] = twin
		}
	}
}

// was returns a row as it was before the transaction.
func (j *judge) was(table string, id ovsdb.UUID) ovsdb.Row {
	if d, isChanged := j.changes[id]; isChanged {
		return d.A
	}
	row, _ := j.nb.Row(table, id)
	return row
}

func (j *judge) isDeleted(id ovsdb.UUID) bool {
	d, isChanged := j.changes[id]
	_, isRenewed := j.renewed[id]
	return isChanged && !d.InB && !isRenewed
}

func (j *judge) addRow(table string, id ovsdb.UUID) {
	j.Rows, j.RowNames = append(j.Rows, id), append(j.RowNames, j.was(table, id).Get("name").Text())
}

func (j *judge) take(kind string, id any, table string, row ovsdb.UUID, isBeyondAPI bool) {
	j.takes = append(j.takes, take{resource{kind, fmt.Sprint(id)}, table, row, isBeyondAPI})
}

// count goes by what is left of each table, so rows that others replace do not count. Nor do gateways that move into groups.
func (j *judge) count(changes []ovsdb.Difference) {
	fewer := map[string]int{}
	for _, d := range changes {
		switch {
		case !ovn.IsUsersTable(d.Table):
		case !d.InB:
			fewer[d.Table]++
		case !d.InA:
			fewer[d.Table]--
		}
	}
	for _, table := range slices.Sorted(maps.Keys(fewer)) {
		if fewer[table] > 0 && !history.HasMoved(table, fewer) {
			j.Deleted = append(j.Deleted, history.Change{Table: table, Before: j.nb.Count(table) + fewer[table], After: j.nb.Count(table)})
		}
	}
	for _, table := range slices.Sorted(maps.Keys(j.changed)) {
		j.Changed = append(j.Changed, history.Changed{Table: table, Rows: j.changed[table]})
	}
}

func (j *judge) weigh() {
	counts, isCounted := map[string]int{}, map[resource]bool{}
	for _, t := range j.takes {
		if !isCounted[t.resource] {
			isCounted[t.resource] = true
			counts[t.kind]++
		}
		isKnown := slices.Contains(apiKinds, t.kind)
		j.IsSurelyBeyond = j.IsSurelyBeyond || t.isBeyondAPI || isKnown && counts[t.kind] > 1
		j.IsBeyondAPI = j.IsBeyondAPI || j.IsSurelyBeyond || counts[t.kind] >= mostOfAnother
	}
	r := newReach(j)
	for _, t := range j.takes {
		isDeletedPort := t.table == portTable && j.isDeleted(t.id) && isInstances(j.was(t.table, t.id))
		if j.IsBeyondAPI || isDeletedPort {
			r.from(t.table, t.id)
		}
	}
	j.Ports = r.ports
}

// isInstances leaves out the ports that lead to a router, a provider network or the metadata service.
func isInstances(port ovsdb.Row) bool {
	return slices.Contains([]string{"", "external", "virtual"}, port.Get("type").Text())
}

func isGateway(port ovsdb.Row) bool {
	return gatewaysOf(port) != "" || ovn.Key(port, "neutron:is_ext_gw") == "True"
}

func gatewaysOf(port ovsdb.Row) ovsdb.Datum {
	return port.Get("gateway_chassis") + port.Get("ha_chassis_group")
}

// portsOf returns those of a switch, a router or a group.
func portsOf(row ovsdb.Row) []ovsdb.Reference {
	column := row.Column("ports")
	if column == nil {
		return nil
	}
	return slices.Collect(column.References(row.Get("ports")))
}
