package pcs_test

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/testenv"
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
	writer := lab.StartWriter()
	writer.SetPause(time.Second)
	writer.AwaitOn(lab.Nodes...)
	writer.Stop()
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

// monitors returns a steady monitor of each role. Pacemaker's own stop meanwhile.
func monitors(b *testing.B, lab *pcs.Lab) [2]func() sample {
	master := lab.AwaitMaster()
	lab.Pcs("property set maintenance-mode=true")
	lab.AwaitMaster()
	return [2]func() sample{
		action(b, master, "monitor", 8, "interval=10000", "role=Promoted"), action(b, lab.Others(master)[0], "monitor", 0, "interval=30000", "role=Unpromoted"),
	}
}

const monitorRounds = 101

var roles = [2]string{"promoted", "unpromoted"}

func reportMonitor(what string, ours, shell sample) {
	speed := ratio(shell.time, ours.time)
	report(speed >= 10 && ours.kB < 20<<10 && 2*ours.forks < monitorRounds, "%s: %v, with another program in %d of %d runs; shell agent %v: %.1f times faster",
		what, ours, ours.forks, monitorRounds, shell, speed)
}

func BenchmarkCostMonitor(b *testing.B) {
	large := monitors(b, benchLab(b, 22_000, pcs.Options{Size: 2}))
	small := monitors(b, benchLab(b, cloudSize, pcs.Options{Size: 2}))
	shell := monitors(b, benchLab(b, cloudSize, pcs.Options{Size: 2, Agent: pcs.ShellAgent}))
	for i, role := range roles {
		// A server that has just resynced sorts its freed memory a little with each request.
		inTurn(2*monitorRounds, small[i], large[i])

		m := inTurn(monitorRounds, small[i], large[i], shell[i])

		reportMonitor(role+" monitor on the host", m[0], m[2])
		slower, larger := ratio(m[1].time, m[0].time), ratio(m[1].kB, m[0].kB)
		report(math.Abs(slower-1) <= 0.2 && math.Abs(larger-1) <= 0.2, "%s monitor at 22,000 ports: %v: %.2f times the time, %.2f times the memory", role, m[1], slower, larger)
	}
}

// lifeCycle runs a lone node's actions, from start to stop.
type lifeCycle struct {
	lab     *pcs.Lab
	actions map[string]func() sample
	samples map[string][]sample
}

var lifeCycleActions = []string{"start", "promote", "demote", "stop"}

func newLifeCycle(b *testing.B, agent pcs.Agent) *lifeCycle {
	lab := benchLab(b, cloudSize, pcs.Options{Size: 1, Agent: agent})
	lab.Disable()
	lab.Pcs("property set maintenance-mode=true")
	lab.Run("ip", "addr", "add", lab.MasterIP().String()+"/32", "dev", "eth0")
	c := &lifeCycle{lab, map[string]func() sample{}, map[string][]sample{}}
	for _, name := range lifeCycleActions {
		c.actions[name] = action(b, lab.Nodes[0], name, 0)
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
	report(speed >= 2, "start, promote, demote and stop: %d ms (%v); shell agent %d ms (%v): %.2f times faster",
		m[0].time.Milliseconds(), ours, m[1].time.Milliseconds(), shell, speed)
}

func BenchmarkCostInABundle(b *testing.B) {
	tags := [][]pcs.Image{{pcs.Image1, pcs.Image2}, {pcs.ShellImage, pcs.ShellImage2}}
	var labs []*pcs.Lab
	var retags []func() sample
	for _, images := range tags {
		lab := benchLab(b, cloudSize, pcs.Options{Bundle: &pcs.Bundle{Image: images[0], OnHost: true}})
		labs, retags = append(labs, lab), append(retags, func() sample {
			slices.Reverse(images)
			writer := lab.StartWriter()
			defer writer.Stop()
			writer.SetPause(200 * time.Millisecond)
			start := time.Now()
			lab.Retag(images[0])
			writer.AwaitWrites()
			outage := writer.Outage(start)
			lab.AwaitMaster()
			writer.AwaitOn(lab.Nodes...)
			return sample{time: outage}
		})
	}

	m := inTurn(5, retags...)

	report(m[0].time <= m[1].time, "write outage in a retag: %.1f s; shell agent %.1f s: %.2f times as long", m[0].time.Seconds(), m[1].time.Seconds(), ratio(m[0].time, m[1].time))
	ours, shell := monitors(b, labs[0]), monitors(b, labs[1])
	for i, role := range roles {
		m := inTurn(monitorRounds, ours[i], shell[i])
		reportMonitor(role+" monitor in a bundle", m[0], m[1])
	}
}
