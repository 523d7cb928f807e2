package pcs_test

import (
	"context"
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
	const window, trials = 2 * time.Minute, 5
	var masters []*pcs.Node
	for i, agent := range []pcs.Agent{"", pcs.ShellAgent, "", pcs.ShellAgent} {
		lab := benchLab(b, cloudSize, pcs.Options{Size: 2, Agent: agent, LoadBalancer: true})
		if masters = append(masters, lab.AwaitMaster()); i >= 2 {
			defer writeSteadily(b, lab)()
		}
	}
	time.Sleep(time.Minute)
	runs := make([][]sample, len(masters))
	for range trials {
		var before []sample
		for _, master := range masters {
			before = append(before, usageOf(b, master))
		}
		time.Sleep(window)
		for i, master := range masters {
			used := usageOf(b, master)
			used.time -= before[i].time
			runs[i] = append(runs[i], used)
		}
	}
	for i, row := range []struct {
		what  string
		share float64
	}{{"an idle master", 0.2}, {"a master with 50 writes a second", 1.0 / 3}} {
		ours, shell := medianOf(runs[2*i]), medianOf(runs[2*i+1])
		report(b, ratio(ours.time, shell.time) <= row.share, "CPU of %s in %v: %s, and %.1f MB stay resident; shell agent %s: %.2f of that",
			row.what, window, ours.spread(), float64(ours.kB)/1024, shell.spread(), ratio(ours.time, shell.time))
	}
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

// usageOf sums the CPU of the actions that have ended and of our processes that stay, and the memory of those.
func usageOf(b *testing.B, node *pcs.Node) (used sample) {
	const tick = 10 * time.Millisecond
	executor := node.Pids("pacemaker-execd")[0]
	for _, pid := range append(node.Pids("ovndb-ocf", "sentry"), executor) {
		stat := node.Run("cat", "/proc/"+pid+"/stat")
		fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
		number := func(i int) int {
			n, err := strconv.Atoi(fields[i])
			require.NoError(b, err)
			return n
		}
		if used.time += time.Duration(number(13)+number(14)) * tick; pid != executor {
			used.time, used.kB = used.time+time.Duration(number(11)+number(12))*tick, used.kB+4*number(21)
		}
	}
	return used
}
