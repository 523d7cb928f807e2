package pcs_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

var boundTrials = flag.Int("bound-trials", 5, "how often BenchmarkOutageUntilAPortIsBound tries each fault")

// BenchmarkOutageUntilAPortIsBound has one cluster at a time, since each keeps the cores busy.
func BenchmarkOutageUntilAPortIsBound(b *testing.B) {
	powerOff := func(lab *pcs.Lab, master *pcs.Node) func() {
		master.PowerOff()
		return func() { lab.Boot(master) }
	}
	faults := slices.DeleteFunc([]outageFault{
		{name: "switchover", share: 0.5, cause: func(lab *pcs.Lab, master *pcs.Node) func() { return switchOver(lab, master, 0) }},
		{name: "power loss", share: 0.7, cause: powerOff},
	}, outageFault.isLeftOut)
	results := make([][]boundPort, len(faults))
	for _, agent := range []pcs.Agent{"", pcs.ShellAgent} {
		b.Run(nameOf(agent), func(b *testing.B) {
			lab := benchLab(b, 22_000, pcs.Options{Agent: agent, Patience: 10 * time.Minute})
			for i, fault := range faults {
				var trials []boundPort
				for trial := range *boundTrials {
					isLast := i == len(faults)-1 && trial == *boundTrials-1
					trials = append(trials, timeBoundPort(b, lab, fault.cause, !isLast))
				}
				median := medianBoundPort(trials)
				results[i] = append(results[i], median)
				fmt.Printf("%s, %s: the timeline of the median trial%s\n", nameOf(agent), fault.name, median.timeline)
			}
		})
	}
	for i, fault := range faults {
		require.Len(b, results[i], 2)
		ours, shell := results[i][0], results[i][1]
		share := ratio(ours.bound.time, shell.bound.time)
		report(b, share <= fault.share, "%s to a bound port, at 22,000 ports: %.2f of the shell agent's\n%11s: %v\n%11s: %v",
			fault.name, share, nameOf(""), ours, nameOf(pcs.ShellAgent), shell)
	}
}

func nameOf(agent pcs.Agent) string {
	if agent == pcs.ShellAgent {
		return "shell agent"
	}
	return "ovndb-ocf"
}

// boundPort is how long after a fault a new port was written, was bound, and was in the SB of every node that runs.
type boundPort struct {
	written, bound, copied sample
	timeline               string
}

func (p boundPort) String() string {
	return fmt.Sprintf("bound after %s; written after %s; on the followers after %s",
		p.bound.spread(), p.written.spread(), p.copied.spread())
}

func medianBoundPort(trials []boundPort) boundPort {
	slices.SortFunc(trials, func(a, b boundPort) int { return cmp.Compare(a.bound.time, b.bound.time) })
	var written, bound, copied []sample
	for _, trial := range trials {
		written, bound, copied = append(written, trial.written), append(bound, trial.bound), append(copied, trial.copied)
	}
	return boundPort{medianOf(written), medianOf(bound), medianOf(copied), trials[len(trials)/2].timeline}
}

func timeBoundPort(b *testing.B, lab *pcs.Lab, cause func(*pcs.Lab, *pcs.Node) (undo func()), mends bool) boundPort {
	old := lab.AwaitMaster()
	warmUp(lab, old)
	began := time.Now()
	undo := cause(lab, old)
	written, bound := bindThroughTheVIP(b, lab)
	lab.AwaitMaster(lab.Others(old)...)
	awaitSameSB(lab, slices.DeleteFunc(slices.Clone(lab.Nodes), func(node *pcs.Node) bool { return !node.IsOn() }))
	copied := time.Now()
	timeline := lab.Timeline(began,
		pcs.Event{At: written, Node: "client", What: "THE PORT IS WRITTEN"},
		pcs.Event{At: bound, Node: "client", What: "THE PORT IS BOUND"},
		pcs.Event{At: copied, Node: "client", What: "every SB has it"})
	if mends {
		undo()
	}
	return boundPort{sample{time: written.Sub(began)}, sample{time: bound.Sub(began)}, sample{time: copied.Sub(began)}, timeline}
}

// warmUp is the warm-up of either agent: every node has the master's SB, and the daemons have done their work.
func warmUp(lab *pcs.Lab, master *pcs.Node) {
	lab.Await("a binding", func() error { return bindNewPort(master) })
	awaitSameSB(lab, lab.Nodes)
	if lab.Agent != pcs.ShellAgent {
		awaitStandbys(lab, master)
	}
	lab.AwaitIdleDaemons()
}

// bindThroughTheVIP is a client such as Neutron. It waits for its server to stop taking writes, adds a port
// as soon as the VIP takes one again, and then does as "ovn-nbctl --wait=sb".
func bindThroughTheVIP(b *testing.B, lab *pcs.Lab) (written, bound time.Time) {
	const pause = 20 * time.Millisecond
	ctx, cancel := context.WithTimeout(b.Context(), lab.Patience)
	defer cancel()
	for conn := dialWritable(ctx, lab); conn != nil; conn = dialWritable(ctx, lab) {
		conn.Close()
		time.Sleep(pause)
	}
	conn := dialWritable(ctx, lab)
	for ; conn == nil; conn = dialWritable(ctx, lab) {
		require.NoError(b, process.Sleep(ctx, pause))
	}
	defer conn.Close()
	everyRow := ovsdb.Where{}
	results, err := conn.Transact(ctx, pcs.NB,
		ovsdb.Insert("Logical_Switch_Port", "p", ovsdb.Columns{"name": ovsdb.RandomUUID().String()}),
		ovsdb.AddRef("Logical_Switch", ovsdb.Where{{"name", "==", "s0"}}, "ports", ovsdb.Named("p")),
		ovsdb.Operation{"op": "mutate", "table": "NB_Global", "where": everyRow, "mutations": [][3]any{{"nb_cfg", "+=", 1}}},
		ovsdb.Select("NB_Global", "nb_cfg"))
	require.NoError(b, err)
	require.Equal(b, 1, results[1].Count)
	written = time.Now()
	wanted := results[3].Rows[0]["nb_cfg"].Text()
	for {
		results, err = conn.Transact(ctx, pcs.NB, ovsdb.Select("NB_Global", "sb_cfg"))
		require.NoError(b, err)
		if results[0].Rows[0]["sb_cfg"].Text() == wanted {
			return written, time.Now()
		}
		time.Sleep(pause)
	}
}

// dialWritable returns nil unless NB takes writes at the VIP.
func dialWritable(ctx context.Context, lab *pcs.Lab) *ovsdb.Conn {
	dialing, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	conn, err := lab.Dial(dialing, pcs.NBPort)
	if err != nil {
		return nil
	}
	asking, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	isWritable, err := conn.IsWritable(asking, pcs.NB, "Connection")
	if err != nil || !isWritable {
		conn.Close()
		return nil
	}
	return conn
}

func bindNewPort(master *pcs.Node) error {
	port := ovsdb.RandomUUID().String()
	_, err := master.Try("ovn-nbctl", "--timeout=120", "--wait=sb", "--", "--may-exist", "ls-add", "s0", "--", "lsp-add", "s0", port)
	return err
}

// awaitSameSB waits until the SB of each of the nodes has northd's answer to the last write.
func awaitSameSB(lab *pcs.Lab, nodes []*pcs.Node) {
	awaitSameRows(lab, "SB", nodes, func(node *pcs.Node) (map[string]string, error) { return node.Rows(pcs.SB, "SB_Global", "nb_cfg") })
}

// awaitSameRows waits until a function reads the same on each of the nodes.
func awaitSameRows(lab *pcs.Lab, what string, nodes []*pcs.Node, read func(*pcs.Node) (map[string]string, error)) {
	lab.Await(what+" on every node", func() error {
		want, err := read(nodes[0])
		for _, node := range nodes[1:] {
			got, failure := read(node)
			if err = errors.Join(err, failure); err == nil && !maps.Equal(want, got) {
				err = fmt.Errorf("%s has %.200s, not %.200s", node, fmt.Sprint(got), fmt.Sprint(want))
			}
		}
		return err
	})
}
