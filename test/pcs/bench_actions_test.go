package pcs_test

import (
	"fmt"
	"os"
	"slices"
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
	reportNotification(b, "before a lone node's promotion", medianOf(ours.samples["notify"]), medianOf(shell.samples["notify"]))
}

// BenchmarkCostOfARoleChange goes by the times in Pacemaker's log. The two clusters switch over in turn,
// and then both wait for their monitors.
func BenchmarkCostOfARoleChange(b *testing.B) {
	const trials, monitors = 5, 3
	var labs []*pcs.Lab
	for _, agent := range []pcs.Agent{"", pcs.ShellAgent} {
		labs = append(labs, benchLab(b, cloudSize, pcs.Options{Agent: agent, LogsMonitors: true}))
	}
	var promoted, demoted [2][]sample
	for trial := range trials {
		var olds, masters [2]*pcs.Node
		began := time.Now()
		// Neither side always has its monitors beside the other's switchover.
		for _, i := range []int{trial % 2, 1 - trial%2} {
			olds[i] = labs[i].AwaitMaster()
			masters[i] = labs[i].Others(olds[i])[0]
			labs[i].Move(masters[i])
			labs[i].AwaitIdleDaemons()
		}
		for i, lab := range labs {
			promoted[i] = append(promoted[i], monitorsAfter(lab, masters[i], "promote", began, monitors))
			demoted[i] = append(demoted[i], monitorsAfter(lab, olds[i], "demote", began, monitors))
		}
	}
	for role, runs := range map[string][2][]sample{"promotion": promoted, "demotion": demoted} {
		ours, shell := medianOf(runs[0]), medianOf(runs[1])
		share := ratio(ours.time, shell.time)
		report(b, share <= 0.5, "the first three monitors after a %s, under Pacemaker: %s; shell agent %s: %.2f of that",
			role, ours.spread(), shell.spread(), share)
	}
	benchIdleNotifications(b, labs)
}

// monitorsAfter waits for the first monitors that follow an action, and sums their times.
func monitorsAfter(lab *pcs.Lab, node *pcs.Node, name string, since time.Time, count int) (total sample) {
	lab.Await("monitors", func() error {
		actions := slices.DeleteFunc(lab.Actions(), func(a pcs.Action) bool {
			return a.Node != node || a.Resource != pcs.Resource || a.Began.Before(since)
		})
		change := slices.IndexFunc(actions, func(a pcs.Action) bool { return a.Name == name })
		monitors := slices.DeleteFunc(actions[change+1:], func(a pcs.Action) bool { return a.Name != "monitor" })
		if change < 0 || len(monitors) < count {
			time.Sleep(time.Second)
			return fmt.Errorf("%s has had %d", node, len(monitors))
		}
		total = sample{}
		for _, monitor := range monitors[:count] {
			total.time += monitor.Ended.Sub(monitor.Began)
		}
		return nil
	})
	return total
}

// benchIdleNotifications tells the master and a follower that the third replica has stopped, which neither has to act on.
func benchIdleNotifications(b *testing.B, labs []*pcs.Lab) {
	for role, place := range map[string]int{"master": 0, "follower": 1} {
		var works []func() sample
		for _, lab := range labs {
			master := lab.AwaitMaster()
			nodes := append([]*pcs.Node{master}, lab.Others(master)...)
			works = append(works, action(b, nodes[place], "notify", 0, "notify_type=post", "notify_operation=stop",
				"notify_stop_uname="+nodes[2].Name, "notify_master_uname="+master.Name))
		}
		m := inTurn(15, works...)
		reportNotification(b, "on a "+role, m[0], m[1])
	}
}

func reportNotification(b *testing.B, where string, ours, shell sample) {
	share := ratio(ours.time, shell.time)
	report(b, share <= 1, "a notification with nothing to do, %s: %s; shell agent %s: %.2f of that",
		where, ours.spread(), shell.spread(), share)
}
