package neutron

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// InstanceOf returns a port's device_id if that is an instance, and otherwise "".
func InstanceOf(deviceOwner, deviceID string) string {
	if strings.HasPrefix(deviceOwner, "compute:") {
		return deviceID
	}
	return ""
}

// addInstances says whom each difference concerns. Of a surplus row, only NB can tell.
func (c *Comparison) addInstances(nb *ovsdb.Database) {
	if len(c.Differences) == 0 {
		return
	}
	users, holders := c.Inventory.users(), holdersIn(nb)
	for i := range c.Differences {
		d := &c.Differences[i]
		if d.State == Surplus {
			d.Holder = holders[d.Row]
			d.Project, d.Instances = usersInNB(nb, *d)
			continue
		}
		switch w, _ := c.Inventory.find(d.Subject); {
		case w.Instance != "":
			d.Instances = []string{w.Instance}
		case w.IsGateway:
			d.Instances = users[w.Router]
		case slices.Contains([]Kind{Segment, Subnet, Rule, RouterPort}, d.Subject.Kind):
			d.Instances = users[w.Parent]
		default:
			d.Instances = users[d.Subject.ID]
		}
	}
}

// users lists the instances of each network, security group and router.
func (inv *Inventory) users() map[ID][]string {
	users := map[ID][]string{}
	for s, w := range inv.wanted {
		if s.Kind == Port && w.Instance != "" {
			users[w.Parent] = append(users[w.Parent], w.Instance)
		}
	}
	for m := range inv.members {
		if instance := inv.wanted[Subject{Kind: Port, ID: m.port}].Instance; instance != "" {
			users[m.group] = append(users[m.group], instance)
		}
	}
	for s, w := range inv.wanted {
		if s.Kind == RouterPort && !w.IsGateway {
			users[w.Router] = append(users[w.Router], users[w.Parent]...)
		}
	}
	for id, instances := range users {
		slices.Sort(instances)
		users[id] = slices.Compact(instances)
	}
	return users
}

// holdersIn has the router of each NAT rule, and the group or the switch of each ACL.
func holdersIn(nb *ovsdb.Database) map[ovsdb.UUID]Holder {
	holders := map[ovsdb.UUID]Holder{}
	for table, column := range map[string]string{routerTable: "nat", groupTable: "acls", switchTable: "acls"} {
		for holder, row := range nb.Rows(table) {
			for _, id := range uuidsIn(row.Get(column)) {
				holders[id] = Holder{table, column, holder}
			}
		}
	}
	return holders
}

func uuidsIn(references ovsdb.Datum) (ids []ovsdb.UUID) {
	for element := range references.Elements() {
		id, _ := ovsdb.ParseUUID(element.Text()) // the schema allows nothing else
		ids = append(ids, id)
	}
	return ids
}

// usersInNB goes by ports, the only rows that name a project.
func usersInNB(nb *ovsdb.Database, d Difference) (project string, instances []string) {
	ports := []ovsdb.UUID{d.Row}
	if kind := d.Subject.Kind; kind == Network || kind == Group {
		row, _ := nb.Row(kind.Table(), d.Row)
		ports = uuidsIn(row.Get("ports"))
	}
	for _, id := range ports {
		port, _ := nb.Row(portTable, id)
		project = cmp.Or(project, ovn.Key(port, ovn.ProjectKey))
		if instance := InstanceOf(ovn.Key(port, "neutron:device_owner"), ovn.Key(port, ovn.InstanceKey)); instance != "" {
			instances = append(instances, instance)
		}
	}
	slices.Sort(instances)
	return project, slices.Compact(instances)
}
