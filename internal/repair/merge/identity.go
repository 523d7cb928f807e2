package merge

import (
	"maps"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// identityColumns tell apart the rows of those tables of NB whose schema has no index. A row that another holds need be
// unique only among that one's.
var identityColumns = map[string][]string{
	"Logical_Switch":              {"name"},
	"Logical_Router":              {"name"},
	"Load_Balancer":               {"name", "protocol"},
	"NAT":                         {"type", "external_ip", "logical_ip"},
	"Logical_Router_Static_Route": {"route_table", "policy", "ip_prefix", "nexthop"},
	"Logical_Router_Policy":       {"priority", "match"},
	"ACL":                         {"direction", "priority", "match", "action"},
	"QoS":                         {"direction", "priority", "match"},
	"HA_Chassis":                  {"chassis_name"},
	"Load_Balancer_Health_Check":  {"vip"},
}

// neutronsIDs are the keys that name what a row stands for, in the tables where its name does not.
var neutronsIDs = map[string][]string{
	"ACL":          {ovn.RuleKey},
	"DHCP_Options": {ovn.SubnetKey, ovn.OwnPortKey},
	"DNS":          {"ls_name"},
}

// identityOf returns what makes two rows the same thing, or "" if nothing does.
func (m *merger) identityOf(table string, values ovsdb.Row) string {
	schema := m.live.Schema.Tables[table]
	switch keys := neutronsIDs[table]; {
	case schema.MaxRows == 1:
		return table
	case len(schema.Indexes) > 0 && !m.isSB():
		return values.Key(schema.Indexes[0], schema)
	case m.isSB():
		return ""
	case len(keys) > 0 && ovn.Key(values, keys[0]) != "":
		return ovn.Key(values, keys[0]) + "/" + ovn.Key(values, keys[len(keys)-1])
	case schema.IsRoot && values.Get("name") == "":
		return ""
	}
	return values.Key(columnsOf(table, schema), schema)
}

// isSB says that no client makes rows anew.
func (m *merger) isSB() bool {
	db, _ := ovn.Named(m.live.Schema.Name)
	return db.Side() == ovn.SB
}

// columnsOf goes by the name for a table that is not listed, or else by all that its rows do.
func columnsOf(table string, schema *ovsdb.TableSchema) []string {
	if listed := identityColumns[table]; listed != nil {
		return slices.DeleteFunc(slices.Clone(listed), func(name string) bool { return schema.Columns[name] == nil })
	}
	if schema.IsRoot {
		return []string{"name"}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(schema.Columns)), func(name string) bool {
		return schema.Columns[name].HasReferences() || name == "external_ids" || name == "options"
	})
}

// findStandIns finds the rows that a client has made anew. Neutron does that to some within five minutes of a wipe,
// and leaves them all but empty.
func (m *merger) findStandIns() {
	roots := map[string]map[string]ovsdb.UUID{}
	for _, r := range slices.Clone(m.order) {
		if !r.comesBack() || !m.isRoot(r.table) {
			continue
		}
		if roots[r.table] == nil {
			roots[r.table] = m.newerRowsOf(r.table)
		}
		identity := m.identityOf(r.table, r.now)
		if twin, isFound := roots[r.table][identity]; isFound {
			m.replace(r, twin)
		} else if identity != "" && m.isNewer(r.id) {
			roots[r.table][identity] = r.id
		}
	}
	for _, r := range slices.Clone(m.order) {
		m.matchHeld(r)
	}
}

func (m *merger) newerRowsOf(table string) map[string]ovsdb.UUID {
	rows := map[string]ovsdb.UUID{}
	for id := range m.live.Rows(table) {
		if values, exists := m.get(table, id); exists && m.isNewer(id) {
			rows[m.identityOf(table, values)] = id
		}
	}
	delete(rows, "")
	return rows
}

// replace lets a newer row hold what another held. It keeps its own values.
func (m *merger) replace(old *row, by ovsdb.UUID) {
	old.exists, m.standIns[old.id] = false, by
	m.Replaced = append(m.Replaced, old.remark("a client has made it anew, as %.8s", by))
	twin := m.touch(old.table, by)
	for column, value := range old.now.All() {
		if !column.HasReferences() {
			continue
		}
		gained := value.Where(func(member ovsdb.Datum) bool {
			return slices.ContainsFunc(slices.Collect(column.References(member)), func(to ovsdb.Reference) bool { return m.isGained(to) })
		})
		if both := ovsdb.Union(twin.now.Get(column.Name), gained); both.Len() <= column.Type.Max {
			twin.now = twin.now.With(column, both)
		}
	}
	m.matchHeld(twin)
}

// isGained leaves out the ports that a client could have put into the newer row itself, and has not.
func (m *merger) isGained(to ovsdb.Reference) bool {
	_, isLive := m.live.Row(to.Table, to.ID)
	return !isLive || !m.isNewer(to.ID) || m.isRoot(to.Table)
}

// matchHeld finds, among the rows that one holds, those that come back beside a newer one for the same thing.
func (m *merger) matchHeld(holder *row) {
	if !holder.exists {
		return
	}
	for column, value := range holder.now.All() {
		var back []*row
		var newer []ovsdb.Reference
		for to := range column.References(value) {
			if to.Weak || m.isRoot(to.Table) {
				break
			}
			if m.rows[to.ID].comesBack() {
				back = append(back, m.rows[to.ID])
			}
			if _, exists := m.get(to.Table, to.ID); exists && m.isNewer(to.ID) {
				newer = append(newer, to)
			}
		}
		if len(back) > 0 && len(newer) > 0 {
			m.match(back, newer)
		}
	}
}

// match prefers a live row to one that comes back too.
func (m *merger) match(back []*row, newer []ovsdb.Reference) {
	twins := map[string]ovsdb.UUID{}
	for _, to := range newer {
		values, _ := m.get(to.Table, to.ID)
		if identity := m.identityOf(to.Table, values); identity != "" && !m.rows[to.ID].comesBack() {
			twins[identity] = to.ID
		}
	}
	for _, r := range back {
		identity := m.identityOf(r.table, r.now)
		if twin, isFound := twins[identity]; isFound && r.exists {
			m.replace(r, twin)
		} else if identity != "" && m.IsNewer != nil && m.isNewer(r.id) {
			twins[identity] = r.id
		}
	}
}
