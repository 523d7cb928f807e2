package pcs_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// adopt follows the manual.
func (o overcloud) adopt() {
	steps, nodes := commandsUnder(o.t, "install.md", "Switch a bundle"), masterLast(o.Lab)
	require.Len(o.t, steps, 3)
	assert.Contains(o.t, typeOn(o.t, steps[0], nodes[0]), floating)
	for _, node := range nodes {
		others := containers(o.Others(node)...)
		assert.Contains(o.t, typeOn(o.t, steps[1], node), node.Name+" is guarded")
		assert.Equal(o.t, others, containers(o.Others(node)...), "no other replica restarts")
	}
	awaitHealthy(o.Lab, nodes[0], steps[2])
}

func TestAdoptionSurvivesAMinorUpdateAndPuppet(t *testing.T) {
	o := deployOvercloud(t, 3, pcs.Bundle{Image: pcs.ShellImage})
	writer := slowWriter(o.Lab)
	assert.NoError(t, expect(`unguarded: .*\nOn n\d:\n +ovndb-ocf adopt\n`)(o.Nodes[0].Try("ovndb-ocf", "status")))
	assert.Contains(t, o.Run("ovndb-ocf", "install"), "ovndb-ocf adopt")

	o.adopt()

	master := o.AwaitMaster()
	others := containers(o.Others(master)...)
	o.minorUpdate(master, vendorNew)
	o.AwaitImage(pcs.ShellImage2, master)
	awaitHealthy(o.Lab, master, "ovndb-ocf status")
	assert.Equal(t, others, containers(o.Others(master)...), "no other replica restarts")

	all := containers(o.Nodes...)
	o.runPuppet()
	awaitHealthy(o.Lab, master, "ovndb-ocf status")
	assert.Equal(t, all, containers(o.Nodes...), "Puppet finds nothing to change")

	t.Log("the log is where the manual says, and a directory that is mapped five times is listed once")
	for i, line := range commandsUnder(t, "install.md", "Find the log") {
		assert.Contains(t, typeOn(t, line, master), []string{"promotion", "INFO: following"}[i])
	}
	container := strings.TrimSpace(master.Run("podman", "ps", "--format={{.Names}}"))
	for _, command := range [][]string{{"snapshot", "list"}, {"events"}} {
		lines := slices.Sorted(strings.Lines(master.Run(append([]string{"podman", "exec", container, "ovndb-ocf"}, command...)...)))
		assert.Greater(t, len(lines), 1)
		assert.Equal(t, slices.Compact(slices.Clone(lines)), lines, command)
	}
	assert.Empty(t, writer.Lost())
	assertUneventful(t, o.Lab)

	t.Log("the upgrade from OSP13 takes the last master's data")
	o.Move(o.Nodes[1])
	awaitHealthy(o.Lab, master, "ovndb-ocf status")
	// The third stops as a follower, so its copy is the stale one.
	o.Nodes[2].Shutdown()
	assert.Equal(t, o.Nodes[1], o.sourceOfUpgrade(), "%q", []string{o.activeConf(o.Nodes[1]), o.activeConf(o.Nodes[2])})
}

func TestManualCreatesSwitchesAndSwitchesBackAPlainClone(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Size: 2, Agent: pcs.ShellAgent}))
	first, ports := lab.Nodes[0], 0
	connections := func() (counts [2]int) {
		for i, db := range []string{pcs.NB, pcs.SB} {
			rows, err := first.Rows(db, "Connection", "target")
			require.NoError(t, err)
			counts[i] = len(rows)
		}
		return counts
	}

	steps := commandsUnder(t, "install.md", "Create a new cluster")
	typeOn(t, steps[0], lab.Nodes...)
	for _, line := range steps[1 : len(steps)-1] {
		typeOn(t, line, first)
	}
	lab.AwaitMaster()
	grow(lab, &ports)
	awaitHealthy(lab, first, steps[len(steps)-1])
	require.Equal(t, [2]int{1, 1}, connections(), "the followers need no row")

	typeOn(t, commandsUnder(t, "install.md", "Switch a plain clone back")[0], masterLast(lab)...)
	grow(lab, &ports)
	assert.Equal(t, [2]int{1, 1}, connections())

	steps = commandsUnder(t, "install.md", "Switch a plain clone")
	typeOn(t, steps[0], lab.Nodes...)
	awaitHealthy(lab, first, steps[1])
	grow(lab, &ports)
	assertUneventful(t, lab)
}
