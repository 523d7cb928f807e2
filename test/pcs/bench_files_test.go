package pcs_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func onHost(b *testing.B, command ...string) func() sample {
	timer, err := stopwatch()
	require.NoError(b, err)
	return func() sample { return parseSample(b, testenv.Run(b, timer, command...), 0) }
}

// warmed returns the median of some runs that follow an untimed one. A virtual machine
// gives idle memory back to its host, and a run that fetches it again times the host.
func warmed(runs int, work func() sample) func() sample {
	return func() sample {
		work()
		return inTurn(runs, work)[0]
	}
}

func BenchmarkCostInspect(b *testing.B) {
	agent, sb := string(equip(b, pcs.Options{}).Ours), benchCloud(b, 22_000)+"/ovnsb_db.db"
	info, err := os.Stat(sb)
	require.NoError(b, err)

	m := inTurn(7, onHost(b, agent, "inspect", sb), onHost(b, "sha1sum", sb),
		onHost(b, "ovsdb-tool", "query", sb, `["OVN_Southbound",{"op":"select","table":"SB_Global","where":[]}]`))

	speed, memory := ratio(m[2].time, m[0].time), ratio(m[2].kB, m[0].kB)
	holds := speed >= 20 && memory >= 10 && info.Size() >= 30e6
	report(b, holds, "inspect of a %d MB SB: %v; ovsdb-tool query %v: %.1f times faster, 1/%.1f of the memory; "+
		"%.1f times sha1sum's %v",
		info.Size()/1e6, m[0], m[2], speed, memory, ratio(m[0].time, m[1].time), m[1].time.Round(time.Millisecond))
}

func BenchmarkCostAtTenTimesTheSize(b *testing.B) {
	agent, out := string(equip(b, pcs.Options{}).Ours), b.TempDir()
	small, large := benchCloud(b, 22_000), benchCloud(b, 220_000)
	for _, work := range []string{
		"check --nb DIR/ovnnb_db.db --sb DIR/ovnsb_db.db", "diff DIR/ovnsb_db.db DIR/ovnsb_db.db",
		"recover DIR/ovnsb_db.db.wiped --output OUT/recovered", "snapshot take --dir OUT/snapshots",
	} {
		in := func(dir string) func() sample {
			args := strings.Fields(strings.NewReplacer("DIR", dir, "OUT", out).Replace(work))
			run := onHost(b, slices.Concat([]string{"env", "OVN_DBDIR=" + dir, agent}, args)...)
			return func() sample {
				defer os.RemoveAll(out + "/recovered")
				defer os.RemoveAll(out + "/snapshots")
				return run()
			}
		}

		m := inTurn(3, warmed(5, in(small)), warmed(1, in(large)))

		slower, larger := ratio(m[1].time, m[0].time), ratio(m[1].kB, m[0].kB)
		holds := slower <= 12 && larger <= 12 && m[1].kB < 400<<10
		report(b, holds, "%s at 22,000 ports: %v; at 220,000: %v: %.1f times the time, %.1f times the memory",
			strings.Fields(work)[0], m[0], m[1], slower, larger)
	}
}
