package mend

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/undo"
)

func TestWipeIsMendedOnceWithNobodyTyping(t *testing.T) {
	c := newCloud(t)
	stop := c.connect()
	before := c.rows()

	c.wipe()

	message := c.awaitMessage(events.Mend, "is undone")
	assert.Contains(t, message, "for the project demo; the brake is released; this node's log does not name the client")
	assert.Equal(t, before, c.rows())
	assert.False(t, c.isHeld())
	assert.Equal(t, []string{undone}, c.losses())
	assert.Empty(t, c.messages(events.Override), "no operator did anything")
	mended := c.messages(events.Mend)
	c.await("a comparison", func() bool { return c.result().Differences() == 0 && c.result().Rows == len(before) })

	t.Log("a part of the same rows goes again, and the process has been restarted")
	stop()
	c.connect()
	c.bind()
	c.ctl(ovn.NB, "ls-del", string(c.tenants[0].Network))

	c.awaitMessage(events.Mend, "left to an operator: it takes rows that were brought back")
	assert.Len(t, c.messages(events.Mend), len(mended)+1)
	assert.True(t, c.isHeld())
	assert.False(t, c.has(c.tenants[0].Network))
	c.run(c.plan())
	c.await("the end of the page", func() bool { return c.result().Unmended == "" })
}

func TestLaterStepOfAWipeIsMendedTooAndSoIsNoRepeat(t *testing.T) {
	c := newCloud(t)
	c.connect()
	before := c.rows()
	clearing := ovsdb.Update("Logical_Switch_Port", ovsdb.Where{{"type", "==", ""}}, ovsdb.Columns{"addresses": []any{"set", []any{}}})
	c.transact(ovn.NB, clearing)
	c.await("the undo", func() bool { return c.ctl(ovn.NB, "lsp-get-addresses", string(c.ports[0])) != "" })

	// This comes between the undo and the release, unless the machine is very slow.
	c.transact(ovn.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{}))

	c.awaitMessage(events.Mend, "36 rows came back")
	c.await("the release", func() bool { return !c.isHeld() })
	assert.Equal(t, before, c.rows())
	assert.NotContains(t, strings.Join(c.messages(events.Mend), "\n"), "left to an operator")
}

func TestPortsThatGoOneByOneAreMendedOnceWithNoHold(t *testing.T) {
	c := newCloud(t)
	c.connect()
	before, byTenant := c.rows(), c.ports[5]

	for _, port := range c.ports {
		if port == byTenant {
			c.Delete(port)
		} else {
			c.DeleteInNB(port)
		}
	}

	wanted := slices.DeleteFunc(before, func(row string) bool { return row == string(byTenant) })
	c.await("the ports", func() bool { return slices.Equal(wanted, c.rows()) })
	assert.Contains(t, c.awaitMessage(events.Mend, "is undone"), "for the project demo")
	c.await("the end of the loss", func() bool { return !slices.Contains(c.losses(), openAndCertain) })
	assert.Empty(t, c.messages(events.Hold))
	assert.Empty(t, c.messages(events.Override), "no operator did anything")

	t.Log("one of them goes again")
	c.bind()
	c.DeleteInNB(c.ports[0])

	c.awaitMessage(events.Mend, "left to an operator: it takes rows that were brought back")
	assert.False(t, c.has(c.ports[0]))
}

func TestMendNamesTheClient(t *testing.T) {
	c := newCloud(t)
	c.connect()
	clearing := ovsdb.Update("Logical_Switch_Port", ovsdb.Where{{"type", "==", ""}}, ovsdb.Columns{"addresses": []any{"set", []any{}}})

	c.transact(ovn.NB, clearing, ovsdb.Comment("ovn-nbctl: clean-up\nsecond line"))

	assert.Contains(t, c.awaitMessage(events.Mend, "is undone"), `they were taken by the client "ovn-nbctl: clean-up"`)
	assert.NotEmpty(t, c.ctl(ovn.NB, "lsp-get-addresses", string(c.ports[0])))
}

func TestMendLeavesOutThePortThatATenantDeletedDuringTheHold(t *testing.T) {
	c := newCloud(t)
	c.setMends(false)
	c.connect()
	before := c.rows()
	c.wipe()
	c.await("the hold", c.isHeld)
	c.await("the difference", func() bool { return c.result().Missing == len(before) })
	// A comparison may be the first to read the wipe. Its rows are asked about before the next.
	compared := c.result().Time
	c.await("another comparison", func() bool { return c.result().Time.After(compared) })
	assert.Empty(t, c.messages(events.Mend), "it is left to the operator")

	c.Delete(c.ports[0])
	c.setMends(true)

	assert.Contains(t, c.awaitMessage(events.Mend, "is undone"), "1 that Neutron has deleted since stay out")
	assert.Equal(t, slices.DeleteFunc(before, func(row string) bool { return row == string(c.ports[0]) }), c.rows())
}

func TestNothingIsUndoneOrReleasedOnTheWordOfAnUnsoundNeutron(t *testing.T) {
	restoreAfter := func(work func(*cloud)) func(*cloud) {
		return func(c *cloud) {
			restore := c.Backup()
			work(c)
			restore()
		}
	}
	for name, test := range map[string]struct {
		fault func(*cloud)
		cause string
	}{
		"down":                      {func(c *cloud) { c.Kill() }, "cannot be read"},
		"slow":                      {func(c *cloud) { c.t.Cleanup(c.Freeze()) }, "cannot be read"},
		"blank":                     {func(c *cloud) { c.Blank() }, "looks blank"},
		"restored before an update": {restoreAfter(func(c *cloud) { c.Update(c.ports[0]) }), "looks restored"},
		"restored before one port": {
			restoreAfter(func(c *cloud) { c.AddPort(c.tenants[0].Network, c.tenants[0].Group) }), "may have been restored",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t)
			c.connect()
			test.fault(c)

			c.wipe()

			assert.Contains(t, c.awaitMessage(events.Mend, test.cause), "is left to an operator")
			assert.True(t, c.isHeld())
			assert.Empty(t, c.rows())
			assert.Equal(t, []string{openAndCertain}, c.losses())
		})
	}
}

func TestRowsThatNeutronNeverHadAreLeftToTheOperator(t *testing.T) {
	c := newCloud(t)
	for range 200 {
		c.AddRule(c.tenants[1].Group)
	}
	c.Exec("DELETE FROM ports WHERE network_id = ?; DELETE FROM networks WHERE id = ?", c.tenants[0].Network, c.tenants[0].Network)
	c.connect()

	c.DeleteInNB(c.tenants[0].Network)

	assert.Contains(t, c.awaitMessage(events.Mend, "is left to an operator"), "only 0 of its rows are still in Neutron")
	assert.True(t, c.isHeld())
}

func TestOperatorsUndoWaitsForNorthdAfterAnElectionAndSeesWhatGoesMeanwhile(t *testing.T) {
	c := startCloud(t, true)
	c.ctl(ovn.NB, "set", "NB_Global", ".", "options:northd_probe_interval=600000")
	c.DeleteInNB(c.tenants[0].Network)
	c.await("the hold", c.isHeld)
	c.awaitLosses(openAndCertain)
	plan, ended := c.plan(), make(chan error, 1)

	go func() {
		_, err := plan.Run(t.Context())
		ended <- err
	}()

	c.awaitLosses(undone)
	require.Never(t, func() bool { return len(ended) > 0 }, 3*time.Second, second, "northd may still be with the old leader")
	c.transact(ovn.NB, ovsdb.Delete("Logical_Router", ovsdb.Where{}))
	c.await("the end of the undo", func() bool { return len(ended) > 0 })
	assert.ErrorIs(t, <-ended, undo.ErrGoesOn)
	assert.True(t, c.isHeld())
}
