package sqldb_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron/neutrontest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron/sqldb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
)

func startCloud(t *testing.T) (*neutrontest.Cloud, *journaltest.Server, neutron.Reader) {
	nb := journaltest.Start(t, false)
	cloud := neutrontest.NewCloud(neutrontest.Start(t), nb.Transact)
	database, err := sqldb.Open(cloud.Setting())
	require.NoError(t, err)
	return cloud, nb, database
}

func TestNeutronStopsWantingARowWhileItsResourceLives(t *testing.T) {
	t.Parallel()
	cloud, nb, reader := startCloud(t)
	tenant, other := cloud.AddTenant(), cloud.AddTenant()
	some := func(ids ...neutron.ID) *neutron.Inventory {
		inv, err := reader.ReadSome(t.Context(), ids)
		require.NoError(t, err)
		return inv
	}
	cloud.Exec(`INSERT INTO ipallocations VALUES (?, ?); INSERT INTO extradhcpopts VALUES (?, 'mtu', '1400', 4);
		INSERT INTO networksegments VALUES ('segment', ?, 'physnet', FALSE); INSERT INTO address_groups VALUES ('addresses', 'demo');
		INSERT INTO portforwardings VALUES (?, 'tcp', ?, 80, 80), (?, 'udp', ?, 53, 54)`,
		tenant.Port, tenant.Subnet, tenant.Port, tenant.Network, other.FloatingIP, other.Port, other.FloatingIP, other.Port)
	id, _ := ovsdb.ParseUUID(string(tenant.Rule))
	acl, _ := nb.Dump().Row("ACL", id)
	rule, _ := neutron.SubjectOf("ACL", acl)
	cloud.Exec(`INSERT INTO securitygrouprules SELECT 'twin', project_id, NULL, security_group_id, direction, '6', port_range_min,
		port_range_max, '192.0.2.7/24' FROM securitygrouprules WHERE id = ?`, tenant.Rule)
	cloud.DeleteInSQL(tenant.Rule)

	for _, c := range []struct {
		kind           neutron.Kind
		id             neutron.ID
		detail, change string
	}{
		{neutron.Rule, rule.ID, rule.Detail, "DELETE FROM securitygrouprules WHERE id = 'twin'"},
		{neutron.FloatingIP, tenant.FloatingIP, string(tenant.Port), "UPDATE floatingips SET fixed_port_id = 'another'"},
		{neutron.FloatingIP, tenant.FloatingIP, "another", "UPDATE floatingips SET fixed_port_id = NULL, router_id = NULL"},
		{neutron.PortDHCP, tenant.Port, string(tenant.Subnet), "UPDATE extradhcpopts SET opt_name = 'dhcp_disabled', opt_value = 'True'"},
		{neutron.Subnet, tenant.Subnet, "", "UPDATE subnets SET enable_dhcp = FALSE WHERE id = '" + string(tenant.Subnet) + "'"},
		{neutron.Subnet, other.Subnet, "", "UPDATE subnets SET ip_version = 6, ipv6_address_mode = 'slaac'"},
		{neutron.Segment, "segment", "", "UPDATE networksegments SET id = 'another'"},
		{neutron.Segment, tenant.Network, "", "UPDATE networksegments SET physical_network = NULL"},
		{neutron.RouterPort, tenant.Interface, "", "DELETE FROM routerports"},
		{neutron.PortForwarding, other.FloatingIP, "tcp", "DELETE FROM portforwardings WHERE protocol = 'tcp'"},
		{neutron.PortForwarding, other.FloatingIP, "udp-54", "UPDATE portforwardings SET external_port_end = 53"},
		{neutron.AddressGroup, "addresses", "ip4", "DELETE FROM address_groups"},
		{neutron.Port, tenant.Port, "", "UPDATE ports SET device_owner = 'network:floatingip'"},
	} {
		s := neutron.Subject{Kind: c.kind, ID: c.id, Detail: c.detail}
		if c.kind == neutron.Rule {
			s = rule
		}
		assert.True(t, some(s.IDs()...).Has(s), "before %s", c.change)
		cloud.Exec(c.change)
		assert.False(t, some(s.IDs()...).Has(s), "after %s", c.change)
	}
	assert.Zero(t, some("😀", "') OR ('1", "").Count(neutron.Network))
	assert.False(t, some().IsBlank)
	cloud.Blank()
	assert.True(t, some().IsBlank)
}

func TestRuleWithAnAddressGroupNeedsAnACLOnlyIfTheDriverKnowsThose(t *testing.T) {
	t.Parallel()
	cloud, _, reader := startCloud(t)
	rule := neutron.Subject{Kind: neutron.Rule, ID: cloud.AddTenant().Rule}
	need := func() neutron.Need {
		inv, err := reader.Read(t.Context())
		require.NoError(t, err)
		resource, _ := inv.Find(rule)
		return resource.Need
	}

	cloud.Exec("ALTER TABLE securitygrouprules ADD remote_address_group_id VARCHAR(36)")
	assert.Equal(t, neutron.Required, need())
	cloud.Exec("UPDATE securitygrouprules SET remote_address_group_id = 'addresses'")
	assert.Equal(t, neutron.Allowed, need())
	cloud.Exec("INSERT INTO ovn_revision_numbers VALUES ('addresses', 'address_groups', NULL, 1)")
	assert.Equal(t, neutron.Required, need())
}

func TestRowsWithoutKeysAreKnownByTheirOwners(t *testing.T) {
	t.Parallel()
	cloud, _, reader := startCloud(t)
	tenant, outside := cloud.AddTenant(), cloud.AddTenant()
	cloud.Exec(`UPDATE subnets SET cidr = '203.0.113.0/24', gateway_ip = '203.0.113.1' WHERE id = ?;
		UPDATE routerports SET router_id = ?, port_type = 'network:router_gateway' WHERE port_id = ?;
		UPDATE routers SET gw_port_id = ? WHERE id = ?; INSERT INTO routerroutes VALUES (?, 'FD00:0::/64', 'fd00:1::0001')`,
		outside.Subnet, tenant.Router, outside.Interface, outside.Interface, tenant.Router, tenant.Router)
	answers := func() []bool {
		inv, err := reader.ReadSome(t.Context(), []neutron.ID{tenant.Port, tenant.Router})
		require.NoError(t, err)
		assert.False(t, inv.IsMember(tenant.Port, outside.Group))
		assert.False(t, inv.HasSNAT(tenant.Router, "203.0.113.0/24"))
		assert.False(t, inv.HasRoute(tenant.Router, "0.0.0.0/0", "10.0.0.1"))
		return []bool{
			inv.IsMember(tenant.Port, tenant.Group),
			inv.HasRoute(tenant.Router, "fd00::/64", "fd00:1::1"), inv.HasRoute(tenant.Router, "0.0.0.0/0", "203.0.113.1"),
			inv.HasSNAT(tenant.Router, "10.0.0.0/16"), inv.HasSNAT(tenant.Router, "0.0.0.0/0"),
		}
	}

	assert.NotContains(t, answers(), false)
	cloud.Exec(`DELETE FROM securitygroupportbindings;
		DELETE FROM routerroutes; UPDATE subnets SET gateway_ip = NULL; UPDATE routers SET enable_snat = FALSE`)
	assert.NotContains(t, answers(), true)
}

func TestBusyCloudShowsOnlyItsRealDifference(t *testing.T) {
	t.Parallel()
	cloud, nb, reader := startCloud(t)
	steady, harmed := cloud.AddTenant(), cloud.AddTenant()
	cloud.DeleteInNB(harmed.FloatingIP)
	readNB := func(ctx context.Context) (*ovsdb.Database, error) {
		conn, err := ovsdb.Dial(ctx, "unix", nb.Socket, nil)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		return conn.DumpOf(ctx, ovn.NB.Name(), neutron.Keep)
	}
	var c neutron.Comparison
	var err error
	var checker sync.WaitGroup
	working, done := context.WithCancel(t.Context())
	checker.Go(func() {
		defer done()
		c, err = neutron.Check(t.Context(), reader, readNB)
	})

	for working.Err() == nil {
		tenant := cloud.AddTenant()
		cloud.Update(steady.Port)
		cloud.DeleteTenant(tenant)
	}

	checker.Wait()
	require.NoError(t, err)
	require.Len(t, c.Differences, 1)
	assert.Equal(t, neutron.Difference{
		State: neutron.Missing, Subject: neutron.Subject{Kind: neutron.FloatingIP, ID: harmed.FloatingIP, Detail: string(harmed.Port)},
		Project: neutrontest.Project, Instances: []string{neutrontest.InstanceOf(harmed.Port)},
	}, c.Differences[0])
	assert.Empty(t, c.Suspicion)
}

func TestQoSGoesByThePolicyThatIsInEffect(t *testing.T) {
	t.Parallel()
	cloud, _, reader := startCloud(t)
	tenant := cloud.AddTenant()
	owners := map[neutron.ID]string{tenant.Port: "port", tenant.FloatingIP: "ip", tenant.Router: "router", tenant.Interface: "interface"}
	cloud.Exec(`INSERT INTO qos_bandwidth_limit_rules VALUES ('in', 'ingress'), ('out', 'egress');
		INSERT INTO qos_dscp_marking_rules VALUES ('mark')`)

	for _, c := range []struct{ change, want string }{
		{"INSERT INTO qos_network_policy_bindings SELECT 'in', id FROM networks", "port in"},
		{"UPDATE routers SET gw_port_id = '" + string(tenant.Interface) + "'", "ip in, port in, router in"},
		{"INSERT INTO qos_port_policy_bindings SELECT 'out', id FROM ports", "ip in, port out, router in"},
		{"INSERT INTO qos_fip_policy_bindings SELECT 'mark', id FROM floatingips", "ip out, port out, router in"},
		{"INSERT INTO qos_router_gw_policy_bindings SELECT 'empty', id FROM routers", "ip out, port out"},
		{"INSERT INTO networksegments SELECT 'segment', id, 'physnet', FALSE FROM networks", "ip out"},
		{"UPDATE qos_port_policy_bindings SET policy_id = 'mark'", "ip out, port out"},
		{"UPDATE floatingips SET fixed_port_id = NULL", "port out"},
		{"DROP TABLE qos_port_policy_bindings", ""},
	} {
		cloud.Exec(c.change)

		inv, err := reader.ReadSome(t.Context(), slices.Collect(maps.Keys(owners)))

		require.NoError(t, err)
		var got []string
		for id, name := range owners {
			if inv.HasQoS(neutron.QoS{Owner: id, IsIngress: true}) {
				got = append(got, name+" in")
			}
			if inv.HasQoS(neutron.QoS{Owner: id}) {
				got = append(got, name+" out")
			}
		}
		slices.Sort(got)
		assert.Equal(t, c.want, strings.Join(got, ", "), c.change)
	}
}

func TestQoSIsReadForMoreOwnersThanAreAskedForByKey(t *testing.T) {
	t.Parallel()
	cloud, _, reader := startCloud(t)
	tenant := cloud.AddTenant()
	cloud.Exec(`INSERT INTO qos_bandwidth_limit_rules VALUES ('in', 'ingress');
		INSERT INTO qos_port_policy_bindings SELECT 'in', id FROM ports`)
	owners := []neutron.ID{tenant.Port}
	for i := range 5000 {
		owners = append(owners, neutron.ID(fmt.Sprint("port-", i)))
	}

	inv, err := reader.ReadSome(t.Context(), owners)

	require.NoError(t, err)
	assert.True(t, inv.HasQoS(neutron.QoS{Owner: tenant.Port, IsIngress: true}))
	assert.False(t, inv.HasQoS(neutron.QoS{Owner: tenant.Port}))
}
