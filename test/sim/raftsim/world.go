// Package raftsim runs package raftguard's real rules against a model of
// "raft run" and of Raft, under seeded faults.
//
// runner.go and maintainer.go follow package raft function by function, and must
// change when it does. oracle.go knows the truth, and holds the rules to the promises.
// There is one database and no Pacemaker, as on OSP17.
package raftsim

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
)

// Rules are those that a test may replace, to show that they are needed.
type Rules struct {
	Decide  func(raftguard.Startup) raftguard.Plan
	MayOpen func(members, nodes int) bool
}

// RealRules returns the product's.
func RealRules() Rules { return Rules{raftguard.Startup.Decide, raftguard.MayOpen} }

// Result is how a schedule went.
type Result struct {
	// Violation is empty if every promise held.
	Violation string
	// Writes counts those that were acknowledged, GivenUp the provisional clusters that were
	// set aside, and Commands what an operator had to do.
	Writes, GivenUp, Commands int
}

// violation ends a schedule.
type violation string

// world is the nodes of one schedule.
type world struct {
	*rand.Rand
	oracle
	rules Rules
	nodes []*node
	// now counts steps.
	now, serial int
	// moved is the node that last got a step further, and movedAt when.
	moved      *node
	movedAt    int
	result     Result
	transcript *strings.Builder
}

// Run plays the schedule of a seed. If transcript is not nil, it tells the story there.
func Run(seed uint64, rules Rules, transcript *strings.Builder) (result Result) {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), rules: rules, transcript: transcript, oracle: newOracle()}
	for i := range []byte{3, 3, 3, 3, 5}[w.IntN(5)] {
		w.nodes = append(w.nodes, &node{world: w, number: int(i), address: netip.AddrFrom4([4]byte{192, 0, 2, i + 1}), disk: new(disk)})
	}
	defer func() {
		cause := recover()
		broken, isViolation := cause.(violation)
		if cause != nil && !isViolation {
			broken = violation(fmt.Sprint("panic: ", cause))
		}
		for _, n := range w.nodes {
			n.crash()
		}
		result = w.result
		result.Violation = string(broken)
	}()
	w.play()
	return result
}

func (w *world) say(format string, args ...any) {
	if w.transcript != nil {
		fmt.Fprintf(w.transcript, "%6d  %s\n", w.now, fmt.Sprintf(format, args...))
	}
}

// report tells of a step that takes a node further. Faults are likeliest right after one.
func (n *node) report(format string, args ...any) {
	n.moved, n.movedAt = n, n.now
	n.say(format, args...)
}

func (w *world) fail(format string, args ...any) {
	w.say("VIOLATION: "+format, args...)
	panic(violation(fmt.Sprintf(format, args...)))
}

func (w *world) chance(p float64) bool { return w.Float64() < p }

// newID returns an ID for a cluster, a server or a lineage, in the four digits that OVS shows.
func (w *world) newID() string {
	w.serial++
	return fmt.Sprintf("%04x", w.serial)
}

func (w *world) anyNode() *node { return w.nodes[w.IntN(len(w.nodes))] }

// step lets one node's "raft run", or its server, do one thing.
func (w *world) step() {
	w.now++
	switch n := w.anyNode(); {
	case n.runner == nil || n.slow && w.chance(0.9):
	case n.server != nil && w.chance(0.4):
		n.server.step()
	default:
		n.runner.resume()
	}
}
