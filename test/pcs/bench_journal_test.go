package pcs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// plainServers are NB and SB on this host, as ovn-ctl would run them, with a generated cloud.
type plainServers struct {
	portWriter
	agent, dir string
	conns      map[string]*ovsdb.Conn
}

func servePlain(b *testing.B, ports int) *plainServers {
	s := &plainServers{agent: string(equip(b, pcs.Options{}).Ours), dir: testenv.Dir(b), conns: map[string]*ovsdb.Conn{}}
	for short, name := range map[string]string{"nb": pcs.NB, "sb": pcs.SB} {
		base := filepath.Join(s.dir, "ovn"+short+"_db")
		testenv.Run(b, "cp", filepath.Join(benchCloud(b, ports), "ovn"+short+"_db.db"), s.dir)
		testenv.Serve(b, base+".db", "-vconsole:off", "--remote=punix:"+base+".sock")
		conn, err := ovsdb.Dial(b.Context(), "unix", base+".sock", nil)
		require.NoError(b, err)
		b.Cleanup(func() { conn.Close() })
		s.conns[name] = conn
	}
	s.portWriter = portWriter{b: b, nb: s.conns[pcs.NB]}
	return s
}

func (s *plainServers) command(line string) []string {
	return append([]string{"env", "OVN_DBDIR=" + s.dir, "OVN_RUNDIR=" + s.dir, "OVN_LOGDIR=" + s.dir, s.agent}, strings.Fields(line)...)
}

func (s *plainServers) timed(line string) sample { return onHost(s.b, s.command(line)...)() }

// background returns a function that ends the command, and gives its peak memory in kB.
func (s *plainServers) background(line string) (stop func() int) {
	command := s.command(line)
	cmd := exec.Command(command[0], command[1:]...)
	require.NoError(s.b, cmd.Start())
	stop = sync.OnceValue(func() (kB int) {
		_, peak, _ := strings.Cut(testenv.ReadFile(s.b, fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)), "VmHWM:")
		_, _ = fmt.Sscan(peak, &kB)
		_ = errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait())
		return kB
	})
	s.b.Cleanup(func() { stop() })
	return stop
}

// awaitStill waits until a directory has stopped growing, and returns the size of its files.
func awaitStill(b *testing.B, dir string) int {
	for before := 0; ; time.Sleep(3 * time.Second) {
		if size := sizeOf(dir); size == before && size > 0 {
			return size
		} else if before = size; b.Context().Err() != nil {
			return 0
		}
	}
}

func sizeOf(dir string) (size int) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += int(info.Size())
		}
		return nil
	})
	return size
}

func (s *plainServers) journal() string { return filepath.Join(s.dir, "ovndb-snapshots/.journal") }

func (s *plainServers) transact(database string, operations ...ovsdb.Operation) {
	_, err := s.conns[database].Transact(s.b.Context(), database, operations...)
	require.NoError(s.b, err)
}

// writeFlows does to SB what northd would after writePort.
func (s *plainServers) writeFlows() {
	if s.written%2 == 0 {
		deletion := ovsdb.Delete("Address_Set", ovsdb.Where{{"name", "!=", "svc_monitor_mac"}})
		results, err := s.conns[pcs.SB].Transact(s.b.Context(), pcs.SB, deletion)
		require.NoError(s.b, err, results)
		return
	}
	var operations []ovsdb.Operation
	for i := range 8 {
		match := fmt.Sprintf("inport == %q && eth.src == fa:16:3e:00:00:01 && ip4.src == 10.255.0.1", fmt.Sprint(s.written))
		row := ovsdb.Columns{"name": fmt.Sprint("row", i), "addresses": match}
		operations = append(operations, ovsdb.Insert("Address_Set", fmt.Sprint("a", i), row))
	}
	s.transact(pcs.SB, operations...)
}

func BenchmarkCostOfHistory(b *testing.B) {
	const daysWrites = 86_400
	recorded := servePlain(b, 22_000)
	recorded.background("watch")
	awaitStill(b, recorded.journal())
	for range daysWrites {
		recorded.writePort()
	}
	history := inTurn(5, func() sample { return recorded.timed("history --only p7_7") })[0]
	report(b, history.time < 2*time.Second, "history of one port over %d writes at 22,000 ports: %v", recorded.written, history)
}

func BenchmarkCostOfUndoAndBackups(b *testing.B) {
	for _, ports := range []int{22_000, 220_000} {
		b.Run(fmt.Sprint(ports), func(b *testing.B) {
			s, place := servePlain(b, ports), testenv.Dir(b)
			key, err := age.GenerateX25519Identity()
			require.NoError(b, err)
			reading := fmt.Sprintf(" --from %s --identity %s", place, testenv.WriteFile(b, s.dir+"/key", key.String()))
			s.background("watch")
			journaled := awaitStill(b, s.journal())
			stopShipping := s.background(fmt.Sprintf("backup run --to %s --recipient %v", place, key.Recipient()))
			shipped := awaitStill(b, place)
			// The recorder writes every 30 s.
			for began := time.Now(); s.written < 30; time.Sleep(time.Until(began.Add(time.Duration(s.written) * time.Second))) {
				s.writePort()
				s.writeFlows()
			}
			hourly, daily := 120*(awaitStill(b, place)-shipped), 2880*(awaitStill(b, s.journal())-journaled)
			kB, whole := stopShipping(), sizeOf(s.dir+"/ovnnb_db.db")+sizeOf(s.dir+"/ovnsb_db.db")
			report(b, kB < 100<<10, "backup of %d ports: the shipper takes %.1f MB; it ships %.1f MB at first and %.2f MB an hour; "+
				"ovsdb-client backup %.0f MB each time: 1/%.0f",
				ports, float64(kB)/1024, float64(shipped)/1e6, float64(hourly)/1e6, float64(whole)/1e6, ratio(whole, hourly))
			report(b, true, "journal of %d ports: %.1f MB for each compaction, and %.1f MB a day",
				ports, float64(journaled)/1e6, float64(daily)/1e6)

			benchRestore(b, s, ports, reading)

			undos := inTurn(max(1, 110_000/ports), func() sample {
				s.transact(pcs.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{}), ovsdb.Delete("Logical_Router", ovsdb.Where{}))
				time.Sleep(2 * time.Second)
				return s.timed("undo --yes")
			})[0]
			report(b, undos.kB < 400<<10 && (ports > 22_000 || undos.time < 10*time.Second), "undo of a wipe of %d ports: %v", ports, undos)
		})
	}
}

// benchRestore ends, on either side, when a server has the rows. The peer gets the larger cloud's NB alone: its SB would not fit in memory.
func benchRestore(b *testing.B, s *plainServers, ports int, reading string) {
	dbs := []string{"nb", "sb"}[:1+22_000/ports]
	serve := func(file string) (socket string, stop func()) {
		socket, control := testenv.Serve(b, file, "-vconsole:off")
		testenv.Run(b, "ovsdb-client", "list-dbs", "unix:"+socket)
		return socket, func() { testenv.Run(b, "ovs-appctl", "-t", control, "exit") }
	}
	ours := func() sample {
		out := testenv.Dir(b)
		defer os.RemoveAll(out)
		run := s.timed("backup restore --output " + out + reading)
		for _, db := range dbs {
			began := time.Now()
			_, stop := serve(out + "/ovn" + db + "_db.db")
			run.time += time.Since(began)
			stop()
		}
		return run
	}
	peer := func() (total sample) {
		out := testenv.Dir(b)
		defer os.RemoveAll(out)
		for _, db := range dbs {
			socket, stop := serve(testenv.Create(b, out+"/"+db, "/usr/share/ovn/ovn-"+db+".ovsschema"))
			run := onHost(b, "sh", "-c", `exec ovsdb-client restore "$0" <"$1"`, "unix:"+socket, benchCloud(b, ports)+"/ovn"+db+"_db.db")()
			total.time, total.kB = total.time+run.time, max(total.kB, run.kB)
			stop()
		}
		return total
	}
	m := inTurn(max(1, 66_000/ports), ours, peer)
	report(b, m[0].kB < 400<<10, "backup restore of %d ports, until %v is served: %v; ovsdb-client restore %v: %.2f times as long",
		ports, dbs, m[0], m[1], ratio(m[0].time, m[1].time))
}
