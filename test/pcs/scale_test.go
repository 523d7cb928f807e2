//go:build campaign

package pcs_test

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

const largeSwitches, largePorts = 4400, 22000

func TestLargeCloudFailsOverAndUpgradesWithinTripleOsTimeouts(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{}))
	lab.Deploy()
	master := lab.AwaitMaster()
	lab.Transact(pcs.NB, pcs.Tenants(0, largeSwitches, largePorts/largeSwitches)...)
	wanted := largePorts + largeSwitches // each router port has a binding too
	awaitCopies := func(nodes ...*pcs.Node) {
		for _, node := range nodes {
			lab.Await("the cloud on "+node.Name, func() error {
				bindings, err := node.Rows(pcs.SB, "Port_Binding", "tunnel_key")
				if err == nil && len(bindings) < wanted {
					err = fmt.Errorf("it has %d bindings", len(bindings))
				}
				return err
			})
		}
	}
	awaitCopies(lab.Nodes...)
	info, err := os.Stat(master.Path(pcs.SBFile))
	require.NoError(t, err)
	t.Logf("%d ports, and an SB of %d MB", largePorts, info.Size()/1e6)
	require.Greater(t, info.Size(), int64(100e6))
	promotions := func() int { return strings.Count(lab.AgentLog(), "INFO: promoting") }
	resynced := func(nodes ...*pcs.Node) {
		wanted += 10
		lab.AddPorts(10)
		awaitCopies(nodes...)
	}

	start := time.Now()
	master.PowerOff()
	next := lab.AwaitMaster(lab.Others(master)...)
	t.Logf("a new master after %v", time.Since(start).Round(time.Second))
	resynced(lab.Others(master)...)
	assert.Equal(t, 2, promotions(), "no second failover while the follower resyncs")

	last := lab.Others(master, next)[0]
	for _, schema := range []string{testenv.NBSchema, testenv.SBSchema} {
		last.WriteFile(schema, []byte(testenv.ReadFile(t, testenv.SchemaFile(t, schema, "99.0.0", testenv.AddColumn))), 0o644)
	}
	start = time.Now()
	lab.Move(last)
	t.Logf("a switchover with an upgrade of both schemas took %v", time.Since(start).Round(time.Second))
	resynced(next, last)

	assert.Contains(t, last.Run("ovndb-ocf", "inspect", pcs.SBFile), "99.0.0")
	assert.Equal(t, 3, promotions())
	assert.Empty(t, lab.Status().Failures)

	t.Log("a switchover during SB's delay keeps a write that changes no count")
	lab.Move(next)
	lab.Transact(pcs.SB, ovsdb.Insert("Chassis_Private", "c", ovsdb.Columns{"name": "late"}))
	lab.Move(last)
	names, err := last.Rows(pcs.SB, "Chassis_Private", "name")
	require.NoError(t, err)
	assert.Len(t, names, 1)

	t.Log("the delay ends in maintenance too")
	awaitNBsReplication(lab, next)
	lab.Run("crm_attribute", "-n", "maintenance-mode", "-v", "true")
	resynced(next, last)
	t.Log(lab.AgentLog())
}

func TestLargeCloudKeepsItsBindingsIfANewMasterDiesDuringSBsDelay(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Patience: 5 * time.Minute}))
	lab.Deploy()
	master := lab.AwaitMaster()
	const portsOnASwitch = 50
	lab.Transact(pcs.NB, pcs.Tenants(0, largePorts/portsOnASwitch, portsOnASwitch)...)
	master.Run("ovn-nbctl", "--wait=sb", "sync")
	bindings := bindPorts(t, lab)
	armBrake(t, lab)
	// dieAfter has a new master do some work, and lose its power before a follower's SB has the outcome.
	dieAfter := func(work func(*pcs.Node), isInSB func(*pcs.Node) error) (survivor *pcs.Node) {
		warmUp(lab, lab.AwaitMaster())
		victim := lab.Others(lab.AwaitMaster())[0]
		lab.Move(victim)
		survivors := lab.Others(victim)
		awaitNBsReplication(lab, survivors...)
		work(victim)
		lab.Await("the outcome in the master's SB", func() error { return isInSB(victim) })
		awaitSameRows(lab, "NB", lab.Nodes, (*pcs.Node).Ports)
		victim.PowerOff()
		for _, node := range survivors {
			require.Error(t, isInSB(node), "the delay was over too soon for this test")
		}
		survivor = lab.AwaitMaster(survivors...)
		lab.Await("the same outcome on the next master", func() error { return isInSB(survivor) })
		lab.Boot(victim)
		return survivor
	}
	assertBindingsAreKept := func(master *pcs.Node) {
		now, err := master.Rows(pcs.SB, "Port_Binding", "chassis")
		require.NoError(t, err)
		maps.DeleteFunc(now, func(id, chassis string) bool { return bindings[id] != chassis || chassis == "" })
		kept := len(now) // a failure of Len would print them all
		assert.Equal(t, len(bindings), kept)
	}

	t.Log("northd binds a new port again")
	addPort := func(master *pcs.Node) { master.Run("ovn-nbctl", "lsp-add", "s0", "late") }
	isBound := func(node *pcs.Node) error {
		return expect(`^late\n`)(node.Try("ovn-sbctl", "--bare", "--columns=logical_port", "list", "Port_Binding", "late"))
	}
	assertBindingsAreKept(dieAfter(addPort, isBound))

	t.Log("the brake holds again")
	wipe := func(*pcs.Node) { lab.Transact(pcs.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{})) }
	isHeld := func(node *pcs.Node) error {
		return expect(brake.HoldKey)(node.Try("ovn-sbctl", "get", "SB_Global", ".", "external_ids"))
	}
	master = dieAfter(wipe, isHeld)
	awaitHold(lab, master)
	assertBindingsAreKept(master)
}

func awaitNBsReplication(lab *pcs.Lab, followers ...*pcs.Node) {
	for _, node := range followers {
		lab.Await("NB's replication", func() error {
			return expect("replicating: tcp")(node.Try("ovn-appctl", "-t", "/run/ovn/ovnnb_db.ctl", "ovsdb-server/sync-status"))
		})
	}
}
