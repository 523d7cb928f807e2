package mend

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

func TestSingleRowThatNeutronStillHasIsALossOfThatRowAlone(t *testing.T) {
	c := newCloud(t)
	c.connect()
	byHand, before, after := c.tenants[1], c.tenants[2], c.tenants[3]

	c.Delete(before.FloatingIP)
	c.DeleteInNB(byHand.FloatingIP)
	c.Delete(after.FloatingIP)

	c.awaitLosses(openAndCertain)
	assert.Contains(t, c.awaitMessage(events.Loss, "NB lost"), "1 of 7 NAT")
	c.await("the difference", func() bool { return c.result().Missing == 1 })
	c.Kill()
	plan := c.plan()
	assert.Contains(t, plan.Neutron.Doubt, "read Neutron's database")
	c.run(plan)
	assert.Equal(t, []bool{false, true, false}, []bool{c.has(before.FloatingIP), c.has(byHand.FloatingIP), c.has(after.FloatingIP)})
	assert.Equal(t, []string{undone}, c.losses())
	assert.Empty(t, c.messages(events.Mend), "with no hold, it is the operator's to undo")
}

func TestRouteIsJudgedByItsRouter(t *testing.T) {
	c := newCloud(t)
	router := c.tenants[1].Router
	for _, prefix := range []string{"10.1.0.0/24", "10.2.0.0/24"} {
		c.ctl(ovn.NB, "lr-route-add", fmt.Sprint("neutron-", router), prefix, "10.0.0.9")
	}
	c.Exec("INSERT INTO routerroutes SET router_id = ?, destination = '10.2.0.0/24', nexthop = '10.0.0.9'", router)
	c.connect()

	for _, prefix := range []string{"10.1.0.0/24", "10.2.0.0/24"} {
		c.ctl(ovn.NB, "lr-route-del", fmt.Sprint("neutron-", router), prefix)
	}

	c.awaitLosses(openAndCertain)
	c.run(c.plan())
	assert.Equal(t, "10.2.0.0/24", c.ctl(ovn.NB, "--columns=ip_prefix", "list", "Logical_Router_Static_Route"))
}

func (c *cloud) tearDown() {
	for _, port := range c.ports {
		c.Delete(port)
	}
	for _, tenant := range c.tenants[:7] {
		c.DeleteTenant(tenant)
	}
}

func TestTeardownThatNeutronMadeRaisesNothing(t *testing.T) {
	c := newCloud(t)
	c.connect()

	c.tearDown()

	c.await("the verdict", func() bool { return len(c.losses()) > 0 })
	// A row that goes by hand shows that the watch for losses has got this far.
	c.DeleteInNB(c.tenants[7].Rule)
	c.awaitMessage(events.Loss, "1 of 1 ACL")
	assert.Len(t, c.messages(""), 1)
	assert.Equal(t, []string{"meant", openAndCertain}, slices.Compact(c.losses()))
}

func TestQoSRowsAreMeantOnlyIfNoPolicyCallsForThem(t *testing.T) {
	for name, test := range map[string]struct{ inNeutron, loss string }{
		"by hand": {"DO 0", "open"},
		"the policy loses its rule for that direction": {"DELETE FROM qos_bandwidth_limit_rules WHERE direction = 'egress'", "meant"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t)
			network := c.tenants[0].Network
			c.Exec(`INSERT INTO qos_bandwidth_limit_rules VALUES ('gold', 'egress'), ('gold', 'ingress');
				INSERT INTO qos_network_policy_bindings VALUES ('gold', ?)`, network)
			for _, port := range c.ports {
				row := ovsdb.Columns{
					"direction": "from-lport", "priority": 2002, "match": fmt.Sprintf("inport == %q", port),
					"external_ids": ovsdb.Map("neutron:port_id", string(port)),
				}
				add := ovsdb.AddRef("Logical_Switch", ovsdb.Is(string(network)), "qos_rules", ovsdb.Named("q"))
				c.transact(ovn.NB, ovsdb.Insert("QoS", "q", row), add)
			}
			c.connect()

			c.Exec(test.inNeutron)
			c.ctl(ovn.NB, "qos-del", string(network))

			c.awaitLosses(test.loss)
		})
	}
}

func TestRowsThatGoOneByOneAreOneCertainLossIfNeutronHasThem(t *testing.T) {
	c := newCloud(t)
	c.setMends(false)
	c.connect()
	before := c.rows()

	for _, port := range c.ports {
		c.DeleteInNB(port)
	}

	c.awaitMessage(events.Loss, "if nobody meant that")
	c.await("the whole loss", func() bool { return c.plan().Rows == len(c.ports) })
	c.run(c.plan())
	assert.Equal(t, before, c.rows())
	assert.Equal(t, []string{undone}, c.losses())
}

func TestBlankNeutronVouchesForNoDeletion(t *testing.T) {
	c := newCloud(t)
	c.connect()

	c.Blank()
	for _, tenant := range c.tenants {
		c.ports = append(c.ports, tenant.Port)
	}
	for _, port := range c.ports {
		c.DeleteInNB(port)
	}

	c.awaitMessage(events.Loss, "that may be a tenant's teardown")
	c.awaitLosses("open")
	plan := c.plan()
	assert.Contains(t, plan.Neutron.Doubt, "looks blank")
	assert.Equal(t, len(c.ports), plan.Rows)
}

func TestTeardownFromBeforeTheConnectionIsJudgedToo(t *testing.T) {
	c := newCloud(t)
	c.tearDown()
	c.awaitLosses("open")

	c.connect()

	c.awaitLosses("meant")
}

func TestUndoLeavesOutWhatNeutronHasDeletedSince(t *testing.T) {
	c := newCloud(t)
	before := c.rows()
	early, late, moved := c.ports[0], c.ports[1], c.ports[2]
	c.wipe()
	c.await("the hold", c.isHeld)
	c.await("the loss", func() bool { return len(c.losses()) > 0 })
	c.Delete(early)
	c.Exec("DELETE FROM securitygroupportbindings WHERE port_id = ?", moved)

	plan := c.plan()
	c.Delete(late)
	require.Len(t, plan.Neutron.LeftOut, 1)
	c.run(plan)

	isDeleted := func(row string) bool { return neutron.ID(row) == early || neutron.ID(row) == late }
	assert.Equal(t, slices.DeleteFunc(before, isDeleted), c.rows())
	members := c.ctl(ovn.NB, "get", "Port_Group", string(c.tenants[0].Group), "ports")
	assert.NotContains(t, members, moved)
	assert.Contains(t, members, c.ports[3])
	assert.False(t, c.isHeld())
	assert.Equal(t, []string{undone}, c.losses())
}
