package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/testenv"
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
			var done, want []string
			for range 5 {
				r.write()
				done = append(done, r.step(), r.step(), r.step())
				r.nodes[0].ship()
				r.nodes[1].ship()

				output, nb := first.restored()

				want = want[:0]
				for _, id := range r.switches {
					want = append(want, fmt.Sprint("random", id))
				}
				got := slices.Compact(regexp.MustCompile(`random\d+`).FindAllString(nb, -1))
				require.ElementsMatch(t, want, got, "%s\n%s", strings.Join(done, "\n"), output)
				verified := first.read("backup", "verify")
				require.Zero(t, verified.code, "%s\n%s%s", strings.Join(done, "\n"), verified.stdout, verified.stderr)
			}
		})
	}
}
