package merge

import (
	"maps"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// claim is something that only one row may have.
type claim struct {
	// scope is a table's index, a switch, or the whole cloud.
	scope, value string
	// what names it to people. The server itself refuses a second row for one that isHard.
	what   string
	isHard bool
}

type claimKey struct{ scope, value string }

// refuseTaken finds the rows whose name or address another has now.
func (m *merger) refuseTaken() {
	switchOf, holders := m.switchesOfPorts(), map[claimKey]ovsdb.UUID{}
	for _, table := range m.claimingTables() {
		for id := range m.live.Rows(table) {
			values, exists := m.get(table, id)
			for _, c := range m.claimsOf(table, values, switchOf[id]) {
				if exists && (c.isHard || m.isNewer(id) || m.HasNewAddress != nil && m.HasNewAddress(id)) {
					holders[claimKey{c.scope, c.value}] = id
				}
			}
		}
	}
	for _, r := range m.order {
		if !r.comesBack() {
			continue
		}
		claims := m.claimsOf(r.table, r.now, switchOf[r.id])
		for _, c := range claims {
			if other, isTaken := holders[claimKey{c.scope, c.value}]; isTaken && r.exists {
				m.refuse(r, "its %s is taken, by %.8s", c.what, other)
			}
		}
		for _, c := range claims {
			if r.exists && (c.isHard || m.IsNewer != nil && m.isNewer(r.id)) {
				holders[claimKey{c.scope, c.value}] = r.id
			}
		}
	}
}

// claimingTables lists those whose rows may be in the way of one that comes back.
func (m *merger) claimingTables() []string {
	tables := map[string]bool{}
	for _, r := range m.order {
		if r.comesBack() {
			tables[r.table] = true
		}
	}
	if tables["NAT"] {
		tables["Logical_Router_Port"] = true
	}
	return slices.Sorted(maps.Keys(tables))
}

// switchesOfPorts knows only the switches that the merge has touched.
func (m *merger) switchesOfPorts() map[ovsdb.UUID]string {
	switches := map[ovsdb.UUID]string{}
	for _, r := range m.order {
		if r.table != "Logical_Switch" || !r.exists {
			continue
		}
		name := r.id.String()
		for _, to := range r.now.References() {
			switches[to.ID] = name
		}
	}
	return switches
}

func (m *merger) claimsOf(table string, values ovsdb.Row, inSwitch string) (claims []claim) {
	schema := m.live.Schema.Tables[table]
	for _, index := range schema.Indexes {
		what := strings.Join(index, " and ")
		claims = append(claims, claim{table + " " + what, values.Key(index, schema), what, true})
	}
	scope := ""
	switch {
	case table == "Logical_Switch_Port":
		scope = inSwitch
	case table == "NAT" && values.Get("type").Text() != "snat", table == "Logical_Router_Port" && isGateway(values):
		scope = "external"
	}
	if scope != "" {
		for _, address := range ovn.Addresses(values) {
			claims = append(claims, claim{scope: scope, value: address, what: "address " + address})
		}
	}
	if id := ovn.Key(values, ovn.FloatingIPKey); table == "NAT" && id != "" {
		claims = append(claims, claim{scope: table, value: id, what: "floating IP"})
	}
	return claims
}

func isGateway(port ovsdb.Row) bool {
	return port.Get("gateway_chassis") != "" || port.Get("ha_chassis_group") != ""
}
