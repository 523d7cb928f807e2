package pcs_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

var outageFaults = flag.String("outages", "", "a pattern for the faults that BenchmarkOutage tries")

const floorAgent pcs.Agent = "testdata/floor.sh"

type outageFault struct {
	name   string
	trials int
	// hasFloor says that an agent which does nothing can come through it too.
	hasFloor bool
	cause    func(*pcs.Lab, *pcs.Node) (undo func())
}

func signalTo(signal, program string, hints ...string) func(*pcs.Lab, *pcs.Node) func() {
	return func(_ *pcs.Lab, master *pcs.Node) func() {
		master.Signal(signal, master.Pids(program, hints...)...)
		return func() {}
	}
}

// BenchmarkOutage reports the time for which writes stop, under both agents and under one that does nothing.
// Their clusters run side by side, and only one has a fault at a time.
func BenchmarkOutage(b *testing.B) {
	var labs []*pcs.Lab
	for _, agent := range []pcs.Agent{"", pcs.ShellAgent, floorAgent} {
		lab := pcs.New(b, equip(b, pcs.Options{Agent: agent, Patience: 10 * time.Minute}))
		if labs = append(labs, lab); agent == floorAgent {
			lab.Deploy()
		} else {
			lab.Populate(cloudSize)
		}
	}
	for _, fault := range []outageFault{
		{"switchover", 7, true, func(lab *pcs.Lab, master *pcs.Node) func() { return switchOver(lab, master, 0) }},
		{"power loss", 5, true, func(_ *pcs.Lab, master *pcs.Node) func() { master.PowerOff(); return func() {} }},
		{"NB killed", 5, false, signalTo("KILL", "ovsdb-server", "ovnnb_db")},
		{"NB frozen", 1, false, signalTo("STOP", "ovsdb-server", "ovnnb_db")},
	} {
		if !regexp.MustCompile(*outageFaults).MatchString(fault.name) {
			continue
		}
		m, parts := medianOutages(slices.DeleteFunc(slices.Clone(labs), func(lab *pcs.Lab) bool { return lab.Agent == floorAgent && !fault.hasFloor }), fault)
		if fault.hasFloor {
			above := ratio(m[0].time-m[2].time, m[1].time-m[2].time)
			report(above <= 0.5, "%s: %.2f of the shell agent's outage, and %.2f of its time above the floor%s", fault.name, ratio(m[0].time, m[1].time), above, parts)
		} else {
			report(m[0].time <= m[1].time, "%s: %.2f of the shell agent's outage%s", fault.name, ratio(m[0].time, m[1].time), parts)
		}
	}
}

// medianOutages takes the clusters in turn, so that each has come to rest before its next fault.
func medianOutages(labs []*pcs.Lab, fault outageFault) (totals []sample, parts string) {
	runs := make([][4][]sample, len(labs))
	for range fault.trials {
		for i, lab := range labs {
			from, to := outageOf(lab, fault.cause)
			agent, tail := partsOf(lab, from, to)
			for j, part := range []time.Duration{to.Sub(from), to.Sub(from) - agent - tail, agent, tail} {
				runs[i][j] = append(runs[i][j], sample{time: part})
			}
			time.Sleep(2 * time.Second)
		}
	}
	for i, run := range runs {
		ms := func(j int) int64 { return medianOf(run[j]).time.Milliseconds() }
		totals = append(totals, medianOf(run[0]))
		parts += fmt.Sprintf("\n          %-11s  %s: Pacemaker %d ms, the agent %d ms, the listener and the client %d ms",
			[]string{"ovndb-ocf", "shell agent", "floor"}[i], totals[i].spread(), ms(1), ms(2), ms(3))
	}
	return totals, parts
}

// outageOf returns the two acknowledgements between which writes stopped.
func outageOf(lab *pcs.Lab, cause func(*pcs.Lab, *pcs.Node) (undo func())) (from, to time.Time) {
	master := lab.AwaitMaster()
	writer := lab.StartWriter()
	defer writer.Stop()
	if lab.Agent == floorAgent {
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
	undo()
	if lab.Boot(lab.Nodes...); lab.Agent != floorAgent {
		writer.AwaitOn(lab.Nodes...)
		return from, to
	}
	for _, node := range lab.Nodes {
		lab.Await("a server", func() error { return expect("nb_cfg")(node.Try("ovn-nbctl", "list", "NB_Global")) })
	}
	return from, to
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
		if slices.ContainsFunc(actions, func(a pcs.Action) bool { return a.Resource == pcs.Resource && a.Began.Before(at) && a.Ended.After(at) }) {
			agent += time.Millisecond
		}
	}
	return agent, tail
}

// BenchmarkOutageUntilAPortIsBound has one cluster at a time, since each keeps a core busy.
func BenchmarkOutageUntilAPortIsBound(b *testing.B) {
	var m []sample
	for _, agent := range []pcs.Agent{"", pcs.ShellAgent} {
		b.Run(cmp.Or(filepath.Base(string(agent)), "ours"), func(b *testing.B) {
			lab := benchLab(b, 22_000, pcs.Options{Agent: agent, Patience: 10 * time.Minute})
			bind := func(node *pcs.Node) error {
				_, err := node.Try("ovn-nbctl", "--timeout=120", "--wait=sb", "lsp-add", "s0", ovsdb.RandomUUID().String())
				return err
			}
			m = append(m, inTurn(5, func() sample {
				old := lab.AwaitMaster()
				require.NoError(b, bind(old))
				began := time.Now()
				old.PowerOff()
				master := lab.AwaitMaster(lab.Others(old)...)
				lab.Await("a binding", func() error { return bind(master) })
				took := time.Since(began)
				lab.Boot(old)
				writer := lab.StartWriter()
				writer.SetPause(time.Second)
				writer.AwaitOn(lab.Nodes...)
				writer.Stop()
				return sample{time: took}
			})...)
		})
	}
	report(ratio(m[0].time, m[1].time) <= 0.7, "from a power loss to a new port's binding, at 22,000 ports: %s; shell agent %s: %.2f times as long", m[0].spread(), m[1].spread(), ratio(m[0].time, m[1].time))
}
