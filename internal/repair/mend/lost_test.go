package mend

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/lost"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/repairtest"
)

func (c *cloud) dump() (nb *ovsdb.Database) {
	require.NoError(c.t, c.host.Databases().With(c.t.Context(), ovn.NB, func(ctx context.Context, conn *ovsdb.Conn) (err error) {
		nb, err = conn.Dump(ctx, ovn.NB.Name())
		return err
	}))
	return nb
}

// lose leaves NB as a failover does that loses some work. It returns what the old master's return does.
func (c *cloud) lose(work func()) (publish func()) {
	fork := c.dump()
	work()
	last := c.dump()
	saved, err := c.host.Copy().Save(c.t.Context(), snapshot.Manual)
	require.NoError(c.t, err)
	c.transact(ovn.NB, append(ovsdb.Undo(fork.Schema, ovsdb.Diff(last, fork)), ovsdb.Comment("ovndb-ocf: a failover"))...)
	return func() {
		writes, err := lost.Keep(saved, lost.Writes{Rows: ovsdb.Diff(fork, last)})
		require.NoError(c.t, err)
		transact := func(_ context.Context, operations ...ovsdb.Operation) ([]ovsdb.Result, error) {
			return c.transact(ovn.NB, operations...), nil
		}
		nb := lost.Database{DB: ovn.NB, Transact: transact}
		require.NoError(c.t, nb.Publish(c.t.Context(), map[guard.Node][]guard.LostWrites{c.host.Name: {writes}}))
	}
}

func TestLostWritesAreMendedAsNeutronHasThemNow(t *testing.T) {
	c := newCloud(t)
	tenant, overtaken, deleted := c.tenants[1], c.ports[0], c.ports[1]
	var kept, deletedSince neutron.ID
	publish := c.lose(func() {
		kept, deletedSince = c.AddPort(tenant.Network, tenant.Group), c.AddPort(tenant.Network, tenant.Group)
		c.AddRule(tenant.Group)
		c.Delete(deleted)
		c.ctl(ovn.NB, "lsp-set-enabled", string(overtaken), "disabled")
		c.Update(overtaken)
	})
	c.Delete(deletedSince)
	c.Update(overtaken)
	c.connect()

	publish()

	message := c.awaitMessage(events.Mend, "is undone")
	assert.Contains(t, message, "for the project demo; 1 that Neutron has deleted since stay out; a failover")
	assert.Equal(t, []bool{true, false, false}, []bool{c.has(kept), c.has(deletedSince), c.has(deleted)})
	assert.Equal(t, "enabled", c.ctl(ovn.NB, "lsp-get-enabled", string(overtaken)), "Neutron's later update stands")
	c.await("agreement", func() bool { return c.result().Differences() == 0 })
	losses, err := c.host.Losses(ovn.NB).List(t.Context())
	require.NoError(t, err)
	assert.True(t, losses.Writes[0].Undone)
}

func TestLostUpdateThatARestoredNeutronLacksIsLeftToTheOperator(t *testing.T) {
	c := newCloud(t)
	restore := c.Backup()
	publish := c.lose(func() { c.Update(c.ports[0]) })
	restore()
	c.connect()

	publish()

	assert.Contains(t, c.awaitMessage(events.Mend, "is left to an operator"), "looks restored")
	assert.Equal(t, "1", c.ctl(ovn.NB, "get", "Logical_Switch_Port", string(c.ports[0]), `external_ids:"neutron:revision_number"`)[1:2])
}

func TestWipeAmongLostWritesIsNotPlayedAgain(t *testing.T) {
	for name, fault := range map[string]func(*cloud){
		"a switch":  func(c *cloud) { c.DeleteInNB(c.tenants[1].Network) },
		"addresses": func(c *cloud) { c.ctl(ovn.NB, "lsp-set-addresses", string(c.ports[1])) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t)
			publish := c.lose(func() {
				c.Update(c.ports[0])
				fault(c)
			})
			before := c.dump()
			c.connect()

			publish()

			c.awaitMessage(events.Mend, "is left to an operator: they would harm")
			assert.Empty(t, repairtest.Differences(before, c.dump()))
		})
	}
}
