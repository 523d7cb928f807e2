package pcs_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// BenchmarkCostUnderPacemaker counts the CPU of all that an agent runs on a master, at Pacemaker's own cadence.
// The four clusters run at the same time. They have no VIP, whose monitors would be counted too.
func BenchmarkCostUnderPacemaker(b *testing.B) {
	const window, trials = time.Minute, 5
	var meters []*cpuMeter
	// Ours start first, so that their new terms are a minute old when the count begins.
	for i, agent := range []pcs.Agent{"", "", pcs.ShellAgent, pcs.ShellAgent} {
		lab := benchLab(b, cloudSize, pcs.Options{Size: 2, Agent: agent, LoadBalancer: true})
		meters = append(meters, &cpuMeter{b: b, master: lab.AwaitMaster()})
		if i%2 == 1 {
			defer writeSteadily(b, lab)()
		}
	}
	time.Sleep(window / 2)
	for _, meter := range meters {
		meter.start()
	}
	for range trials {
		time.Sleep(window)
		for _, meter := range meters {
			meter.endTrial()
		}
	}
	for i, row := range []struct {
		what  string
		share float64
	}{{"an idle master", 0.2}, {"a master with 50 writes a second", 0.33}} {
		ours, shell := meters[i], meters[i+2]
		share := ratioOf(ours.trials, shell.trials)
		report(b, share.whole <= row.share,
			"CPU of %s in %v: %s, of which the actions %s and the sentry %s; shell agent %s: %v of that, at most %.2f",
			row.what, window, medianOf(ours.trials).spread(), medianOf(ours.actions).spread(), medianOf(ours.residents).spread(),
			medianOf(shell.trials).spread(), share, row.share)
	}
}

// trialRatio compares the sums of two series of times, since a median would leave out work that is seldom done.
type trialRatio struct{ whole, least, most float64 }

func ratioOf(ours, theirs []sample) trialRatio {
	var ratios []float64
	var ourSum, theirSum time.Duration
	for i := range ours {
		ratios = append(ratios, ratio(ours[i].time, theirs[i].time))
		ourSum += ours[i].time
		theirSum += theirs[i].time
	}
	return trialRatio{ratio(ourSum, theirSum), slices.Min(ratios), slices.Max(ratios)}
}

func (r trialRatio) String() string {
	return fmt.Sprintf("%.3f (%.2f to %.2f)", r.whole, r.least, r.most)
}

// writeSteadily changes one ACL 50 times a second.
func writeSteadily(b *testing.B, lab *pcs.Lab) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	conn, err := lab.Dial(ctx, pcs.NBPort)
	require.NoError(b, err)
	var writer sync.WaitGroup
	writer.Go(func() {
		defer conn.Close()
		for now := range time.Tick(20 * time.Millisecond) {
			write := ovsdb.SetKey("ACL", ovsdb.Where{{"match", "==", "ip4.src == 10.0.0.0/24"}}, "external_ids", "at", now.String())
			if _, err := conn.Transact(ctx, pcs.NB, write); err != nil {
				assert.ErrorIs(b, ctx.Err(), context.Canceled, err.Error())
				return
			}
		}
	})
	return func() {
		cancel()
		writer.Wait()
	}
}

// cpuMeter counts the actions that have ended on a master, and our processes that stay there. Both include their children.
type cpuMeter struct {
	b                          *testing.B
	master                     *pcs.Node
	pids                       []string
	actionsSoFar, restSoFar    time.Duration
	trials, actions, residents []sample
}

func (m *cpuMeter) start() {
	m.pids = residentsOn(m.master)
	m.actionsSoFar, m.restSoFar = m.read()
}

func (m *cpuMeter) read() (actions, residents time.Duration) {
	require.Equal(m.b, m.pids, residentsOn(m.master), "a process that ends takes its count with it")
	executor := usageOf(m.b, m.master, m.master.Pids("pacemaker-execd")...)
	ours := usageOf(m.b, m.master, m.pids...)
	return executor.children, ours.own + ours.children
}

func (m *cpuMeter) endTrial() {
	actions, residents := m.read()
	ofActions, ofResidents := actions-m.actionsSoFar, residents-m.restSoFar
	m.actionsSoFar, m.restSoFar = actions, residents
	m.actions = append(m.actions, sample{time: ofActions})
	m.residents = append(m.residents, sample{time: ofResidents})
	m.trials = append(m.trials, sample{time: ofActions + ofResidents})
}

// residentsOn lists all processes of ours but the actions, which go by the agent's name.
func residentsOn(node *pcs.Node) []string {
	return append(node.Pids("ovndb-ocf"), node.Pids("ovndb-ocf-remote")...)
}

// processUsage is the CPU of some processes and of their children that have ended, and their resident set.
// That counts the pages of their program once, since they share those.
type processUsage struct {
	own, children time.Duration
	kB            int
}

const cpuTick, pageKB = 10 * time.Millisecond, 4

func usageOf(b *testing.B, node *pcs.Node, pids ...string) (used processUsage) {
	var sharedKB int
	for _, pid := range pids {
		stat := node.Run("cat", "/proc/"+pid+"/stat")
		fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
		number := func(i int) int {
			n, err := strconv.Atoi(fields[i])
			require.NoError(b, err)
			return n
		}
		used.own += time.Duration(number(11)+number(12)) * cpuTick
		used.children += time.Duration(number(13)+number(14)) * cpuTick
		var size, resident, shared int
		_, err := fmt.Sscan(node.Run("cat", "/proc/"+pid+"/statm"), &size, &resident, &shared)
		require.NoError(b, err)
		used.kB += pageKB * (resident - shared)
		sharedKB = max(sharedKB, pageKB*shared)
	}
	used.kB += sharedKB
	return used
}
