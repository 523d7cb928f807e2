package sim

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/test/sim/raftsim"
)

func TestEveryRaftScheduleKeepsThePromises(t *testing.T) {
	var played, writes, givenUp, commands, failures atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := played.Add(1); i <= *schedules && failures.Load() < 20; i = played.Add(1) {
				seed := *firstSeed + i - 1
				result := raftsim.Run(seed, raftsim.RealRules(), nil)
				writes.Add(uint64(result.Writes))
				givenUp.Add(uint64(result.GivenUp))
				commands.Add(uint64(result.Commands))
				if result.Violation == "" {
					continue
				}
				var transcript strings.Builder
				if failures.Add(1) == 1 {
					raftsim.Run(seed, raftsim.RealRules(), &transcript)
				}
				t.Errorf("%sseed %d: %.300s\nagain: go test ./test/sim -run EveryRaft -seed %[2]d -schedules 1", &transcript, seed, result.Violation)
			}
		})
	}
	workers.Wait()
	t.Logf("%d schedules, %d acknowledged writes, %d provisional clusters given up, %d commands by an operator", *schedules, writes.Load(), givenUp.Load(), commands.Load())
}

func TestRaftBreaksAPromiseWithoutTheProvisionalCluster(t *testing.T) {
	opensAtOnce, createsInSilence := raftsim.RealRules(), raftsim.RealRules()
	opensAtOnce.MayOpen = func(int, int) bool { return true }
	createsInSilence.Decide = func(startup raftguard.Startup) raftguard.Plan {
		plan := startup.Decide()
		if plan.Step == raftguard.Provision {
			plan.Step = raftguard.Create
		}
		return plan
	}
	for broken, rules := range map[string]raftsim.Rules{"acknowledged writes": opensAtOnce, "a second cluster": createsInSilence} {
		t.Run(broken, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(20000) {
				if violation := raftsim.Run(seed, rules, nil).Violation; strings.Contains(violation, broken) {
					t.Logf("seed %d: %s", seed, violation)
					require.Empty(t, raftsim.Run(seed, raftsim.RealRules(), nil).Violation, "with the rule")
					return
				}
			}
			t.Error("no schedule needs the rule")
		})
	}
}

// Each of these takes a rare path, which "make simulate" does not reach with its usual number of schedules.
func TestRareRaftSchedules(t *testing.T) {
	for story, seed := range map[string]uint64{
		"old disks come back with a cluster that never opened": 199892,
		"a server that still joins has the last write":         336033,
	} {
		assert.Empty(t, raftsim.Run(seed, raftsim.RealRules(), nil).Violation, story)
	}
}

func TestARaftSeedAlwaysTellsTheSameStory(t *testing.T) {
	for seed := range uint64(50) {
		var first, second strings.Builder
		raftsim.Run(seed, raftsim.RealRules(), &first)
		raftsim.Run(seed, raftsim.RealRules(), &second)

		assert.Contains(t, first.String(), "the cluster is whole")
		require.Equal(t, first.String(), second.String(), "seed %d", seed)
	}
}
