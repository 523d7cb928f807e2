package pcs_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// benchLab returns a cluster that serves a generated cloud.
func benchLab(b *testing.B, ports int, options pcs.Options) *pcs.Lab {
	dir := benchCloud(b, ports)
	lab := pcs.New(b, equip(b, options))
	for _, node := range lab.Nodes {
		node.WriteFile(pcs.NBFile, []byte(testenv.ReadFile(b, dir+"/ovnnb_db.db")), 0o640)
		node.WriteFile(pcs.SBFile, []byte(testenv.ReadFile(b, dir+"/ovnsb_db.db")), 0o640)
	}
	lab.Deploy()
	lab.AwaitMaster()
	awaitFollowers(lab)
	return lab
}

// action returns the work of running an action as Pacemaker would.
func action(b *testing.B, node *pcs.Node, name string, wantCode int, meta ...string) func() sample {
	timer, err := stopwatch()
	require.NoError(b, err)
	program, err := os.ReadFile(timer)
	require.NoError(b, err)
	command := node.AsPacemaker(program, name, meta...)
	return func() sample { return parseSample(b, node.Run(command...), wantCode) }
}

// lifeCycle runs a lone node's actions, from start to stop.
type lifeCycle struct {
	lab     *pcs.Lab
	actions map[string]func() sample
	samples map[string][]sample
}

var lifeCycleActions = []string{"start", "notify", "promote", "monitor", "demote", "stop"}

func newLifeCycle(b *testing.B, agent pcs.Agent) *lifeCycle {
	lab := benchLab(b, cloudSize, pcs.Options{Size: 1, Agent: agent})
	lab.Disable()
	lab.Pcs("property set maintenance-mode=true")
	lab.Run("ip", "addr", "add", lab.MasterIP().String()+"/32", "dev", "eth0")
	c := &lifeCycle{lab, map[string]func() sample{}, map[string][]sample{}}
	for _, name := range lifeCycleActions {
		c.actions[name] = action(b, lab.Nodes[0], name, 0)
	}
	c.actions["notify"] = action(b, lab.Nodes[0], "notify", 0, "notify_type=pre", "notify_operation=promote", "notify_promote_uname=n1")
	monitor := action(b, lab.Nodes[0], "monitor", 8, "interval=10000", "role=Promoted")
	c.actions["monitor"] = func() sample {
		first := monitor()
		time.Sleep(time.Second) // ours leaves its look at the cluster until the VIP has moved
		return sample{time: first.time + monitor().time + monitor().time}
	}
	return c
}

// run lets the master serve before it is demoted: it takes a write, and northd
// passes that on. Demote would otherwise time the servers' first dump to northd.
func (c *lifeCycle) run() (total sample) {
	for _, name := range lifeCycleActions {
		run := c.actions[name]()
		c.samples[name], total.time = append(c.samples[name], run), total.time+run.time
		if name == "promote" {
			c.lab.Run("ovn-nbctl", "--timeout=60", "--wait=sb", "ls-add")
		}
	}
	return total
}

func (c *lifeCycle) String() string {
	var parts []string
	for _, name := range lifeCycleActions {
		parts = append(parts, fmt.Sprint(name, " ", medianOf(c.samples[name]).time.Milliseconds()))
	}
	return strings.Join(parts, ", ")
}

func BenchmarkCostLifeCycle(b *testing.B) {
	ours, shell := newLifeCycle(b, ""), newLifeCycle(b, pcs.ShellAgent)

	m := inTurn(15, ours.run, shell.run)

	speed := ratio(m[1].time, m[0].time)
	report(b, speed >= 2, "the actions from start to stop: %s (%v); shell agent %s (%v): %.2f times faster",
		m[0].spread(), ours, m[1].spread(), shell, speed)
	m = []sample{medianOf(ours.samples["monitor"]), medianOf(shell.samples["monitor"])}
	speed = ratio(m[1].time, m[0].time)
	report(b, speed >= 3, "the first three monitors after a promotion: %s; shell agent %s: %.1f times faster",
		m[0].spread(), m[1].spread(), speed)
}
