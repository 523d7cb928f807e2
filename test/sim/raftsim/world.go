// Package raftsim runs package raft's real Runner against a model of Raft, disks and the network, under seeded faults.
//
// oracle.go knows the truth, and holds the runner to the promises. There is one database and no Pacemaker, as on OSP17.
package raftsim

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strconv"
	"strings"
	"time"
)

// Mix is the kinds of fault in a schedule.
type Mix int

const (
	// Basic has crashes, cut links, slow nodes, and disks that are replaced, among three or five nodes.
	// The operator's commands in it are a figure to compare between releases.
	Basic Mix = iota
	// Full adds two nodes, one port's link alone, disks that are put back to an image, old members that return after
	// "raft recover", new addresses, maintenance, clean stops, compactions, and writes through a provisional cluster's socket.
	Full
	// Images is Full with many more images, taken at any moment, and disks that are put back to them.
	Images
	// Files is Images where half the time only the database's file is put back.
	Files
)

// Result is how a schedule went.
type Result struct {
	// Violation is empty if every promise held.
	Violation string
	// Writes counts those that were acknowledged, GivenUp the provisional clusters that were
	// set aside, and Commands what an operator had to do.
	Writes, GivenUp, Commands int
	// Losses counts those that were reported, and Doubtful those of them whose writes no client saw succeed.
	Losses, Doubtful int
}

// violation ends a schedule.
type violation string

// turn is the time in which each node takes one step, on average.
const turn = 250 * time.Millisecond

// world is the nodes of one schedule.
type world struct {
	*rand.Rand
	oracle
	mix   Mix
	nodes []*node
	// now counts steps.
	now, serial int
	// moved is the node that last got a step further, and movedAt when. LinksAt is when a link last changed.
	moved            *node
	movedAt, linksAt int
	// subnet changes when the nodes get new addresses.
	subnet     byte
	result     Result
	transcript *strings.Builder
}

// Run plays the schedule of a seed. If transcript is not nil, it tells the story there.
func Run(seed uint64, mix Mix, transcript *strings.Builder) (result Result) {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), mix: mix, transcript: transcript, oracle: newOracle()}
	sizes := []int{3, 3, 3, 3, 5}
	if mix != Basic {
		sizes = append(sizes, 2)
	}
	for i := range sizes[w.IntN(len(sizes))] {
		w.nodes = append(w.nodes, &node{world: w, number: i, disk: new(disk)})
	}
	w.assignAddresses()
	defer func() {
		cause := recover()
		broken, isViolation := cause.(violation)
		if cause != nil && !isViolation {
			broken = violation(fmt.Sprint("panic: ", cause, "\n", string(debug.Stack())))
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

// newID returns an ID for a cluster, a server, an entry or a lineage, in the four digits that OVS shows.
func (w *world) newID() string {
	w.serial++
	return strconv.FormatInt(int64(0x1000+w.serial), 16)
}

func (w *world) anyNode() *node { return w.nodes[w.IntN(len(w.nodes))] }

func (w *world) stepTime() time.Duration { return turn / time.Duration(len(w.nodes)) }

// step lets one node's "raft run", its server or its service manager do one thing.
func (w *world) step() {
	w.now++
	switch n := w.anyNode(); {
	case n.process == nil:
		if n.hasFailed && !n.inMaintenance {
			n.start()
		}
	case n.slow && w.chance(0.9):
	case n.server != nil && w.chance(0.4):
		n.server.step()
	case w.now >= n.process.wakesAt:
		n.resume()
	}
}
