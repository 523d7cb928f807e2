package pcs_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

const (
	benchCache = "/var/cache/ovndb-ocf/clouds"
	portsEach  = 50
)

var stopwatch = sync.OnceValues(func() (string, error) {
	path := filepath.Join(scratch, "stopwatch")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./stopwatch")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	return path, build.Run()
})

// sample is one run of a program, or the medians of several.
type sample struct {
	time time.Duration
	kB   int
	// forks counts the runs that started another program.
	forks int
}

func (s sample) String() string {
	return fmt.Sprintf("%v, %.1f MB", s.time.Round(min(s.time/100, time.Millisecond).Round(10*time.Microsecond)), float64(s.kB)/1024)
}

func parseSample(b *testing.B, out string, wantCode int) (s sample) {
	b.Helper()
	var code int
	_, err := fmt.Sscan(out, &code, &s.time, &s.kB, &s.forks)
	require.NoError(b, err, out)
	require.Equal(b, wantCode, code, "the exit code")
	return s
}

// inTurn runs each piece of work in every round, so that a noisy moment hits them all, and returns their medians.
func inTurn(rounds int, works ...func() sample) (medians []sample) {
	samples := make([][]sample, len(works))
	for range rounds {
		for i, work := range works {
			samples[i] = append(samples[i], work())
		}
	}
	for _, runs := range samples {
		var median sample
		var times, sizes []int
		for _, run := range runs {
			times, sizes, median.forks = append(times, int(run.time)), append(sizes, run.kB), median.forks+run.forks
		}
		slices.Sort(times)
		slices.Sort(sizes)
		median.time, median.kB = time.Duration(times[rounds/2]), sizes[rounds/2]
		medians = append(medians, median)
	}
	return medians
}

func ratio[T int | time.Duration](a, b T) float64 { return float64(a) / float64(b) }

// report prints one row of the result. A benchmark never fails on a figure.
func report(holds bool, format string, args ...any) {
	fmt.Printf("%s  %s\n", map[bool]string{true: "holds ", false: "MISSED"}[holds], fmt.Sprintf(format, args...))
}

func benchOptions(b *testing.B, options pcs.Options) pcs.Options {
	testenv.NeedRoot(b)
	testenv.Need(b, pcs.Programs...)
	var err error
	options.Ours, err = ours()
	require.NoError(b, err)
	if options.Bundle != nil {
		options.Bundle.Images, err = images()
		require.NoError(b, err)
	}
	return options
}

// benchCloud returns a directory with a compacted NB and SB that a real northd
// has filled, and a copy of each that has since been wiped. They are made once.
func benchCloud(b *testing.B, ports int) string {
	dir := filepath.Join(benchCache, fmt.Sprint(ports))
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	fmt.Printf("generating %d ports in %s\n", ports, dir)
	lab := pcs.New(b, benchOptions(b, pcs.Options{Size: 1, Bare: true, Raft: true, Patience: time.Hour}))
	node := lab.Nodes[0]
	node.Run(pcs.Ctl, "--no-monitor", "--db-nb-create-insecure-remote=yes", "start_ovsdb")
	node.Run("ovn-nbctl", "--inactivity-probe=0", "set-connection", "ptcp:6641:0.0.0.0")
	// One transaction for all of a large SB would not fit in memory.
	const batch = 1100
	for first, switches := 0, ports/portsEach; first < switches; first += batch {
		lab.Transact(pcs.NB, pcs.Tenants(first, min(batch, switches-first), portsEach)...)
		if first == 0 {
			node.Spawn("ovn-northd -vconsole:warn")
		}
		lab.Await("northd", func() error {
			_, err := node.Try("ovn-nbctl", "--wait=sb", "sync")
			return err
		})
	}
	lab.Transact(pcs.NB, ovsdb.Update("NB_Global", ovsdb.Where{}, ovsdb.Columns{"connections": []any{"set", []any{}}}))
	node.Signal("KILL", node.Pids("ovn-northd")...)
	partial := dir + ".partial"
	require.NoError(b, os.MkdirAll(partial, 0o755))
	for _, db := range []string{"nb", "sb"} {
		node.Run("ovs-appctl", "-t", "/run/ovn/ovn"+db+"_db.ctl", "ovsdb-server/compact")
		node.Run("cp", pcs.DBDir+"/ovn"+db+"_db.db", partial)
		node.Signal("KILL", node.Pids("ovsdb-server", "ovn"+db+"_db")...)
		appendWipe(b, filepath.Join(partial, "ovn"+db+"_db.db"))
	}
	node.PowerOff()
	require.NoError(b, os.Rename(partial, dir))
	return dir
}

// appendWipe writes beside a file what a follower would make of it on meeting an empty master.
func appendWipe(b *testing.B, path string) {
	contents := testenv.ReadFile(b, path)
	file, err := ovsdb.Read(b.Context(), strings.NewReader(contents), int64(len(contents)), ovsdb.Options{})
	require.NoError(b, err)
	var tables []string
	for table := range file.Counts() {
		var rows []string
		for id := range file.Rows(table) {
			rows = append(rows, `"`+id.String()+`":null`)
		}
		tables = append(tables, fmt.Sprintf("%q:{%s}", table, strings.Join(rows, ",")))
	}
	testenv.WriteFile(b, path+".wiped", contents+testenv.Record(fmt.Sprintf(`{%s,"_date":%d}`, strings.Join(tables, ","), time.Now().UnixMilli())))
}

func onHost(b *testing.B, command ...string) func() sample {
	timer, err := stopwatch()
	require.NoError(b, err)
	return func() sample { return parseSample(b, testenv.Run(b, timer, command...), 0) }
}

func BenchmarkCostInspect(b *testing.B) {
	agent, sb := string(benchOptions(b, pcs.Options{}).Ours), benchCloud(b, 22_000)+"/ovnsb_db.db"
	info, err := os.Stat(sb)
	require.NoError(b, err)

	m := inTurn(7, onHost(b, agent, "inspect", sb), onHost(b, "sha1sum", sb),
		onHost(b, "ovsdb-tool", "query", sb, `["OVN_Southbound",{"op":"select","table":"SB_Global","where":[]}]`))

	speed, memory := ratio(m[2].time, m[0].time), ratio(m[2].kB, m[0].kB)
	report(speed >= 12 && memory >= 10 && info.Size() >= 30e6, "inspect of a %d MB SB: %v; ovsdb-tool query %v: %.1f times faster, 1/%.1f of the memory; %.1f times sha1sum's %v",
		info.Size()/1e6, m[0], m[2], speed, memory, ratio(m[0].time, m[1].time), m[1].time.Round(time.Millisecond))
}

func BenchmarkCostAtTenTimesTheSize(b *testing.B) {
	agent, out := string(benchOptions(b, pcs.Options{}).Ours), b.TempDir()
	small, large := benchCloud(b, 22_000), benchCloud(b, 220_000)
	for _, work := range []string{
		"check --nb DIR/ovnnb_db.db --sb DIR/ovnsb_db.db", "diff DIR/ovnsb_db.db DIR/ovnsb_db.db",
		"recover DIR/ovnsb_db.db.wiped --output OUT/recovered", "snapshot take --dir OUT/snapshots",
	} {
		in := func(dir string) func() sample {
			run := onHost(b, slices.Concat([]string{"env", "OVN_DBDIR=" + dir, agent}, strings.Fields(strings.NewReplacer("DIR", dir, "OUT", out).Replace(work)))...)
			return func() sample {
				defer os.RemoveAll(out + "/recovered")
				defer os.RemoveAll(out + "/snapshots")
				return run()
			}
		}

		m := inTurn(3, in(small), in(large))

		slower, larger := ratio(m[1].time, m[0].time), ratio(m[1].kB, m[0].kB)
		report(slower <= 12 && larger <= 12, "%s at 22,000 ports: %v; at 220,000: %v: %.1f times the time, %.1f times the memory", strings.Fields(work)[0], m[0], m[1], slower, larger)
	}
}
