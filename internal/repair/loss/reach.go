package loss

import (
	"iter"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

// reach finds the instances' ports that depended on some rows before a transaction. It follows references from any table,
// and knows only those ties that are by name.
type reach struct {
	*judge
	ports  []Port
	isSeen map[ovsdb.UUID]bool
	// holders has, for the rows of some tables, those that refer to them.
	holders map[string]map[ovsdb.UUID][]ovsdb.Reference
	// named has the ports by their names, and attached those that lead to a router by its port's name.
	named, attached map[string]ovsdb.UUID
	// interfaces has the routers' ports by their names, and rules the ACLs by the address sets that they name.
	interfaces map[string]ovsdb.UUID
	rules      map[string][]ovsdb.UUID
}

func newReach(j *judge) *reach {
	return &reach{judge: j, isSeen: map[ovsdb.UUID]bool{}, holders: map[string]map[ovsdb.UUID][]ovsdb.Reference{}}
}

func (r *reach) from(table string, id ovsdb.UUID) {
	if r.isSeen[id] {
		return
	}
	r.isSeen[id] = true
	switch row := r.was(table, id); {
	case table == portTable:
		r.fromPort(id, row)
	case table == switchTable || table == groupTable:
		for _, to := range portsOf(row) {
			if port := r.was(to.Table, to.ID); port != nil && isInstances(port) {
				r.from(to.Table, to.ID)
			}
		}
	case table == routerTable:
		for _, to := range portsOf(row) {
			r.behind(r.was(to.Table, to.ID))
		}
	case table == interfaceTable && !isGateway(row):
		r.behind(row)
	case table == "NAT" && row.Get("logical_port") != "":
		r.indexPorts()
		if port, exists := r.named[row.Get("logical_port").Text()]; exists {
			r.from(portTable, port)
		}
	case table == "Address_Set":
		r.fromRulesWith("$" + row.Get("name").Text())
		r.fromHolders(table, id)
	default:
		r.fromHolders(table, id)
	}
}

func (r *reach) fromHolders(table string, id ovsdb.UUID) {
	for _, holder := range r.holdersOf(table)[id] {
		r.from(holder.Table, holder.ID)
	}
}

// fromPort takes a port that is no instance's for something that its whole switch needs.
func (r *reach) fromPort(id ovsdb.UUID, port ovsdb.Row) {
	if isInstances(port) {
		r.ports = append(r.ports, Port{port.Get("name").Text(), id, ovn.IsNeutrons(port)})
		return
	}
	for _, holder := range r.switchesOf(id) {
		r.from(holder.Table, holder.ID)
		if port.Get("type").Text() == "localnet" {
			r.fromRoutersOn(r.was(holder.Table, holder.ID))
		}
	}
}

func (r *reach) switchesOf(port ovsdb.UUID) []ovsdb.Reference {
	holders := slices.Clone(r.holdersOf(portTable)[port])
	return slices.DeleteFunc(holders, func(holder ovsdb.Reference) bool { return holder.Table != switchTable })
}

func (r *reach) fromRoutersOn(provider ovsdb.Row) {
	if r.interfaces == nil {
		r.interfaces = map[string]ovsdb.UUID{}
		for id, port := range r.rowsBefore(interfaceTable) {
			r.interfaces[port.Get("name").Text()] = id
		}
	}
	for _, to := range portsOf(provider) {
		if id, exists := r.interfaces[r.was(to.Table, to.ID).Get("options").Get("router-port")]; exists {
			r.fromHolders(interfaceTable, id)
		}
	}
}

// behind is for the switch of a router's port. Instances on a provider network do not need the router.
func (r *reach) behind(routerPort ovsdb.Row) {
	r.indexPorts()
	peer, exists := r.attached[routerPort.Get("name").Text()]
	if !exists || isGateway(routerPort) {
		return
	}
	for _, holder := range r.switchesOf(peer) {
		isProviders := func(to ovsdb.Reference) bool { return r.was(to.Table, to.ID).Get("type").Text() == "localnet" }
		if !slices.ContainsFunc(portsOf(r.was(holder.Table, holder.ID)), isProviders) {
			r.from(holder.Table, holder.ID)
		}
	}
}

var addressSet = pattern.Lazy(`\$[\w.]+`)

func (r *reach) fromRulesWith(set string) {
	if r.rules == nil {
		r.rules = map[string][]ovsdb.UUID{}
		for id, acl := range r.rowsBefore("ACL") {
			for _, named := range addressSet().FindAllString(acl.Get("match").Text(), -1) {
				r.rules[named] = append(r.rules[named], id)
			}
		}
	}
	for _, id := range r.rules[set] {
		r.from("ACL", id)
	}
}

func (r *reach) indexPorts() {
	if r.named != nil {
		return
	}
	r.named, r.attached = map[string]ovsdb.UUID{}, map[string]ovsdb.UUID{}
	for id, port := range r.rowsBefore(portTable) {
		r.named[port.Get("name").Text()] = id
		if peer := port.Get("options").Get("router-port"); peer != "" {
			r.attached[peer] = id
		}
	}
}

func (r *reach) holdersOf(table string) map[ovsdb.UUID][]ovsdb.Reference {
	if r.holders[table] != nil {
		return r.holders[table]
	}
	holders := map[ovsdb.UUID][]ovsdb.Reference{}
	for name, schema := range r.nb.Schema.Tables {
		for _, column := range schema.Columns {
			if column.Type.Key.RefTable != table || name == groupTable && table == portTable {
				continue
			}
			for id, row := range r.rowsBefore(name) {
				for to := range column.References(row.Get(column.Name)) {
					holders[to.ID] = append(holders[to.ID], ovsdb.Reference{Table: name, ID: id})
				}
			}
		}
	}
	r.holders[table] = holders
	return holders
}

func (r *reach) rowsBefore(table string) iter.Seq2[ovsdb.UUID, ovsdb.Row] {
	return func(yield func(ovsdb.UUID, ovsdb.Row) bool) {
		for id, row := range r.nb.Rows(table) {
			if _, isChanged := r.changes[id]; !isChanged && !yield(id, row) {
				return
			}
		}
		for id, d := range r.changes {
			if d.Table == table && d.InA && !yield(id, d.A) {
				return
			}
		}
	}
}
