//go:build campaign

package pcs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// BenchmarkCostOfAWipe deletes every switch and router, beside plain servers, a real northd and the brake.
func BenchmarkCostOfAWipe(b *testing.B) {
	const ports, trials = 22_000, 5
	files := boundCloud(b, ports)
	var late, early wipeTimes
	for range trials {
		late.add(wipeOnce(b, files, true))
		early.add(wipeOnce(b, files, false))
	}
	report(b, medianOf(late.whole).time < 5*time.Second, "a wipe of %d ports that northd has answered, from that answer: %v", ports, late)
	report(b, medianOf(early.whole).time < time.Second, "a wipe of %d ports that northd has yet to answer, from the wipe: %v", ports, early)
}

// wipeTrial has the times until the hold is written, until the brake's last write of rows, and until it has seen SB whole and says so.
// If northd has changed no datapath, SB is whole once the brake has northd's lock.
type wipeTrial struct {
	held, whole, confirmed time.Duration
	hasNorthdActed         bool
	// serverCPU is what SB's server has used meanwhile, and ownCPU what the watch has.
	serverCPU, ownCPU time.Duration
}

type wipeTimes struct {
	held, whole, confirmed, serverCPU, ownCPU []sample
	northdActed                               int
}

func (w *wipeTimes) add(t wipeTrial) {
	w.held = append(w.held, sample{time: t.held})
	w.whole = append(w.whole, sample{time: t.whole})
	w.confirmed = append(w.confirmed, sample{time: t.confirmed})
	w.serverCPU = append(w.serverCPU, sample{time: t.serverCPU})
	w.ownCPU = append(w.ownCPU, sample{time: t.ownCPU})
	if t.hasNorthdActed {
		w.northdActed++
	}
}

func (w wipeTimes) String() string {
	spread := func(runs []sample) string { return medianOf(runs).spread() }
	return fmt.Sprintf("SB is whole and northd held after %s; the hold is written after %s, and says that instances keep their network "+
		"after %s; northd's answer reached SB in %d of %d trials; CPU of SB's server %s, and ours %s",
		spread(w.whole), spread(w.held), spread(w.confirmed), w.northdActed, len(w.whole), spread(w.serverCPU), spread(w.ownCPU))
}

// boundCloud returns a directory with benchCloud's files, in which the instances' ports are Neutron's, and bound. It is made once.
func boundCloud(b *testing.B, ports int) string {
	dir := filepath.Join(benchCache, fmt.Sprint(ports, "-bound"))
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	c := startCentral(b, benchCloud(b, ports))
	defer c.stop()
	isInstances := [3]any{"type", "==", ""}
	c.transact(ovn.NB, ovsdb.SetKey("Logical_Switch_Port", ovsdb.Where{isInstances}, "external_ids", ovn.RevisionKey, "1"))
	for key := 1; key <= portsEach; key++ {
		name := fmt.Sprint("compute", key)
		where := ovsdb.Where{isInstances, {"tunnel_key", "==", key}}
		c.transact(ovn.SB,
			ovsdb.Insert("Encap", "e", ovsdb.Columns{"type": "geneve", "ip": fmt.Sprint("192.0.2.", key), "chassis_name": name}),
			ovsdb.Insert("Chassis", "c", ovsdb.Columns{"name": name, "encaps": ovsdb.Named("e")}),
			ovsdb.Update("Port_Binding", where, ovsdb.Columns{"chassis": ovsdb.Named("c"), "up": true}))
	}
	c.awaitNorthd()
	c.awaitNorthd() // it has marked the ports as up, and answers that too
	partial := dir + ".partial"
	require.NoError(b, os.MkdirAll(partial, 0o755))
	for _, db := range ovn.Both {
		testenv.Run(b, "ovs-appctl", "-t", c.path(db, "ctl"), "ovsdb-server/compact")
		testenv.Run(b, "cp", c.path(db, "db"), partial)
	}
	require.NoError(b, os.Rename(partial, dir))
	return dir
}

// sbTimeline is when SB's clients have seen what.
type sbTimeline struct {
	sync.Mutex
	datapaths                               map[string]bool
	hold                                    brake.Hold
	answered, emptied, held, wrote, settled time.Time
}

func (l *sbTimeline) seeDatapaths(rows map[string]ovsdb.RowUpdate) {
	l.Lock()
	defer l.Unlock()
	for id, row := range rows {
		l.datapaths[id] = true
		if row.New == nil {
			delete(l.datapaths, id)
			l.answered = time.Now()
		}
	}
	if len(l.datapaths) == 0 {
		l.emptied = time.Now()
	}
}

func (l *sbTimeline) seeGlobal(rows map[string]ovsdb.RowUpdate) {
	l.Lock()
	defer l.Unlock()
	for _, row := range rows {
		hold := brake.StateIn(row.New["external_ids"]).Hold
		if hold == nil {
			continue
		}
		if l.held.IsZero() {
			l.held = time.Now()
		}
		if hold.Rounds > l.hold.Rounds {
			l.wrote = time.Now()
		}
		if hold.IsSettled() {
			l.settled = time.Now()
		}
		l.hold = *hold
	}
}

func (l *sbTimeline) hasPassed(moment *time.Time) func() bool {
	return func() bool {
		l.Lock()
		defer l.Unlock()
		return !moment.IsZero()
	}
}

// wipeOnce can keep the watch stopped until northd has emptied SB. That is the worst case, in which the brake has all its work ahead.
func wipeOnce(b *testing.B, files string, isLate bool) wipeTrial {
	c, agent := startCentral(b, files), string(equip(b, pcs.Options{}).Ours)
	defer c.stop()
	watch := c.start(agent, "watch")
	c.awaitNorthd()
	c.await("the brake", 200*time.Millisecond, func() bool {
		out, _ := c.command(agent, "brake", "status", "--json").Output() // it fails while the brake is not armed
		return strings.Contains(string(out), `"armed": true`)
	})
	bound, flows := c.served()
	line := &sbTimeline{datapaths: map[string]bool{}}
	c.monitor("Datapath_Binding", "tunnel_key", line.seeDatapaths)
	c.monitor("SB_Global", "external_ids", line.seeGlobal)
	c.await("the end of the watch's first work", 0, func() bool { return isIdle(b, watch) })

	if isLate {
		require.NoError(b, watch.Signal(syscall.SIGSTOP))
	}
	serverCPU, ownCPU := processorTime(b, c.servers[ovn.SB]), processorTime(b, watch)
	c.transact(ovn.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	began := time.Now()
	c.transact(ovn.NB, ovsdb.Delete("Logical_Router", ovsdb.Where{}))
	if isLate {
		c.await("northd's answer", time.Millisecond, line.hasPassed(&line.emptied))
		began, serverCPU = time.Now(), processorTime(b, c.servers[ovn.SB])
		require.NoError(b, watch.Signal(syscall.SIGCONT))
	}
	c.await("the hold", time.Millisecond, line.hasPassed(&line.held))
	// The brake's second process is started once the lock is taken.
	c.await("the lock", 5*time.Millisecond, func() bool { return hasChild(b, watch) })
	locked := time.Now()
	c.await("the revert", 10*time.Millisecond, line.hasPassed(&line.settled))
	serverCPU, ownCPU = processorTime(b, c.servers[ovn.SB])-serverCPU, processorTime(b, watch)-ownCPU

	boundAfter, flowsAfter := c.served()
	require.Equal(b, []int{bound, flows}, []int{boundAfter, flowsAfter}, "the bound ports and the flows")
	line.Lock()
	defer line.Unlock()
	require.True(b, line.hold.Reverted, line.hold.Outcome())
	require.Equal(b, bound, line.hold.Ports)
	trial := wipeTrial{
		held: line.held.Sub(began), whole: locked.Sub(began), confirmed: line.settled.Sub(began),
		hasNorthdActed: !line.answered.IsZero(), serverCPU: serverCPU, ownCPU: ownCPU,
	}
	if trial.hasNorthdActed {
		trial.whole = line.wrote.Sub(began)
	}
	return trial
}
