package pcs_test

import (
	"errors"
	"flag"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

var outageFaults = flag.String("outages", "", "a pattern for the faults that BenchmarkOutage tries")

// BenchmarkOutage reports the median time for which writes stop, under both
// agents. Their clusters run side by side, and only one has a fault at a time.
func BenchmarkOutage(b *testing.B) {
	labs := []*pcs.Lab{pcs.New(b, equip(b, pcs.Options{Agent: pcs.ShellAgent, Patience: 10 * time.Minute})), pcs.New(b, equip(b, pcs.Options{}))}
	for _, lab := range labs {
		lab.Populate(cloudSize)
	}
	signal := func(signal, program string, hints ...string) func(*pcs.Lab, *pcs.Node) func() {
		return func(_ *pcs.Lab, master *pcs.Node) func() {
			master.Signal(signal, master.Pids(program, hints...)...)
			return func() {}
		}
	}

	for _, fault := range []struct {
		name   string
		trials int
		cause  func(*pcs.Lab, *pcs.Node) (undo func())
	}{
		{"switchover", 7, func(lab *pcs.Lab, master *pcs.Node) func() { return switchOver(lab, master, 0) }},
		{"power loss", 5, func(_ *pcs.Lab, master *pcs.Node) func() { master.PowerOff(); return func() {} }},
		{"NB killed", 3, signal("KILL", "ovsdb-server", "ovnnb_db")},
		{"northd killed", 1, signal("KILL", "ovn-northd")},
		{"NB frozen", 1, signal("STOP", "ovsdb-server", "ovnnb_db")},
	} {
		if !regexp.MustCompile(*outageFaults).MatchString(fault.name) {
			continue
		}
		var medians [2]float64
		var fenced [2]int
		for i, lab := range labs {
			var outages []float64
			fenced[i] = -len(lab.Fenced())
			for range fault.trials {
				outages = append(outages, outageOf(lab, fault.cause).Seconds())
			}
			slices.Sort(outages)
			medians[i], fenced[i] = outages[len(outages)/2], fenced[i]+len(lab.Fenced())
		}
		b.Logf("%-13s  median of %d: shell %5.1f s (%d fenced), ours %4.1f s (%d fenced), ratio %.2f",
			fault.name, fault.trials, medians[0], fenced[0], medians[1], fenced[1], medians[1]/medians[0])
	}
}

func outageOf(lab *pcs.Lab, cause func(*pcs.Lab, *pcs.Node) (undo func())) time.Duration {
	master := lab.AwaitMaster()
	writer := lab.StartWriter()
	defer writer.Stop()
	northd, start := master.Pids("ovn-northd"), time.Now()
	undo := cause(lab, master)
	// Whatever the fault, recovery ends with another northd.
	lab.Await("recovery", func() error {
		if slices.Equal(northd, master.Pids("ovn-northd")) || len(master.Pids("ovn-northd")) == 0 && !anyNorthd(lab) {
			return errors.New("no new northd runs")
		}
		return nil
	})
	lab.AwaitMaster()
	writer.AwaitWrites()
	outage := writer.Outage(start)
	undo()
	lab.Boot(lab.Nodes...)
	writer.AwaitOn(lab.Nodes...)
	return outage
}

func anyNorthd(lab *pcs.Lab) bool {
	return slices.ContainsFunc(lab.Nodes, func(n *pcs.Node) bool { return len(n.Pids("ovn-northd")) > 0 })
}
