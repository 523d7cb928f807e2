package loss

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// deletion judges a deleted row. One that another held is judged with that one.
func (j *judge) deletion(d ovsdb.Difference) {
	j.addRow(d.Table, d.ID)
	j.probe(history.Probe{Table: d.Table, Row: d.ID.String(), Name: probeName(d.A)})
	isAny := func(test func(ovsdb.Row) bool) bool {
		return slices.ContainsFunc(portsOf(d.A), func(to ovsdb.Reference) bool { return test(j.was(to.Table, to.ID)) })
	}
	switch d.Table {
	case switchTable:
		j.name(d.A)
		j.take("switch", d.ID, d.Table, d.ID, isAny(isInstances))
	case routerTable:
		j.name(d.A)
		j.take("router", d.ID, d.Table, d.ID, isAny(func(port ovsdb.Row) bool { return !isGateway(port) }))
	case groupTable:
		j.name(d.A)
		j.take("group", d.ID, d.Table, d.ID, isDropGroup(d.A) || isAny(func(port ovsdb.Row) bool { return port != nil }))
	case "Load_Balancer":
		j.take("load balancer", balancerOf(d), d.Table, d.ID, false)
	default:
		if j.nb.Schema.Tables[d.Table] != nil && j.nb.Schema.Tables[d.Table].IsRoot && !slices.Contains(changedInBulk, d.Table) {
			j.take(d.Table, d.ID, d.Table, d.ID, false)
		}
	}
}

func isDropGroup(row ovsdb.Row) bool { return row.Get("name").Text() == ovn.DropGroup }

// balancerOf is the same for the rows of all of one's protocols.
func balancerOf(d ovsdb.Difference) string {
	return cmp.Or(ovn.Key(d.A, ovn.FloatingIPKey), d.A.Get("name").Text(), d.ID.String())
}

// update judges a row that stays, or that the transaction makes anew.
func (j *judge) update(d ovsdb.Difference) {
	losesValue := false
	for _, name := range d.Columns {
		column := cmp.Or(d.A.Column(name), d.B.Column(name))
		switch {
		case column.HasReferences():
			j.references(d, column)
		case j.isRevised(d.ID) || ovn.IsNorthdsColumn(d.Table, name, d.A) || !loses(d, name):
		default:
			losesValue = true
			j.probe(history.Probe{Table: d.Table, Row: d.ID.String(), Column: name, Sum: sumOf(d.B.Get(name))})
			j.value(d, name)
		}
	}
	if losesValue {
		j.changed[d.Table]++
		j.addRow(d.Table, d.ID)
	}
}

// isRevised reports whether Neutron has written a row in this transaction.
func (j *judge) isRevised(id ovsdb.UUID) bool {
	d := j.changes[id]
	if twin, isRenewed := j.renewed[id]; isRenewed {
		d.B = twin.B
	}
	return ovn.Revision(d.B) > ovn.Revision(d.A)
}

// loses reports whether a column is left without something that it gave. Another value in its place is mostly no loss.
func loses(d ovsdb.Difference, column string) bool {
	before, after := d.A.Get(column), d.B.Get(column)
	switch {
	case column == "enabled":
		return after.Text() == "false"
	case d.Table == portTable && d.A.Get("type") == "" && d.B.Get("type").Text() == "router":
		return false // Neutron makes a router's interface of a port that it has just created
	case d.Table == portTable && (column == "addresses" || column == "port_security"):
		return hasLostWords(before, after)
	case d.Table == portTable && column == "options":
		isLost := func(key string) bool { return before.Get(key) != "" && after.Get(key) == "" }
		return isLost("network_name") || isLost("router-port")
	case d.Table == portTable:
		return false
	case d.Table == "ACL":
		startsDropping := column == "action" && drops(d.B) && !isDenial(d.A)
		altersDrop := drops(d.A) && slices.Contains([]string{"action", "direction", "match"}, column)
		return startsDropping || altersDrop
	case d.Table == "DHCP_Options":
		return column == "options" && after == ""
	case slices.Contains(changedInBulk, d.Table):
		return false
	}
	return after == "" && slices.Contains(neededColumns, column)
}

// neededColumns are those without which a row of any table does nothing.
var neededColumns = []string{"addresses", "networks", "mac", "vips", "external_ip", "logical_ip", "ip_prefix", "nexthop", "match"}

func hasLostWords(before, after ovsdb.Datum) bool {
	wordsOf := func(value ovsdb.Datum) (words []string) {
		for element := range value.Elements() {
			words = append(words, strings.Fields(element.Text())...)
		}
		return words
	}
	left := wordsOf(after)
	return slices.ContainsFunc(wordsOf(before), func(word string) bool { return word != "unknown" && !slices.Contains(left, word) })
}

// drops leaves out the ACLs that Neutron adds to log what would be dropped anyway.
func drops(acl ovsdb.Row) bool { return !isForLogging(acl) && isDenial(acl) }

func isDenial(acl ovsdb.Row) bool {
	action := acl.Get("action").Text()
	return action == "drop" || action == "reject"
}

func isForLogging(acl ovsdb.Row) bool {
	return isDenial(acl) && acl.Get("log").Text() == "true" && !strings.Contains(acl.Get("match").Text(), ovn.DropGroup)
}

// value is for a column that has lost one.
func (j *judge) value(d ovsdb.Difference, column string) {
	switch d.Table {
	case portTable:
		j.take("port", d.ID, d.Table, d.ID, isInstances(d.A) && ovn.Revision(d.A) > 0 && column != "enabled")
	case "ACL":
		j.take("rule", d.ID, d.Table, d.ID, strings.Contains(d.A.Get("match").Text(), ovn.DropGroup))
	case routerTable, interfaceTable:
		j.take("router", cmp.Or(ovn.Key(d.A, "neutron:router_name"), d.ID.String()), d.Table, d.ID, false)
	case "DHCP_Options":
		j.take("subnet", subnetOf(d.ID, d.A), d.Table, d.ID, false)
	case "Load_Balancer":
		j.take("load balancer", balancerOf(d), d.Table, d.ID, false)
	default:
		j.take(d.Table, d.ID, d.Table, d.ID, false)
	}
}

func subnetOf(id ovsdb.UUID, options ovsdb.Row) string {
	return cmp.Or(ovn.Key(options, ovn.SubnetKey), id.String())
}

// references judges a column that has lost some.
func (j *judge) references(d ovsdb.Difference, column *ovsdb.Column) {
	before, after := d.A.Get(column.Name), d.B.Get(column.Name)
	lost := slices.Collect(column.References(before.Without(after)))
	lost = slices.DeleteFunc(lost, func(to ovsdb.Reference) bool {
		twin, isRenewed := j.renewed[to.ID]
		return isRenewed && strings.Contains(string(after), twin.ID.String())
	})
	if len(lost) == 0 {
		return
	}
	gained := slices.Collect(column.References(after.Without(before)))
	switch table := lost[0].Table; {
	case table == portTable && d.Table == groupTable:
		j.leaveGroup(d, lost)
	case table == portTable:
		j.deletePorts(d, lost)
	case table == "ACL":
		j.loseRules(d, lost, gained)
	case len(gained) >= len(lost):
	case table == "DHCP_Options":
		j.loseDHCP(d, column, lost[0])
	case table == "Load_Balancer" || table == "Load_Balancer_Group":
		j.loseBalancers(d, column, lost)
	case d.Table == routerTable:
		j.loseOfRouter(d, lost)
	case d.Table == interfaceTable && gatewaysOf(d.A) != "" && gatewaysOf(d.B) == "":
		j.loseGateway(d, column, lost)
	}
}

// noChassis stands in for a gateway's chassis where an older Neutron has found none. A later one deletes it.
const noChassis = "neutron-ovn-invalid-chassis"

// loseGateway is for a router's port that is left with no chassis. Neutron's scheduler moves many at once, but never leaves one so.
func (j *judge) loseGateway(port ovsdb.Difference, column *ovsdb.Column, lost []ovsdb.Reference) {
	isReal := func(to ovsdb.Reference) bool { return j.was(to.Table, to.ID).Get("chassis_name").Text() != noChassis }
	if !slices.ContainsFunc(lost, isReal) {
		return
	}
	j.loseMember(port, column.Name, lost[0])
	j.addRow(port.Table, port.ID)
	j.take("gateway", port.ID, port.Table, port.ID, !j.isRevised(port.ID))
}

// loseMember notes a reference to a row that is still there.
func (j *judge) loseMember(d ovsdb.Difference, column string, to ovsdb.Reference) {
	if !j.isDeleted(to.ID) {
		j.probe(history.Probe{Table: d.Table, Row: d.ID.String(), Column: column, Member: to.ID.String()})
		j.changed[to.Table]++
		j.addRow(to.Table, to.ID)
	}
}

func (j *judge) leaveGroup(group ovsdb.Difference, ports []ovsdb.Reference) {
	for _, to := range ports {
		if port, exists := j.nb.Row(to.Table, to.ID); exists && !j.isRevised(to.ID) {
			j.name(group.A)
			j.loseMember(group, "ports", to)
			j.take("port", to.ID, to.Table, to.ID, ovn.Revision(port) > 0)
		}
	}
}

func (j *judge) deletePorts(holder ovsdb.Difference, ports []ovsdb.Reference) {
	for _, to := range ports {
		if !j.isDeleted(to.ID) {
			continue
		}
		isProviders := j.was(to.Table, to.ID).Get("type").Text() == "localnet"
		j.take("port", to.ID, to.Table, to.ID, isProviders && j.isLastWayOut(holder.B))
	}
}

// isLastWayOut reports whether a switch has ports that need a provider network, and no port to one.
func (j *judge) isLastWayOut(row ovsdb.Row) (isNeeded bool) {
	for _, to := range portsOf(row) {
		port, _ := j.nb.Row(to.Table, to.ID)
		if port.Get("type").Text() == "localnet" {
			return false
		}
		isNeeded = isNeeded || port.Get("type").Text() != "localport"
	}
	return isNeeded
}

// loseRules lets a new ACL make up for one that allowed or dropped alike.
func (j *judge) loseRules(holder ovsdb.Difference, lost, gained []ovsdb.Reference) {
	spareDenials, spareOthers := 0, 0
	for _, to := range gained {
		if acl, _ := j.nb.Row(to.Table, to.ID); isDenial(acl) {
			spareDenials++
		} else {
			spareOthers++
		}
	}
	for _, to := range lost {
		acl := j.was(to.Table, to.ID)
		switch {
		case isDenial(acl) && spareDenials > 0:
			spareDenials--
		case !isDenial(acl) && spareOthers > 0:
			spareOthers--
		case !isForLogging(acl):
			j.name(holder.A)
			j.take("rule", to.ID, holder.Table, holder.ID, isDropGroup(holder.A))
		}
	}
}

func (j *judge) loseDHCP(port ovsdb.Difference, column *ovsdb.Column, options ovsdb.Reference) {
	if !j.isRevised(port.ID) {
		j.loseMember(port, column.Name, options)
		j.take("subnet", subnetOf(options.ID, j.was(options.Table, options.ID)), port.Table, port.ID, false)
	}
}

// loseBalancers goes by those that serve no network any more. Octavia leaves each on the network of its own address.
func (j *judge) loseBalancers(holder ovsdb.Difference, column *ovsdb.Column, lost []ovsdb.Reference) {
	for _, to := range lost {
		if j.isDeleted(to.ID) || j.isInUse(to.ID) {
			continue
		}
		j.loseMember(holder, column.Name, to)
		j.take("load balancer", balancerOf(ovsdb.Difference{ID: to.ID, A: j.was(to.Table, to.ID)}), holder.Table, holder.ID, false)
	}
}

func (j *judge) isInUse(balancer ovsdb.UUID) bool {
	if j.balancers != nil {
		return j.balancers[balancer]
	}
	j.balancers = map[ovsdb.UUID]bool{}
	for _, table := range []string{switchTable, routerTable, "Load_Balancer_Group"} {
		for _, row := range j.nb.Rows(table) {
			for _, to := range row.Only([]string{"load_balancer", "load_balancer_group"}).References() {
				j.balancers[to.ID] = true
			}
		}
	}
	return j.balancers[balancer]
}

func (j *judge) loseOfRouter(router ovsdb.Difference, lost []ovsdb.Reference) {
	for _, to := range lost {
		switch row := j.was(to.Table, to.ID); {
		case to.Weak || !j.isDeleted(to.ID):
			continue
		case to.Table == "NAT" && row.Get("type").Text() == "dnat_and_snat":
			j.take("floating IP", to.ID, to.Table, to.ID, false)
		case to.Table == interfaceTable && !isGateway(row):
			j.take("interface", to.ID, to.Table, to.ID, false)
		default:
			j.take("router", router.ID, router.Table, router.ID, false)
		}
		j.name(router.A)
	}
}

const mostNames = 3

// name puts the drop group first, since its loss opens every firewall.
func (j *judge) name(row ovsdb.Row) {
	name := dbfile.NameOf(row)
	switch {
	case name == "" || slices.Contains(j.Names, name):
	case isDropGroup(row):
		j.Names = slices.Insert(j.Names, 0, name)[:min(len(j.Names)+1, mostNames)]
	case len(j.Names) < mostNames:
		j.Names = append(j.Names, name)
	}
}
