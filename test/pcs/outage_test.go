package pcs_test

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

var outageFaults = flag.String("outages", "", "a pattern for the faults that the benchmarks of a failover try")

const baselineAgent pcs.Agent = "testdata/baseline.sh"

type outageFault struct {
	name   string
	trials int
	// share is the most that our time may be of the shell agent's, above the baseline if there is one.
	// It is 0 for a fault that an agent which does nothing cannot come through.
	share float64
	// token is Corosync's from this fault on, unless it is 0.
	token time.Duration
	cause func(*pcs.Lab, *pcs.Node) (undo func())
}

func (f outageFault) isLeftOut() bool { return !regexp.MustCompile(*outageFaults).MatchString(f.name) }

// killNBAcrossTheInterval spreads each lab's kills evenly over the interval of its master's monitor.
// The shell agent notices a dead server only there, and trials of a steady length would all fall at one point of it.
func killNBAcrossTheInterval(b *testing.B, trials int) func(*pcs.Lab, *pcs.Node) func() {
	const interval = 10 * time.Second
	step := interval / time.Duration(trials)
	kills := map[*pcs.Lab]int{}
	return func(lab *pcs.Lab, master *pcs.Node) func() {
		at := firstMonitorOf(b, lab, master).Add(step/2 + time.Duration(kills[lab])*step)
		for at.Before(time.Now()) {
			at = at.Add(interval)
		}
		time.Sleep(time.Until(at))
		master.Signal("KILL", master.Pids("ovsdb-server", "ovnnb_db")...)
		kills[lab]++
		return func() {}
	}
}

// firstMonitorOf returns when the master's monitors began, which is after the notification of its last promotion.
func firstMonitorOf(b *testing.B, lab *pcs.Lab, master *pcs.Node) (began time.Time) {
	var previous string
	for _, action := range lab.Actions() {
		if action.Node != master || action.Resource != pcs.Resource {
			continue
		}
		if previous == "promote" {
			began = action.Ended
		}
		previous = action.Name
	}
	require.False(b, began.IsZero(), "the master's log has no promotion")
	return began
}

// BenchmarkOutageOfAFailover reports the time for which writes stop, under both agents and under one that does nothing.
// Their clusters run side by side, and only one has a fault at a time.
func BenchmarkOutageOfAFailover(b *testing.B) {
	var labs []*pcs.Lab
	for _, agent := range []pcs.Agent{"", pcs.ShellAgent, baselineAgent} {
		lab := pcs.New(b, equip(b, pcs.Options{Agent: agent, Patience: 10 * time.Minute}))
		if labs = append(labs, lab); agent == baselineAgent {
			lab.Deploy()
		} else {
			lab.Populate(cloudSize)
		}
	}
	powerOff := func(_ *pcs.Lab, master *pcs.Node) func() { master.PowerOff(); return func() {} }
	for _, fault := range []outageFault{
		{"switchover", 7, 0.37, 0, func(lab *pcs.Lab, master *pcs.Node) func() { return switchOver(lab, master, 0) }},
		{"NB killed", 5, 0, 0, killNBAcrossTheInterval(b, 5)},
		{"power loss", 5, 0.33, 0, powerOff},
		{"power loss with TripleO's token", 5, 0.33, 10 * time.Second, powerOff},
	} {
		if fault.isLeftOut() {
			continue
		}
		for _, lab := range labs {
			if fault.token > 0 {
				lab.SetToken(fault.token)
			}
		}
		sides := slices.DeleteFunc(slices.Clone(labs), func(lab *pcs.Lab) bool { return lab.Agent == baselineAgent && fault.share == 0 })
		m, parts := medianOutages(sides, fault)
		if fault.share > 0 {
			above := ratio(m[0].time-m[2].time, m[1].time-m[2].time)
			report(b, above <= fault.share, "%s: %.2f of the shell agent's outage, and %.2f of its time above the baseline%s",
				fault.name, ratio(m[0].time, m[1].time), above, parts)
		} else {
			report(b, m[0].time <= m[1].time, "%s: %.2f of the shell agent's outage%s", fault.name, ratio(m[0].time, m[1].time), parts)
		}
	}
}

// medianOutages takes the clusters in turn, and then brings them all back to rest.
func medianOutages(labs []*pcs.Lab, fault outageFault) (totals []sample, parts string) {
	runs := make([][4][]sample, len(labs))
	for range fault.trials {
		var mends []func()
		for i, lab := range labs {
			from, to, mend := outageOf(lab, fault.cause)
			mends = append(mends, mend)
			agent, tail := partsOf(lab, from, to)
			for j, part := range []time.Duration{to.Sub(from), to.Sub(from) - agent - tail, agent, tail} {
				runs[i][j] = append(runs[i][j], sample{time: part})
			}
			time.Sleep(time.Second)
		}
		var mending sync.WaitGroup
		for _, mend := range mends {
			mending.Go(mend)
		}
		mending.Wait()
		time.Sleep(2 * time.Second)
	}
	for i, run := range runs {
		ms := func(j int) int64 { return medianOf(run[j]).time.Milliseconds() }
		totals = append(totals, medianOf(run[0]))
		parts += fmt.Sprintf("\n          %-11s  %s: Pacemaker %d ms, the agent %d ms, the listener and the client %d ms",
			[]string{"ovndb-ocf", "shell agent", "baseline"}[i], totals[i].spread(), ms(1), ms(2), ms(3))
	}
	return totals, parts
}

// outageOf returns the two acknowledgements between which writes stopped, and the way back to a whole cluster.
func outageOf(lab *pcs.Lab, cause func(*pcs.Lab, *pcs.Node) (undo func())) (from, to time.Time, mend func()) {
	master := lab.AwaitMaster()
	writer := lab.StartWriter()
	defer writer.Stop()
	if lab.Agent == baselineAgent {
		for _, node := range lab.Others(master) {
			node.Run("ovn-nbctl", "ls-add", writer.Switch)
		}
	}
	promotions := func() (count int) {
		for _, action := range lab.Actions() {
			if action.Name == "promote" {
				count++
			}
		}
		return count
	}
	before := promotions()
	undo := cause(lab, master)
	lab.Await("a promotion", func() error {
		if promotions() == before {
			return errors.New("there is none")
		}
		return nil
	})
	lab.AwaitMaster()
	writer.AwaitWrites()
	acks := writer.Acks()
	for i := 1; i < len(acks); i++ {
		if acks[i].At.Sub(acks[i-1].At) > to.Sub(from) {
			from, to = acks[i-1].At, acks[i].At
		}
	}
	return from, to, func() {
		undo()
		if lab.Boot(lab.Nodes...); lab.Agent != baselineAgent {
			awaitFollowers(lab)
			return
		}
		for _, node := range lab.Nodes {
			lab.Await("a server", func() error { return expect("nb_cfg")(node.Try("ovn-nbctl", "list", "NB_Global")) })
		}
	}
}

// awaitFollowers waits until every node gets the master's writes.
func awaitFollowers(lab *pcs.Lab) {
	writer := lab.StartWriter()
	defer writer.Stop()
	writer.SetPause(200 * time.Millisecond)
	writer.AwaitOn(lab.Nodes...)
}

// partsOf returns for how much of an outage some action of the agent ran, and how long it lasted once the VIP had arrived.
func partsOf(lab *pcs.Lab, from, to time.Time) (agent, tail time.Duration) {
	actions := lab.Actions()
	for _, action := range actions {
		if action.Resource == "vip" && action.Name == "start" && action.Ended.After(from) && action.Ended.Before(to) {
			tail = to.Sub(action.Ended)
		}
	}
	for at := from; at.Before(to.Add(-tail)); at = at.Add(time.Millisecond) {
		wasRunning := func(a pcs.Action) bool { return a.Resource == pcs.Resource && a.Began.Before(at) && a.Ended.After(at) }
		if slices.ContainsFunc(actions, wasRunning) {
			agent += time.Millisecond
		}
	}
	return agent, tail
}
