package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// replicated is a master and a follower that ship from cron, and the names of the switches that the master has.
type replicated struct {
	*rand.Rand
	nodes [2]shipped
	// clocks has how far ahead each server's is, and had how many of the switches each has.
	clocks   [2]time.Duration
	had      [2]int
	master   int
	switches []int
	written  int
}

func (r *replicated) apply(node int) {
	for _, id := range r.switches[r.had[node]:] {
		r.nodes[node].record(id, fmt.Sprint("random", id), time.Now().Add(r.clocks[node]))
	}
	r.had[node] = len(r.switches)
}

func (r *replicated) write() {
	r.written++
	r.switches = append(r.switches, r.written)
	r.apply(r.master)
}

// loseTail ships a write that only the master has, and cuts the power before that is on disk.
func (r *replicated) loseTail() {
	master := r.nodes[r.master]
	synced, err := os.Stat(master.path("ovnnb_db.db"))
	require.NoError(master.t, err)
	r.write()
	master.ship()
	require.NoError(master.t, os.Truncate(master.path("ovnnb_db.db"), synced.Size()))
	r.switches = r.switches[:len(r.switches)-1]
	r.had[r.master]--
}

func (r *replicated) spoil() {
	objects, _ := filepath.Glob(r.nodes[0].place + "/v1/segments/*/*/*/*")
	path := objects[r.IntN(len(objects))]
	t := r.nodes[0].t
	object := []byte(testenv.ReadFile(t, path))
	if r.IntN(2) == 0 {
		require.NoError(t, os.Remove(path))
	} else {
		object[r.IntN(len(object))] ^= 1
		testenv.WriteFile(t, path, string(object))
	}
}

// killShipper ends a run at any point, or lets it finish if it is quick.
func (r *replicated) killShipper(node int) {
	s := r.nodes[node]
	r.write()
	shipper := exec.Command("/proc/self/exe")
	shipper.Args, shipper.Env = []string{"ovndb-ocf", "backup", "run", "--once", "--config", s.config}, os.Environ()
	for name, value := range s.env {
		shipper.Env = append(shipper.Env, name+"="+value)
	}
	require.NoError(s.t, shipper.Start())
	time.Sleep(time.Duration(r.IntN(200)) * time.Millisecond)
	_ = shipper.Process.Kill() // it may have ended
	_ = shipper.Wait()
}

// restoredSwitches returns the numbers of those that the latest moment has.
func (r *replicated) restoredSwitches() (switches []int, output string) {
	output, nb := r.nodes[0].restored()
	for _, match := range regexp.MustCompile(`random(\d+)`).FindAllStringSubmatch(nb, -1) {
		id, _ := strconv.Atoi(match[1])
		switches = append(switches, id)
	}
	slices.Sort(switches)
	return slices.Compact(switches), output
}

// checkVerdict holds for a place that is behind or spoiled too: "ok" means all that was last shipped, and any other verdict has a cause.
func (r *replicated) checkVerdict(t *testing.T, shipped []int, story string) (isOK bool) {
	verified := r.nodes[0].read("backup", "verify")
	said := verified.stdout + verified.stderr
	if verified.code != 0 {
		require.Regexp(t, `missing|altered|cut short|decrypt|key`, said, story)
		return false
	}
	got, output := r.restoredSwitches()
	require.Subset(t, got, shipped, "%s\n%s%s", story, said, output)
	return true
}

func (r *replicated) step() (name string) {
	node := r.IntN(2)
	steps := []struct {
		name string
		do   func()
	}{
		{"write", r.write},
		{"replicate", func() { r.apply(1 - r.master) }},
		{"fail over", func() { r.apply(1 - r.master); r.master = 1 - r.master }},
		{"step a clock", func() { r.clocks[node] = time.Duration(r.IntN(7200)-3600) * time.Second }},
		{"compact", func() { testenv.Run(r.nodes[node].t, "ovsdb-tool", "compact", r.nodes[node].path("ovnnb_db.db")) }},
		{"lose a tail", r.loseTail},
		{"spoil an object", r.spoil},
		{"kill a shipper", func() { r.killShipper(node) }},
		{"change the key", func() { r.nodes[0].configure(r.nodes[0].place) }},
	}
	chosen := steps[r.IntN(len(steps))]
	chosen.do()
	return fmt.Sprintf("%s (node %d, master %d)", chosen.name, node, r.master)
}

// OVNDB_TEST_SEEDS=N tries more.
func TestPlaceThatHasEveryWriteRestoresThemAll(t *testing.T) {
	t.Parallel()
	seeds, _ := strconv.Atoi(os.Getenv("OVNDB_TEST_SEEDS"))
	for seed := range max(seeds, 1) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			first := shippedFiles(t, 3)
			r := &replicated{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), nodes: [2]shipped{first, first.twin()}}
			first.ship()
			var done []string
			for range 5 {
				shipped := slices.Clone(r.switches)
				r.write()
				done = append(done, r.step(), r.step(), r.step())
				story := strings.Join(done, "\n")
				r.checkVerdict(t, shipped, story)

				r.nodes[0].ship()
				r.nodes[1].ship()

				got, output := r.restoredSwitches()
				require.Equal(t, r.switches, got, "%s\n%s", story, output)
				require.True(t, r.checkVerdict(t, r.switches, story), story)
			}
		})
	}
}
