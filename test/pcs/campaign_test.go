//go:build campaign

package pcs_test

import (
	"errors"
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

var (
	chaosSeed   = flag.Uint64("seed", 1, "the seed of the chaos")
	chaosFaults = flag.Int("faults", 100, "how many faults the chaos causes")
	chaosLimit  = flag.Duration("limit", time.Hour, "when the chaos stops causing faults")
)

// crashWindow is how long before a master's crash a lost write may have been
// acknowledged here, where a follower is always in sync: replication's delay.
const crashWindow = 2 * time.Second

type chaosFault struct {
	name string
	// crashes says that the fault may lose the last writes, if it hits the master.
	crashes bool
	// alerts are those that it explains.
	alerts []pcs.Alert
	cause  func(*pcs.Node)
}

// The alerts that a kind of fault explains under active/backup.
var (
	movedAlerts  = []pcs.Alert{"OVNDBFrequentFailovers"}
	crashAlerts  = []pcs.Alert{"OVNDBFrequentFailovers", "OVNDBLostWrites", "OVNDBNoMaster", "OVNDBCritical"}
	damageAlerts = []pcs.Alert{"OVNDBFileDamaged", "OVNDBFileWasDamaged"}
	northdAlerts = []pcs.Alert{"OVNDBNorthdStalled"}
	sentryAlerts = []pcs.Alert{"OVNDBRecorderStopped"}
	cutOffAlerts = []pcs.Alert{"OVNDBFollowerOutOfSync"}
)

func chaosFaultsOf(lab *pcs.Lab, writer *pcs.Writer, r *rand.Rand) []chaosFault {
	signal := func(signal, program, hint string) func(*pcs.Node) {
		return func(n *pcs.Node) {
			if pids := n.Pids(program, hint); len(pids) > 0 {
				n.Signal(signal, pids...)
				n.AwaitExit(pids...)
			}
		}
	}
	standby := func(n *pcs.Node, meanwhile func()) {
		lab.Run("crm_attribute", "-N", n.Name, "-n", "standby", "-v", "on")
		lab.AwaitStopped(n)
		meanwhile()
		lab.Run("crm_attribute", "-N", n.Name, "-n", "standby", "-D")
	}
	awaitFencing := func(cause func()) {
		before := len(lab.Fenced())
		cause()
		lab.Await("fencing", func() error {
			if len(lab.Fenced()) == before {
				return errors.New("no node is fenced")
			}
			return nil
		})
	}
	untilFenced := func(n *pcs.Node, cause func()) {
		awaitFencing(cause)
		lab.AwaitMaster(lab.Others(n)...)
	}
	return []chaosFault{
		{"power loss", true, crashAlerts, func(n *pcs.Node) { untilFenced(n, n.PowerOff) }},
		{"power loss and a new disk", true, crashAlerts, func(n *pcs.Node) { untilFenced(n, n.PowerOff); n.Wipe() }},
		{"partition", true, crashAlerts, func(n *pcs.Node) { untilFenced(n, n.Isolate) }},
		{"power loss with the others cut off", true, crashAlerts, func(n *pcs.Node) {
			for _, other := range lab.Others(n) {
				other.CutReplication()
			}
			time.Sleep(500 * time.Millisecond)
			// If the floor has risen, there is no master until the node returns.
			awaitFencing(func() {
				n.PowerOff()
				for _, other := range lab.Others(n) {
					other.MendReplication()
				}
			})
		}},
		{"NB killed", true, crashAlerts, signal("KILL", "ovsdb-server", "ovnnb_db")},
		{"SB killed", true, crashAlerts, signal("KILL", "ovsdb-server", "ovnsb_db")},
		{"NB frozen", true, crashAlerts, signal("STOP", "ovsdb-server", "ovnnb_db")},
		{"northd killed", false, northdAlerts, signal("KILL", "ovn-northd", "")},
		{"sentry killed", false, sentryAlerts, signal("KILL", "ovndb-ocf", "sentry")},
		{"standby", false, movedAlerts, func(n *pcs.Node) { standby(n, func() {}) }},
		{"restart with no files", false, movedAlerts, func(n *pcs.Node) { standby(n, n.Wipe) }},
		{"restart with a damaged file", false, slices.Concat(movedAlerts, damageAlerts), func(n *pcs.Node) {
			standby(n, func() { n.Damage([]string{pcs.NBFile, pcs.SBFile}[r.IntN(2)]) })
		}},
		{"move here", false, movedAlerts, lab.Move},
		{"replication cut", false, cutOffAlerts, func(n *pcs.Node) {
			n.CutReplication()
			for range 1 + r.IntN(20) {
				writer.AwaitWrites()
			}
			n.MendReplication()
		}},
		{"everything restarts", false, movedAlerts, func(*pcs.Node) { lab.Disable(); lab.Enable() }},
	}
}

func TestChaosUnderPacemaker(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})
	r := rand.New(rand.NewPCG(*chaosSeed, 0))
	writer := lab.StartWriter()
	writer.SetPause(250 * time.Millisecond)
	faults := chaosFaultsOf(lab, writer, r)
	oracle, checkAlerts := watchAlerts(t, lab)
	var crashes, lostDisks []time.Time
	undone := 0

	caused := 0
	for deadline := time.Now().Add(*chaosLimit); caused < *chaosFaults && time.Now().Before(deadline); caused++ {
		fault, victim := faults[r.IntN(len(faults))], master
		if r.IntN(2) == 0 {
			victim = lab.Others(master)[r.IntN(2)]
		}
		t.Logf("seed %d, fault %d: %s on %s; the master is %s", *chaosSeed, caused+1, fault.name, victim, master)
		if fault.crashes && victim == master {
			crashes = append(crashes, time.Now())
		}
		if strings.Contains(fault.name, "new disk") && victim == master {
			lostDisks = append(lostDisks, time.Now())
		}
		oracle.During(fault.alerts, func() {
			fault.cause(victim)
			lab.Boot(lab.Nodes...)
			writer.AwaitOn(lab.Nodes...)
			master = lab.AwaitMaster()
			undone += undoLostWrites(t, lab)
		})
	}
	checkAlerts()

	lost := writer.Lost()
	t.Logf("%d faults, %d of them crashes of the master; %d writes acknowledged, %d losses undone, %d writes lost",
		caused, len(crashes), len(writer.Acks()), undone, len(lost))
	assert.Equal(t, *chaosFaults, caused, "faults within the time limit")
	lab.AwaitMaster()
lost:
	for _, ack := range lost {
		for _, crash := range lostDisks {
			if crash.Sub(ack.At).Abs() < crashWindow {
				continue lost
			}
		}
		t.Errorf("%s, acknowledged at %v, is lost, although the master kept its disk", ack.Port, ack.At)
	}
}

// undoLostWrites does what status says, on each node that keeps some, and returns the number of losses.
func undoLostWrites(t *testing.T, lab *pcs.Lab) (losses int) {
	for _, node := range lab.Nodes {
		out, _ := node.Try("ovndb-ocf", "losses")
		for _, match := range regexp.MustCompile(`(?m)^(\w{8}) +open .*; `+node.Name+` keeps them`).FindAllStringSubmatch(out, -1) {
			t.Log(node.Run("ovndb-ocf", "undo", match[1], "--yes"))
			losses++
		}
	}
	return losses
}
