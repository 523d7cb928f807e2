package sqldb

import (
	"fmt"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
)

// qosRules has the rules that OVN's driver writes into NB's QoS table.
const qosRules = `(SELECT qos_policy_id, direction, TRUE AS is_limit FROM qos_bandwidth_limit_rules
	UNION ALL SELECT qos_policy_id, 'egress', FALSE FROM qos_dscp_marking_rules)`

// qosOwner is a table t of things that can have a policy. One that has none has its network's.
type qosOwner struct {
	table, joins string
	// bindings has their own policies, by a key.
	bindings, key string
	// network is a column, and isInEffect a condition on t and on a rule r.
	network, isInEffect string
}

var qosOwners = []qosOwner{
	{
		table: "ports", bindings: "qos_port_policy_bindings", key: "port_id", network: "t.network_id",
		// On a physical network, later releases put an egress limit into the port's own options.
		isInEffect: `t.device_owner NOT LIKE 'network:%' AND NOT (r.is_limit AND r.direction = 'egress' AND
			EXISTS (SELECT 1 FROM networksegments s WHERE s.network_id = t.network_id AND s.physical_network <> ''))`,
	},
	{
		table: "floatingips", joins: "JOIN routers o ON o.id = t.router_id JOIN ports g ON g.id = o.gw_port_id",
		bindings: "qos_fip_policy_bindings", key: "fip_id", network: "g.network_id", isInEffect: "t.fixed_port_id IS NOT NULL",
	},
	{
		table: "routers", joins: "JOIN ports g ON g.id = t.gw_port_id",
		bindings: "qos_router_gw_policy_bindings", key: "router_id", network: "g.network_id", isInEffect: "TRUE",
	},
}

// qos asks for the owners whose tables the schema has.
func (s *snapshot) qos() (queries []query) {
	isLacking := func(table string) bool { return s.columns[table] == nil }
	for _, o := range qosOwners {
		tables := []string{"qos_bandwidth_limit_rules", "qos_dscp_marking_rules", "qos_network_policy_bindings", o.bindings}
		if !s.withQoS || slices.ContainsFunc(tables, isLacking) {
			continue
		}
		text := fmt.Sprintf(`SELECT t.id, r.direction FROM %s t %s
			LEFT JOIN %s own ON own.%s = t.id
			LEFT JOIN qos_network_policy_bindings n ON n.network_id = %s
			JOIN %s r ON r.qos_policy_id = COALESCE(own.policy_id, n.policy_id)
			WHERE %s`, o.table, o.joins, o.bindings, o.key, o.network, qosRules, o.isInEffect)
		queries = append(queries, query{text, []string{"t.id"}, addQoS})
	}
	return queries
}

func addQoS(inv *neutron.Inventory, r row) {
	inv.AddQoS(neutron.QoS{Owner: r.id(0), IsIngress: r[1] == "ingress"})
}
