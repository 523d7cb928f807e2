package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// client is one of SB's on TCP, which answers no probe.
type client struct {
	*net.TCPConn
	t       *testing.T
	replies *bufio.Reader
}

func (c *central) connect(port string) client {
	var conn net.Conn
	c.eventually(func(t *assert.CollectT) {
		var err error
		conn, err = net.Dial("tcp", "127.0.0.1:"+port)
		require.NoError(t, err)
	})
	c.t.Cleanup(func() { conn.Close() })
	return client{conn.(*net.TCPConn), c.t, bufio.NewReader(conn)}
}

func (c *central) clientPort() string {
	if !c.isRaft {
		return c.env["OCF_RESKEY_sb_master_port"]
	}
	return regexp.MustCompile(`ptcp:(\d+)`).FindStringSubmatch(c.control("sb", "ovsdb-server/list-remotes"))[1]
}

// call reads until the server has said a word.
func (c client) call(method, parameter, word string) {
	c.t.Helper()
	require.NoError(c.t, c.SetDeadline(time.Now().Add(time.Minute)))
	_, err := fmt.Fprintf(c, `{"id":1,"method":%q,"params":[%q]}`, method, parameter)
	for said := ""; !strings.Contains(said, word); {
		require.NoError(c.t, err)
		var more string
		more, err = c.replies.ReadString('}')
		said += more
	}
}

func (c *central) awaitProbes(want string) {
	c.t.Helper()
	c.eventually(func(t *assert.CollectT) {
		assert.Equal(t, want, c.ctl("sb", "--bare --columns=inactivity_probe list Connection"))
	})
}

// keepBusyUntilPatient adds silent clients until the listener has the long probe. A slow machine may miss the first one's time.
func (c *central) keepBusyUntilPatient() (silent []client) {
	for began := time.Now(); c.ctl("sb", "--bare --columns=inactivity_probe list Connection") != "60000"; time.Sleep(time.Second) {
		require.Less(c.t, time.Since(began), 90*time.Second, "the probe stays short")
		silent = append(silent, c.connect(c.clientPort()))
	}
	return silent
}

func closeAll(clients []client) {
	for _, client := range clients {
		client.Close()
	}
}

// keepsItsRow says that a Raft member's SB has the long probe even while no client is busy.
func (c *central) keepsItsRow() bool { return ovn.IsAtLeast(c.control("sb", "version"), "3.3.0") }

// serveWithWatcher also starts what watches SB's lock.
func (c *central) serveWithWatcher() {
	c.serve()
	if !c.isRaft {
		c.background("sentry", os.Args[0])
	}
}

func (c *central) awaitUsualProbe() {
	if c.isRaft && !c.keepsItsRow() {
		c.awaitProbes("")
		return
	}
	c.awaitProbes("60000")
	assert.NotContains(c.t, c.ctl("sb", "list Connection"), "shortened")
}

func TestBusyClientIsKeptAndADeadNorthdLosesItsLock(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *central) {
		c.serveWithWatcher()
		others := c.keepBusyUntilPatient()
		busy := c.connect(c.clientPort())
		// OVS's own probe drops a client after 10 s of silence.
		time.Sleep(12 * time.Second)
		busy.call("echo", "kept", "kept")
		c.awaitProbes("60000")

		holder := c.connect(c.clientPort())
		holder.call("lock", "ovn_northd", `"locked":true`)
		testenv.Cut(t, holder.TCPConn)
		died, standby := time.Now(), c.northd(c.dir, c.socket("sb"), "active")

		t.Logf("northd %d had the lock after %v", standby.PID, time.Since(died).Round(time.Second/10))
		assert.Regexp(t, droppedEarly(holder.LocalAddr().String()), testenv.ReadFile(t, c.path("ovsdb-server-sb.log")))
		closeAll(append(others, busy))
		c.awaitUsualProbe()
	})
}

// droppedEarly matches the server's word that it has dropped a client long before a probe of 60 s would.
func droppedEarly(client string) string {
	return client + `: no response to inactivity probe after [1-4]?\d(\.\d+)? seconds`
}

func TestFrozenNorthdOnAnotherNodeLosesItsLock(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *central) {
		c.serveWithWatcher()
		frozen := c.northd(testenv.Dir(t), "tcp:127.0.0.1:"+c.clientPort(), "active")
		c.ctl("nb", "--wait=sb ls-add before")

		frozen.Signal(syscall.SIGSTOP)
		froze := time.Now()
		c.northd(c.dir, c.socket("sb"), "active")

		t.Logf("the standby had the lock after %v", time.Since(froze).Round(time.Second/10))
		assert.Regexp(t, droppedEarly(""), testenv.ReadFile(t, c.path("ovsdb-server-sb.log")))
		c.ctl("nb", "--wait=sb ls-add after")
		c.awaitUsualProbe()
	})
}

func TestRowThatAFormerMemberHasLentIsRemoved(t *testing.T) {
	t.Parallel()
	c := &central{loner: newLoner(t), isRaft: true, ownTools: noCluster}
	c.ownEnv = map[string]string{"OVN_DBDIR": c.dir, "OVN_RUNDIR": c.dir, "OVN_LOGDIR": c.dir, "OVN_SYSCONFDIR": c.dir}
	testenv.Cloud(t, c.dir, 1, 1)
	c.serve()
	row := fmt.Sprintf(`target="ptcp:%d:127.0.0.9" external_ids:"ovndb-ocf:listener"=busy_clients`, testenv.FreePort(t))

	c.ctl("sb", "--id=@c create Connection "+row+" -- add SB_Global . connections @c")

	c.eventually(func(t *assert.CollectT) { assert.NotContains(t, c.ctl("sb", "list Connection"), "127.0.0.9") })
	c.awaitUsualProbe()
}

func TestShortProbeOfAnOperatorIsLeftCountedAndAdvisedAgainst(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *central) {
		c.serve()
		port := c.addListener("ptcp", "inactivity_probe=1000")
		_, err := io.ReadAll(c.connect(port))
		require.NoError(t, err)
		c.awaitProblems("probe", none, `probe_drops{db="sb"} 1`, "probe_too_short 0")

		t.Log("the same happens twice more, half a minute apart")
		log, err := os.OpenFile(c.path("ovsdb-server-sb.log"), os.O_WRONLY|os.O_APPEND, 0)
		require.NoError(t, err)
		defer log.Close()
		line := regexp.MustCompile(`\|.*no response to inactivity probe.*\n`).FindString(testenv.ReadFile(t, log.Name()))
		for _, later := range []time.Duration{30 * time.Second, time.Minute} {
			fmt.Fprint(log, time.Now().Add(later).UTC().Format("2006-01-02T15:04:05.000Z"), line)
		}
		advice := c.awaitProblems("probe", "^warning: SB .* dropped 3 clients .*127.0.0.1 again.*ptcp:"+port, "probe_too_short 1")[0]
		assert.NotEmpty(t, c.ctl("sb", "find Connection inactivity_probe=1000"))

		c.typeIn(advice)

		c.awaitProblems("probe", none, `probe_drops{db="sb"} 3`, "probe_too_short 0")
	})
}
