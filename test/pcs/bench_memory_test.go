package pcs_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// BenchmarkCostInMemory compares the resident sets (RSS) of all our processes on a node with that of its SB's server.
// No northd runs, since it would take as much memory as SB.
func BenchmarkCostInMemory(b *testing.B) {
	const patience = 30 * time.Minute
	for _, ports := range []int{22_000, 220_000} {
		b.Run(fmt.Sprint("sentry/", ports), func(b *testing.B) {
			options := pcs.Options{Size: 1, LoadBalancer: true, Parameters: []string{"manage_northd=no"}, Patience: patience}
			lab := benchLab(b, ports, options)
			benchMemory(b, lab, "sentry", fmt.Sprintf("the sentry at %d ports", ports))
		})
	}
	b.Run("raft/22000", func(b *testing.B) {
		dir := benchCloud(b, 22_000)
		lab := pcs.New(b, equip(b, pcs.Options{Size: 1, Bare: true, Raft: true, Patience: patience}))
		node := lab.Nodes[0]
		node.WriteFile(pcs.NBFile, []byte(testenv.ReadFile(b, dir+"/ovnnb_db.db")), 0o640)
		node.WriteFile(pcs.SBFile, []byte(testenv.ReadFile(b, dir+"/ovnsb_db.db")), 0o640)
		node.RunMembers("--bootstrap --peers " + lab.Remotes(pcs.NBPort, node))
		lab.AwaitCluster(node)
		benchMemory(b, lab, "watcher", "both members' raft run and their watchers at 22000 ports")
	})
}

// benchMemory has the processes that run one of our commands start anew for each trial. The first is of those that it finds.
func benchMemory(b *testing.B, lab *pcs.Lab, command, what string) {
	const trials, share = 5, 0.2
	node := lab.Nodes[0]
	var ours, server []int
	for trial := range trials {
		if trial > 0 {
			pids := node.Pids("ovndb-ocf", command)
			node.Signal("TERM", pids...)
			node.AwaitExit(pids...)
		}
		ours = append(ours, awaitRest(b, lab).kB)
		server = append(server, usageOf(b, node, node.Pids("ovsdb-server", "ovnsb_db")...).kB)
	}
	worst := ratio(slices.Max(ours), slices.Min(server))
	report(b, worst <= share, "RSS of %s: %s; SB's server %s: no more than %.3f of that, at most %.2f",
		what, megabytes(ours), megabytes(server), worst, share)
}

// awaitRest waits until the brake is armed, for which all rows must have been read, and our processes use next to no CPU.
func awaitRest(b *testing.B, lab *pcs.Lab) (used processUsage) {
	const quiet = 3 * time.Second
	node := lab.Nodes[0]
	lab.Await("the brake to be armed", func() error {
		return expect(`^held\n$`)(node.Try("sh", "-c", `flock -sn "$0" true || echo held`, snapshotDir+"/.journal/nb/brake-armed.lock"))
	})
	lab.Await("our processes to rest", func() error {
		pids := residentsOn(node)
		before := usageOf(b, node, pids...)
		time.Sleep(quiet)
		used = usageOf(b, node, pids...)
		if spent := used.own - before.own; spent > time.Duration(len(pids))*cpuTick {
			return fmt.Errorf("they have used %v in %v", spent, quiet)
		}
		return nil
	})
	return used
}

func megabytes(kB []int) string {
	sorted := slices.Sorted(slices.Values(kB))
	return fmt.Sprintf("%d MB (%d to %d)", sorted[len(sorted)/2]>>10, sorted[0]>>10, sorted[len(sorted)-1]>>10)
}
