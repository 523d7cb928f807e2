package sim

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/test/sim/raftsim"
)

func TestEveryRaftScheduleKeepsThePromises(t *testing.T) { playRaft(t, raftsim.Full) }

func TestRaftKeepsThePromisesAmongImages(t *testing.T) { playRaft(t, raftsim.Images) }

func TestRaftKeepsThePromisesAmongOldFiles(t *testing.T) { playRaft(t, raftsim.Files) }

// Its count of an operator's commands is the figure to compare between releases.
func TestRaftNeedsFewCommandsAfterBasicFaults(t *testing.T) { playRaft(t, raftsim.Basic) }

func playRaft(t *testing.T, mix raftsim.Mix) {
	var played, writes, givenUp, commands, losses, doubtful, failures atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := played.Add(1); i <= *schedules && failures.Load() < 20; i = played.Add(1) {
				seed := *firstSeed + i - 1
				result := raftsim.Run(seed, mix, nil)
				writes.Add(uint64(result.Writes))
				givenUp.Add(uint64(result.GivenUp))
				commands.Add(uint64(result.Commands))
				losses.Add(uint64(result.Losses))
				doubtful.Add(uint64(result.Doubtful))
				if result.Violation == "" {
					continue
				}
				var transcript strings.Builder
				if failures.Add(1) == 1 {
					raftsim.Run(seed, mix, &transcript)
				}
				t.Errorf("%sseed %d: %.2000s\nagain: go test ./test/sim -run %s -seed %[2]d -schedules 1",
					&transcript, seed, result.Violation, t.Name())
			}
		})
	}
	workers.Wait()
	t.Logf("%d schedules, %d acknowledged writes, %d provisional clusters given up, %d commands by an operator",
		*schedules, writes.Load(), givenUp.Load(), commands.Load())
	t.Logf("%d losses reported, %d of them of writes that no client saw succeed", losses.Load(), doubtful.Load())
}

// Each takes tens of thousands of schedules to find. A change of the generator gives its seed another schedule.
func TestRareRaftSchedulesKeepThePromises(t *testing.T) {
	for mix, seeds := range map[raftsim.Mix][]uint64{
		raftsim.Full: {
			104227, 126354, 137134, 148859, 154126, 205512, 216011, 227416, 236726, 246578, 284900, 292146,
			299544, 336863, 375000, 394842, 398856, 437712, 470661, 479921, 516272, 518148, 528438, 621130, 764673,
		},
		raftsim.Basic: {99183},
		raftsim.Images: {
			3090, 4725, 8037, 12700, 13891, 14210, 15404, 16944, 17112, 55580, 64230, 211733, 544888, 628580,
			651049, 707270, 784750, 828814,
		},
		raftsim.Files: {387, 4764, 7903, 9680, 38089, 44266, 72835, 184263, 371166, 418848, 469503, 542132, 618745, 826539, 924964},
	} {
		for _, seed := range seeds {
			assert.Empty(t, raftsim.Run(seed, mix, nil).Violation, "seed %d", seed)
		}
	}
}

func TestARaftSeedAlwaysTellsTheSameStory(t *testing.T) {
	for seed := range uint64(50) {
		var first, second strings.Builder
		raftsim.Run(seed, raftsim.Full, &first)
		raftsim.Run(seed, raftsim.Full, &second)

		assert.Contains(t, first.String(), "the cluster is whole")
		require.Equal(t, first.String(), second.String(), "seed %d", seed)
	}
}
