package repairtest

import (
	"fmt"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Fault is some transactions that no call of Neutron's API makes.
type Fault struct {
	Name  string
	Steps func(*Cloud) [][]ovsdb.Operation
}

var all, none = ovsdb.Where{}, []any{"set", []any{}}

func inOne(steps func(*Cloud) []ovsdb.Operation) func(*Cloud) [][]ovsdb.Operation {
	return func(c *Cloud) [][]ovsdb.Operation { return [][]ovsdb.Operation{steps(c)} }
}

func always(operations ...ovsdb.Operation) func(*Cloud) [][]ovsdb.Operation {
	return inOne(func(*Cloud) []ovsdb.Operation { return operations })
}

var instances = ovsdb.Where{{"type", "==", ""}}

// Faults has one of each kind.
var Faults = []Fault{
	{"the sync tool's wipe", func(*Cloud) [][]ovsdb.Operation {
		return [][]ovsdb.Operation{
			{ovsdb.Delete(groupTable, all)},
			{ovsdb.Delete("DHCP_Options", all)},
			{ovsdb.Delete(switchTable, all)},
			{ovsdb.Delete(routerTable, all)},
		}
	}},
	{"two switches, one at a time", func(c *Cloud) [][]ovsdb.Operation {
		return [][]ovsdb.Operation{{ovsdb.Delete(switchTable, is(c.switches[0]))}, {ovsdb.Delete(switchTable, is(c.switches[2]))}}
	}},
	{"the ports of two switches", inOne(func(c *Cloud) []ovsdb.Operation {
		return []ovsdb.Operation{
			ovsdb.Update(switchTable, is(c.switches[0]), ovsdb.Columns{"ports": none}),
			ovsdb.Update(switchTable, is(c.switches[1]), ovsdb.Columns{"ports": none}),
		}
	})},
	{"the drop group's ACLs", inOne(func(c *Cloud) []ovsdb.Operation {
		return []ovsdb.Operation{ovsdb.Update(groupTable, is(c.dropGroup), ovsdb.Columns{"acls": none})}
	})},
	{"addresses", always(ovsdb.Update(portTable, instances, ovsdb.Columns{"addresses": none}))},
	{"DHCP options", always(ovsdb.Delete("DHCP_Options", all))},
	{"groups", always(ovsdb.Delete(groupTable, all))},
	{"the groups' ports", always(ovsdb.Update(groupTable, all, ovsdb.Columns{"ports": none}))},
	{"ACLs", always(ovsdb.Update(groupTable, all, ovsdb.Columns{"acls": none}))},
	{"routers", always(ovsdb.Delete(routerTable, all))},
	{"routes", always(ovsdb.Update(routerTable, all, ovsdb.Columns{"static_routes": none}))},
	{"NAT and routes", always(ovsdb.Update(routerTable, all, ovsdb.Columns{"nat": none, "static_routes": none}))},
	{"gateways", inOne(func(c *Cloud) (operations []ovsdb.Operation) {
		for _, id := range c.gateways {
			operations = append(operations, ovsdb.RemoveRef(routerTable, all, "ports", ref(id)))
		}
		return operations
	})},
	{"the provider port", inOne(func(c *Cloud) []ovsdb.Operation {
		return []ovsdb.Operation{ovsdb.RemoveRef(switchTable, all, "ports", ref(c.provider))}
	})},
	{"the switches' load balancers", always(ovsdb.Update(switchTable, all, ovsdb.Columns{"load_balancer": none}))},
	{"rules that now drop", always(ovsdb.Update("ACL", ovsdb.Where{{"priority", "==", 1002}}, ovsdb.Columns{"action": "drop"}))},
	{"load balancers", always(ovsdb.Delete("Load_Balancer", all))},
	{"one gateway's chassis", inOne(func(c *Cloud) []ovsdb.Operation {
		return []ovsdb.Operation{ovsdb.Update("Logical_Router_Port", is(c.gateways[0]), ovsdb.Columns{"gateway_chassis": none})}
	})},
}

// Differences lists how two states differ in the users' rows. It passes over references to rows that are gone, which
// OVS 3.1.0 keeps in a row that changes in the same transaction.
func Differences(a, b *ovsdb.Database) (texts []string) {
	sound := func(db *ovsdb.Database, table, column string, row ovsdb.Row) ovsdb.Datum {
		value := row.Get(column)
		for to := range db.Schema.Tables[table].Columns[column].References(value) {
			if _, exists := db.Row(to.Table, to.ID); !exists {
				value = value.Without(to.Element)
			}
		}
		return value
	}
	for _, d := range ovsdb.Diff(a, b) {
		differs := slices.ContainsFunc(d.Columns, func(column string) bool {
			return sound(a, d.Table, column, d.A) != sound(b, d.Table, column, d.B)
		})
		if ovn.IsTenantTable(d.Table) && (differs || d.InA != d.InB) {
			texts = append(texts, fmt.Sprint(d.Table, " ", dbfile.Describe(d, dbfile.NamesIn(nil, a, b)).Changes, " ", d.ID, d.InA, d.InB))
		}
	}
	return texts
}
