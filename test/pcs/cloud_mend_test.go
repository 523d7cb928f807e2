//go:build campaign

package pcs_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// connect has every node ask Neutron, with default settings, and waits for its first comparison.
func (p *project) connect(isInBundle bool) {
	remote, err := remoteProgram()
	require.NoError(p.t, err)
	p.cloud.Connect(remote)
	for _, node := range p.lab.Nodes {
		if isInBundle {
			node.Spawn("ovndb-ocf watch")
		}
	}
	p.awaitMetrics(`neutron_differences\{state="missing"\} 0`)
}

// eventsOf returns what some nodes have logged.
func eventsOf(nodes ...*pcs.Node) (text string) {
	for _, node := range nodes {
		text += node.Run("ovndb-ocf", "events")
	}
	return text
}

// holds asks a node's own SB, at little cost.
func holds(node *pcs.Node) bool {
	rows, _ := node.Select(pcs.SB, "SB_Global", "external_ids") // a server that does not answer shows no hold
	return strings.Contains(fmt.Sprint(rows), "ovndb-ocf:hold")
}

// inCharge returns the master, or the leader of SB.
func inCharge(lab *pcs.Lab) *pcs.Node {
	if !lab.Raft {
		return lab.AwaitMaster()
	}
	for _, node := range lab.Nodes {
		if status, err := node.ClusterStatus(pcs.SB); err == nil && status.Leader {
			return node
		}
	}
	return lab.Nodes[0]
}

// alertsOfAWipe lists those that it explains.
func alertsOfAWipe(losesPower bool) []pcs.Alert {
	alerts := []pcs.Alert{"OVNDBCollapse", "OVNDBBrakeHeld", "OVNDBCritical", "OVNDBNeutronDiffers"}
	if losesPower {
		return slices.Concat(alerts, crashAlerts, []pcs.Alert{"OVNDBRaftElections"})
	}
	return alerts
}

func TestNeutronsWipeIsMendedWithNobodyTyping(t *testing.T) {
	for name, test := range map[string]struct {
		options    pcs.Options
		losesPower bool
	}{
		"in a bundle":                    {pcs.Options{Bundle: &pcs.Bundle{Image: pcs.Image1, OnHost: true}}, false},
		"across a power loss":            {pcs.Options{}, true},
		"under Raft across a power loss": {pcs.Options{Raft: true}, true},
	} {
		t.Run(name, func(t *testing.T) {
			p := startProject(t, test.options)
			for len(p.instances) < 11 {
				p.boot()
			}
			p.connect(test.options.Bundle != nil)
			awaitArmed(p.lab)
			p.lostThrough("booting 12 instances")
			oracle, checkAlerts := watchAlerts(t, p.lab)

			oracle.During(alertsOfAWipe(test.losesPower), func() { p.wipeAndSeeItMended(test.losesPower) })

			if !test.losesPower {
				oracle.During(alertsOfAWipe(false), p.wipeAgain)
			}
			checkAlerts()
			assertAlertsHaveData(t, oracle.Prometheus, func(selector string) bool { return strings.HasPrefix(selector, "ovndb_neutron_") })
		})
	}
}

func (p *project) wipeAndSeeItMended(losesPower bool) {
	t, lab, first := p.t, p.lab, inCharge(p.lab)
	survivors, before := lab.Others(first), neutronsRows(t, first)
	var wiping sync.WaitGroup
	defer wiping.Wait()

	wiping.Go(p.cloud.Wipe)
	for began := time.Now(); !holds(survivors[0]); time.Sleep(50 * time.Millisecond) {
		require.Less(t, time.Since(began), 5*time.Minute, "there is no hold")
	}
	if losesPower {
		p.awaitWipesEnd(survivors...)
		first.PowerOff()
	} else {
		survivors = lab.Nodes
	}

	lab.Await("the mend", func() error { return expect("the brake is released")(eventsOf(survivors...), nil) })
	mended := time.Now()
	lab.Await("Neutron's API to work", func() error { return p.cloud.TryPort(p.networks[0]) })
	works := time.Now()
	events := eventsOf(survivors...)
	wiped, err := time.Parse(time.RFC3339, regexp.MustCompile(`NB lost .* from (\S+) on`).FindStringSubmatch(events)[1])
	require.NoError(t, err)
	t.Logf("NB is whole %.0f s after the wipe, and the API works after %.0f s:\n%s",
		mended.Sub(wiped).Seconds(), works.Sub(wiped).Seconds(), events)
	assert.Less(t, works.Sub(wiped), 30*time.Second)
	assert.Regexp(t, `is undone, since Neutron still has its rows.* for the project lab`, events)
	assert.Equal(t, 1, strings.Count(events, " is undone, "), "one node mends it")
	assertUndone(t, before, survivors[0], "")
	assert.Less(t, p.lostThrough("the wipe and the mend"), time.Second)
	assert.NotContains(t, eventsOf(survivors...), "SB lost", "northd was released onto the wipe")
	wiping.Wait()
	assert.Empty(t, p.cloud.Differences())
	assert.Regexp(t, `^ok: `, survivors[0].Run("ovndb-ocf", "neutron", "check"))
	if losesPower {
		lab.Boot(first)
	}
	p.awaitMetrics("open_loss 0", "brake_held 0", "status_level 0")
	assert.NotContains(t, lab.AgentLog()+eventsOf(lab.Nodes...)+first.Run("ovndb-ocf", "metrics")+first.Run("ps", "axww"), pcs.SQLPassword)
}

// awaitWipesEnd waits until the sync tool's last transaction has reached some nodes.
func (p *project) awaitWipesEnd(nodes ...*pcs.Node) {
	for _, node := range nodes {
		p.lab.Await("the routers to go", func() error {
			rows, err := node.Rows(pcs.NB, "Logical_Router", "name")
			if err == nil && len(rows) > 0 {
				err = errors.New("there is one")
			}
			return err
		})
	}
}

// wipeAgain takes the rows that a mend has brought back.
func (p *project) wipeAgain() {
	t, lab, node := p.t, p.lab, p.lab.AwaitMaster()
	lab.Transact(pcs.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{}))

	lab.Await("the page", func() error { return expect(`left to an operator: it takes rows`)(node.Try("ovndb-ocf", "status")) })

	assert.True(t, holds(node))
	deleted := p.instances[len(p.instances)-1]
	deleted.Destroy()
	p.instances = p.instances[:len(p.instances)-1]
	undone := typeSection(t, node, "recovering.md", "Undo the last loss")
	assert.Regexp(t, fmt.Sprint(`left out: Logical_Switch_Port `, deleted.Port), undone)
	assert.Less(t, p.lostThrough("the same rows again, and an operator's undo"), time.Second)
	p.awaitMetrics("open_loss 0", "brake_held 0", "status_level 0")
	assert.Regexp(t, `^ok: `, node.Run("ovndb-ocf", "neutron", "check"))
}
