// Package sim runs the agent's real actions against a model of Pacemaker, the
// CIB and ovsdb-server, under seeded faults.
//
// The model knows the truth, which the agent never sees: what was acknowledged,
// and what each fault did. oracle.go holds the agent to the promises with it.
// Actions of one phase run in a random order, one at a time.
package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parameters"
)

var (
	epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	vip   = netip.MustParseAddr("192.0.2.100")
)

// violation ends a schedule.
type violation string

// world is one cluster, in one schedule.
type world struct {
	*rand.Rand
	now    time.Time
	config parameters.Config
	nodes  []*node
	cib    properties
	// faults is how many kinds there are.
	faults int
	// backups holds what the CIB can go back to.
	backups  []properties
	disabled bool
	// maintenance stops Pacemaker's actions and monitors.
	maintenance bool
	vipOn       *node
	// changed says that the CIB has changed, which aborts a transition.
	changed bool

	setting
	oracle
	weather
	serial     int
	result     Result
	transcript *strings.Builder
}

type properties struct {
	witness    *guard.Witness
	lastMaster guard.Node
	acceptance *guard.Acceptance
}

// Result is how a schedule went.
type Result struct {
	// Violation is empty if every promise held.
	Violation  string
	Promotions int
	Refusals   int
	// Accepts counts the times that the cluster needed an operator, and Needless those in which a sound copy had every write.
	Accepts, Needless int
	// Losses counts the copies that were kept for their lost writes.
	Losses int
}

// Run plays the schedule of a seed with some of the guard's rules switched off.
// If transcript is not nil, it tells the story there.
func Run(seed uint64, disabled []guard.Code, transcript *strings.Builder) Result {
	return run(seed, allFaults, settingOf(seed), disabled, transcript)
}

// RunPlain is Run in the plain setting. What a seed plays there does not change when a setting is added.
func RunPlain(seed uint64, transcript *strings.Builder) Result {
	return run(seed, allFaults, plain, nil, transcript)
}

// RunBasic is Run without the faults of SB's link, maintenance, images and frozen followers.
// Its outages are a figure to compare between releases.
func RunBasic(seed uint64, disabled []guard.Code, transcript *strings.Builder) Result {
	return run(seed, basicFaults, settingOf(seed), disabled, transcript)
}

// setting is what a schedule is played in.
type setting struct {
	// firstPorts is the cloud's size. Only in a large one does SB follow a new master noticeably later than NB.
	firstPorts int
	// namesChosen says that notifications name the node that is to be promoted.
	namesChosen bool
}

var plain = setting{firstPorts: 100}

func settingOf(seed uint64) setting {
	settings := []setting{plain, {100, true}, {4000, true}, {22_000, true}}
	return settings[seed%uint64(len(settings))]
}

func newWorld(seed uint64, setting setting, disabled []guard.Code, transcript *strings.Builder) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), now: epoch, setting: setting, transcript: transcript}
	w.config.Network.MasterIP, w.config.Network.MasterIPOnly = vip, true
	w.config.ManageNorthd, w.config.SnapshotInterval = true, time.Hour
	w.config.Policy = guard.Policy{Patience: time.Minute, Disabled: disabled}
	for i := range []byte{3, 3, 3, 3, 2}[w.IntN(5)] {
		address := netip.AddrFrom4([4]byte{192, 0, 2, i + 1})
		w.nodes = append(w.nodes, &node{world: w, name: guard.Node('a' + rune(i)), address: address, on: true})
	}
	return w
}

func run(seed uint64, faults int, setting setting, disabled []guard.Code, transcript *strings.Builder) (result Result) {
	w := newWorld(seed, setting, disabled, transcript)
	w.faults = faults
	defer func() {
		cause := recover()
		broken, isViolation := cause.(violation)
		if cause != nil && !isViolation {
			broken = violation(fmt.Sprint("panic: ", cause))
		}
		result = w.result
		result.Violation = string(broken)
	}()
	w.play()
	return result
}

func (w *world) say(format string, args ...any) {
	if w.transcript != nil {
		fmt.Fprintf(w.transcript, "%8.2fs  %s\n", w.now.Sub(epoch).Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) fail(format string, args ...any) {
	w.say("VIOLATION: "+format, args...)
	panic(violation(fmt.Sprintf(format, args...)))
}

func (w *world) chance(p float64) bool { return w.Float64() < p }

func (w *world) next() int {
	w.serial++
	return w.serial
}

func (w *world) anyNode() *node { return w.nodes[w.IntN(len(w.nodes))] }

// pass lets time go by, in which servers connect and replicate.
func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	for _, n := range w.nodes {
		n.replicate()
		n.answerLate()
	}
}

// clock is an action's view of time.
type clock struct {
	*world
	deadline time.Time
}

func (c clock) Now() time.Time { return c.now }

func (c clock) Sleep(_ context.Context, d time.Duration) error {
	// Long waits poll less often here than in life, to keep schedules short.
	if d >= 100*time.Millisecond {
		d *= 5
	}
	if c.pass(d); c.now.After(c.deadline) {
		return context.DeadlineExceeded
	}
	return nil
}
