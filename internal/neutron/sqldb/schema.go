package sqldb

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// neededColumns are in every Neutron with OVN's driver, from Queens on.
var neededColumns = map[string]string{
	"standardattributes":        "id revision_number created_at updated_at",
	"ovn_revision_numbers":      "standard_attr_id resource_uuid resource_type revision_number",
	"networks":                  "id project_id standard_attr_id",
	"networksegments":           "id network_id physical_network is_dynamic",
	"subnets":                   "id project_id standard_attr_id network_id enable_dhcp ip_version ipv6_address_mode cidr gateway_ip",
	"ports":                     "id project_id standard_attr_id network_id device_owner device_id",
	"ipallocations":             "port_id subnet_id",
	"extradhcpopts":             "port_id opt_name opt_value ip_version",
	"securitygroups":            "id project_id standard_attr_id",
	"securitygroupportbindings": "port_id security_group_id",
	"securitygrouprules": "id project_id standard_attr_id security_group_id direction protocol port_range_min port_range_max " +
		"remote_ip_prefix",
	"routers":      "id project_id standard_attr_id flavor_id gw_port_id enable_snat",
	"routerports":  "router_id port_id port_type",
	"routerroutes": "router_id destination nexthop",
	"floatingips":  "id project_id standard_attr_id fixed_port_id router_id",
}

// laterColumns are needed of the tables that later releases have added.
var laterColumns = map[string]string{
	"portforwardings": "floatingip_id protocol internal_neutron_port_id",
	"address_groups":  "id project_id",

	"qos_bandwidth_limit_rules":     "qos_policy_id direction",
	"qos_dscp_marking_rules":        "qos_policy_id",
	"qos_network_policy_bindings":   "policy_id network_id",
	"qos_port_policy_bindings":      "policy_id port_id",
	"qos_fip_policy_bindings":       "policy_id fip_id",
	"qos_router_gw_policy_bindings": "policy_id router_id",
}

// readSchema refuses one that lacks a column, since a guess could take every row for deleted.
func (s *snapshot) readSchema(ctx context.Context) error {
	tables := slices.AppendSeq(slices.Sorted(maps.Keys(neededColumns)), maps.Keys(laterColumns))
	query := "SELECT table_name, column_name FROM information_schema.columns " +
		"WHERE table_schema = DATABASE() AND table_name IN ('" + strings.Join(tables, "', '") + "')"
	s.columns = map[string][]string{}
	err := s.each(ctx, query, nil, func(r row) { s.columns[r[0]] = append(s.columns[r[0]], r[1]) })
	if err != nil {
		return err
	}
	var lacking []string
	for _, table := range tables {
		if s.columns[table] == nil {
			if neededColumns[table] != "" {
				lacking = append(lacking, "table "+table)
			}
			continue
		}
		for column := range strings.FieldsSeq(neededColumns[table] + laterColumns[table]) {
			if !slices.Contains(s.columns[table], column) {
				lacking = append(lacking, "column "+table+"."+column)
			}
		}
	}
	const shown = 3
	if len(lacking) > shown {
		lacking = append(lacking[:shown], fmt.Sprintf("and %d more", len(lacking)-shown))
	}
	if len(lacking) > 0 {
		return fmt.Errorf("its schema is not that of a known Neutron with OVN, or the account may not read it all: it lacks %s",
			strings.Join(lacking, ", "))
	}
	return nil
}
