//go:build campaign

package pcs_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// centralPatience bounds each wait for a plainCentral.
const centralPatience = 10 * time.Minute

// plainCentral is NB, SB and northd on this host, as ovn-ctl would run them.
type plainCentral struct {
	b       *testing.B
	ctx     context.Context
	dir     string
	conns   ovn.Pair[*ovsdb.Conn]
	servers ovn.Pair[*os.Process]
	running sync.WaitGroup
	stop    func()
}

func startCentral(b *testing.B, files string) *plainCentral {
	ctx, cancel := context.WithCancel(b.Context())
	c := &plainCentral{b: b, ctx: ctx, dir: testenv.Dir(b)}
	c.stop = func() {
		cancel()
		c.running.Wait()
		require.NoError(b, os.RemoveAll(c.dir))
	}
	b.Cleanup(c.stop)
	for _, db := range ovn.Both {
		testenv.Run(b, "cp", filepath.Join(files, db.FileName()), c.dir)
		c.servers[db] = c.start("ovsdb-server", "-vsyslog:off", "--remote=punix:"+c.path(db, "sock"), "--unixctl="+c.path(db, "ctl"),
			c.path(db, "db"))
	}
	for _, db := range ovn.Both {
		c.conns[db] = c.dial(db)
	}
	c.start("ovn-northd", "-vsyslog:off", "--unixctl="+filepath.Join(c.dir, "northd.ctl"),
		"--ovnnb-db=unix:"+c.path(ovn.NB, "sock"), "--ovnsb-db=unix:"+c.path(ovn.SB, "sock"))
	return c
}

func (c *plainCentral) path(db ovn.DB, suffix string) string {
	return filepath.Join(c.dir, "ovn"+db.Short()+"_db."+suffix)
}

func (c *plainCentral) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.ctx, program, args...)
	cmd.Env = append(os.Environ(), "OVN_DBDIR="+c.dir, "OVN_RUNDIR="+c.dir, "OVN_LOGDIR="+c.dir)
	return cmd
}

func (c *plainCentral) start(program string, args ...string) *os.Process {
	cmd := c.command(program, args...)
	require.NoError(c.b, cmd.Start())
	c.running.Go(func() { _ = cmd.Wait() }) // it is killed
	return cmd.Process
}

func (c *plainCentral) await(what string, interval time.Duration, isSo func() bool) {
	for began := time.Now(); !isSo(); time.Sleep(interval) {
		require.Less(c.b, time.Since(began), centralPatience, "waited for "+what)
	}
}

func (c *plainCentral) dial(db ovn.DB) (conn *ovsdb.Conn) {
	c.await("a server", 50*time.Millisecond, func() bool {
		conn, _ = ovsdb.Dial(c.ctx, "unix", c.path(db, "sock"), nil) // it does not listen yet
		return conn != nil
	})
	context.AfterFunc(c.ctx, func() { conn.Close() })
	return conn
}

func (c *plainCentral) transact(db ovn.DB, operations ...ovsdb.Operation) {
	ctx, cancel := context.WithTimeout(c.ctx, centralPatience)
	defer cancel()
	_, err := c.conns[db].Transact(ctx, db.Name(), operations...)
	require.NoError(c.b, err)
}

func (c *plainCentral) awaitNorthd() {
	timeout := fmt.Sprint("--timeout=", centralPatience.Seconds())
	testenv.Run(c.b, "ovn-nbctl", timeout, "--db=unix:"+c.path(ovn.NB, "sock"), "--wait=sb", "sync")
}

// served counts what instances need of SB: the bound ports, and each datapath's flows.
func (c *plainCentral) served() (bound, flows int) {
	keep := func(table, column string) bool {
		return table == "Port_Binding" && column == "chassis" || column == "datapaths"
	}
	sb, err := c.conns[ovn.SB].DumpOf(c.ctx, pcs.SB, keep)
	require.NoError(c.b, err)
	for _, binding := range sb.Rows("Port_Binding") {
		bound += binding.Get("chassis").Len()
	}
	for _, flow := range sb.Rows("Logical_Flow") {
		id, _ := ovsdb.ParseUUID(flow.Get("logical_dp_group").Text()) // a flow of one datapath has no group
		group, _ := sb.Row("Logical_DP_Group", id)
		flows += flow.Get("logical_datapath").Len() + group.Get("datapaths").Len()
	}
	return bound, flows
}

// monitor shows a function each change to a column of SB, and returns after the present rows.
func (c *plainCentral) monitor(table, column string, see func(map[string]ovsdb.RowUpdate)) {
	conn, begun := c.dial(ovn.SB), make(chan struct{})
	begin := sync.OnceFunc(func() { close(begun) })
	c.running.Go(func() {
		defer begin()
		_ = conn.Monitor(c.ctx, pcs.SB, table, []string{column}, func(rows map[string]ovsdb.RowUpdate) { // it ends with the trial
			see(rows)
			begin()
		})
	})
	<-begun
}

func threadFiles(b *testing.B, p *os.Process, name string) (texts []string) {
	paths, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/%s", p.Pid, name))
	require.NoError(b, err)
	for _, path := range paths {
		text, _ := os.ReadFile(path) // a thread may have ended
		texts = append(texts, string(text))
	}
	return texts
}

func hasChild(b *testing.B, p *os.Process) bool {
	return strings.Join(threadFiles(b, p, "children"), "") != ""
}

func processorTime(b *testing.B, p *os.Process) (sum time.Duration) {
	for _, text := range threadFiles(b, p, "schedstat") {
		var ran time.Duration
		_, _ = fmt.Sscan(text, &ran) // as in threadFiles
		sum += ran
	}
	return sum
}

func isIdle(b *testing.B, p *os.Process) bool {
	before := processorTime(b, p)
	time.Sleep(time.Second)
	return processorTime(b, p)-before < 10*time.Millisecond
}
