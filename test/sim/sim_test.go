package sim

import (
	"flag"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

var (
	schedules = flag.Uint64("schedules", 3000, "how many schedules to play")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first")
)

func TestEveryScheduleKeepsThePromises(t *testing.T) { play(t, Run) }

func TestFewOutagesAreNeedlessAfterBasicFaults(t *testing.T) { play(t, RunBasic) }

func play(t *testing.T, run func(uint64, []guard.Code, *strings.Builder) Result) {
	var played, promotions, refusals, accepts, needless, losses, failures atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := played.Add(1); i <= *schedules && failures.Load() < 20; i = played.Add(1) {
				seed := *firstSeed + i - 1
				result := run(seed, nil, nil)
				promotions.Add(uint64(result.Promotions))
				refusals.Add(uint64(result.Refusals))
				accepts.Add(uint64(result.Accepts))
				needless.Add(uint64(result.Needless))
				losses.Add(uint64(result.Losses))
				if result.Violation == "" {
					continue
				}
				var transcript strings.Builder
				if failures.Add(1) == 1 {
					run(seed, nil, &transcript)
				}
				t.Errorf("%sseed %d: %.300s\nagain: go test ./test/sim -run %s -seed %[2]d -schedules 1",
					&transcript, seed, result.Violation, t.Name())
			}
		})
	}
	workers.Wait()
	t.Logf("%d schedules, %d promotions, %d promotes that failed or were refused", *schedules, promotions.Load(), refusals.Load())
	t.Logf("%d needed an operator, %d of them although a copy had every write; %d losses were kept",
		accepts.Load(), needless.Load(), losses.Load())
}

// Each takes tens of thousands of schedules to find. A change of the generator gives its seed another schedule.
func TestRareSchedulesKeepThePromises(t *testing.T) {
	for seed, fault := range map[uint64]string{
		21868: "FAULT", 45209: "FAULT", 63954: "FAULT", 411531: "every follower's servers are frozen",
		437864: "pre-promote is lost", 609125: "now runs the shell agent: true",
		899483: "the action is killed",
		131185: "now runs the shell agent: false", 153239: "is cut off from replication: true",
		107129: "bad image true",
	} {
		var transcript strings.Builder

		assert.Empty(t, RunPlain(seed, &transcript).Violation, "seed %d", seed)
		assert.Condition(t, func() bool { return strings.Contains(transcript.String(), fault) }, "seed %d no longer plays %q", seed, fault)
	}
}

func TestPromotionThatIsKilledBeforeItServesRaisesNoFloor(t *testing.T) {
	var transcript strings.Builder

	assert.Empty(t, Run(935954, nil, &transcript).Violation)
	assert.Regexp(t, `c: the action is killed\n(.*\n){1,6}.*c: demote .* stamp 3\.1,`, transcript.String())
	assert.Contains(t, transcript.String(), "term 3, floor none, seal 3.2")
}

func TestFollowerDrainsAlthoughTheActionThatConnectedItWasKilled(t *testing.T) {
	var transcript strings.Builder

	assert.Empty(t, Run(570693, nil, &transcript).Violation)
	assert.Regexp(t, `c resyncs from b.*\n.*c: the action is killed\n(.*\n){1,9}.*b: demote `, transcript.String())
}

func TestSwitchingOffAnyRuleBreaksAPromise(t *testing.T) {
	for code, broken := range map[guard.Code]string{
		guard.Damaged: "is damaged", guard.Empty: "is empty", guard.Foreign: "another cloud's", guard.Behind: "beyond the documented bound",
		guard.Shrunk: "has shrunk", guard.Inconsistent: "paired with", guard.Schema: "violates",
		guard.Restored: "beyond the documented bound",
	} {
		t.Run(string(code), func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(50000) {
				if violation := Run(seed, []guard.Code{code}, nil).Violation; strings.Contains(violation, broken) {
					t.Logf("seed %d: %s", seed, violation)
					require.Empty(t, Run(seed, nil, nil).Violation, "with the rule")
					return
				}
			}
			t.Error("no schedule needs the rule")
		})
	}
}

func TestASeedAlwaysTellsTheSameStory(t *testing.T) {
	for seed := range uint64(50) {
		var first, second strings.Builder
		Run(seed, nil, &first)
		Run(seed, nil, &second)

		assert.Contains(t, first.String(), "the faults stop")
		require.Equal(t, first.String(), second.String(), "seed %d", seed)
	}
}

func TestSBFollowsLaterInALargeCloudsNewTerm(t *testing.T) {
	waits := map[int]int{}
	for seed := range uint64(400) {
		var transcript strings.Builder
		require.Empty(t, Run(seed, nil, &transcript).Violation, "seed %d", seed)
		waits[settingOf(seed).firstPorts] += strings.Count(transcript.String(), "following the SB of")
	}
	assert.Zero(t, waits[plain.firstPorts])
	assert.Positive(t, waits[22_000])
}
