package backlog_test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/backlog"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// cloud has real servers and a real northd, with the switch s1 and its port p1.
type cloud struct {
	t       *testing.T
	files   ovn.Pair[string]
	servers ovn.Pair[daemon.Server]
	northd  process.ID
}

func newCloud(t *testing.T) *cloud {
	t.Parallel()
	testenv.NeedOVN(t)
	c, dir := &cloud{t: t}, testenv.Dir(t)
	c.files[ovn.NB], c.files[ovn.SB] = testenv.Cloud(t, dir, 1, 1)
	for _, db := range ovn.Both {
		c.servers[db].DB = db
		c.servers[db].Socket, c.servers[db].ControlSocket = testenv.Serve(t, c.files[db])
	}
	program, _ := process.Find("ovn-northd")
	northd := exec.CommandContext(t.Context(), program, "-vconsole:off", "-vsyslog:off",
		"--ovnnb-db=unix:"+c.servers[ovn.NB].Socket, "--ovnsb-db=unix:"+c.servers[ovn.SB].Socket)
	northd.Env = append(os.Environ(), "OVN_RUNDIR="+dir)
	require.NoError(t, northd.Start())
	t.Cleanup(func() { _ = northd.Wait() }) // it reports the cancellation
	c.northd = process.Identify(northd.Process.Pid)
	c.ctl(ovn.NB, "--wait=sb lr-add router -- lrp-add router gateway fa:16:3e:00:00:01 192.0.2.1/24 -- pg-add empty")
	return c
}

func (c *cloud) ctl(db ovn.DB, line string) {
	testenv.Run(c.t, "ovn-"+db.Short()+"ctl", append([]string{"-t60", "--db=unix:" + c.servers[db].Socket}, strings.Fields(line)...)...)
}

func (c *cloud) transact(operations ...ovsdb.Operation) error {
	_, err := c.servers[ovn.NB].Transact(c.t.Context(), operations...)
	return err
}

func (c *cloud) find() (whats []string, doubt *backlog.Doubt) {
	pair := dbfile.Open(c.files)
	defer pair.Close()
	_, rows, err := pair.Examine(c.t.Context())
	require.NoError(c.t, err)
	changes, doubt := backlog.Find(rows[ovn.NB], rows[ovn.SB])
	for _, change := range changes {
		whats = append(whats, change.What)
	}
	return whats, doubt
}

// freeze returns once SB has all that northd has sent, and the files' clock has moved on.
func (c *cloud) freeze() {
	c.ctl(ovn.NB, "--wait=sb sync")
	c.northd.Signal(syscall.SIGSTOP)
	require.Eventually(c.t, c.northd.IsStopped, time.Minute, time.Millisecond)
	c.ctl(ovn.SB, "list SB_Global")
}

func (c *cloud) awaitNothingWaits(why string) {
	c.t.Helper()
	require.Eventually(c.t, func() bool {
		whats, doubt := c.find()
		return len(whats) == 0 && doubt == nil
	}, time.Minute, 20*time.Millisecond, why)
}

func TestChangeOfAnyTableIsInDoubtUntilNorthdHasWritten(t *testing.T) {
	c := newCloud(t)
	for _, change := range []struct{ line, table string }{
		{"lr-nat-add router snat 192.0.2.1 10.0.0.0/24", "NAT"},
		{"acl-add s1 to-lport 1002 ip4 drop", "ACL"},
		{"acl-del s1", "ACL"},
		{"pg-add group", "Port_Group"},
		{"pg-set-ports group p1", "Port_Group"},
		{"create Address_Set name=set", "Address_Set"},
		{"add Address_Set set addresses 192.0.2.7", "Address_Set"},
		{"lb-add web 192.0.2.8:80 10.0.0.8:80 -- ls-lb-add s1 web", "Load_Balancer"},
		{"lr-route-add router 198.51.100.0/24 192.0.2.254", "Logical_Router_Static_Route"},
		{"lsp-set-options p1 requested-chassis=compute", "Logical_Switch_Port"},
	} {
		c.freeze()
		c.ctl(ovn.NB, change.line)

		whats, doubt := c.find()
		assert.Empty(t, whats, change.line)
		require.NotNil(t, doubt, change.line)
		assert.Equal(t, "a change in "+change.table, doubt.What)

		c.northd.Signal(syscall.SIGCONT)
		c.awaitNothingWaits(change.line)
	}
}

func TestWhatNorthdDoesNotReadRaisesNoDoubt(t *testing.T) {
	c := newCloud(t)
	c.freeze()

	c.ctl(ovn.NB, "set NB_Global . external_ids:seen=now -- set Logical_Router router external_ids:revision=2")
	c.ctl(ovn.NB, "set Logical_Switch_Port p1 up=true -- set-connection ptcp:0:127.0.0.1")

	whats, doubt := c.find()
	assert.Empty(t, whats)
	assert.Nil(t, doubt)
}

func TestNeitherAHypervisorNorACompactionAnswersForNorthd(t *testing.T) {
	c := newCloud(t)
	c.freeze()
	c.ctl(ovn.NB, "create Address_Set name=set")

	c.ctl(ovn.SB, "chassis-add compute geneve 192.0.2.9 -- lsp-bind p1 compute")
	_, doubt := c.find()
	assert.NotNil(t, doubt)

	_, err := c.servers[ovn.SB].Control(t.Context(), "ovsdb-server/compact")
	require.NoError(t, err)
	_, doubt = c.find()
	assert.NotNil(t, doubt)
}

func TestPingAndMarkerWaitForNorthdAndEndTheDoubtOfAChangeWithNoEffect(t *testing.T) {
	c := newCloud(t)
	lines := map[string]string{"ACL": "acl-add empty to-lport 1002 ip4 allow", "DHCP_Options": "dhcp-options-create 10.0.0.0/24"}
	for table, line := range lines {
		c.freeze()
		c.ctl(ovn.NB, line)

		require.NoError(t, c.transact(backlog.Ping()...))
		assert.True(t, ovsdb.IsRefusal(c.transact(backlog.AwaitAnswer(time.Millisecond))))
		whats, doubt := c.find()
		assert.Equal(t, []string{"a change in " + table}, whats)
		require.NotNil(t, doubt)
		assert.NotZero(t, doubt.Pinged)
		assert.False(t, doubt.IsNorthdAlive)

		c.northd.Signal(syscall.SIGCONT)
		require.Eventually(t, func() bool { return c.transact(backlog.AwaitAnswer(time.Second)) == nil }, time.Minute, time.Millisecond)
		c.northd.Signal(syscall.SIGSTOP)
		whats, doubt = c.find()
		assert.Empty(t, whats)
		require.NotNil(t, doubt)
		assert.True(t, doubt.IsNorthdAlive)

		require.Eventually(t, c.northd.IsStopped, time.Minute, time.Millisecond)
		require.NoError(t, c.transact(doubt.Mark(time.Now())...))
		whats, doubt = c.find()
		assert.Equal(t, []string{"a change in " + table}, whats)
		assert.Nil(t, doubt)

		c.northd.Signal(syscall.SIGCONT)
		c.awaitNothingWaits(line)
	}
}

func TestRowThatNorthdHasPassedOverWaitsNoLonger(t *testing.T) {
	c := newCloud(t)
	c.freeze()
	c.ctl(ovn.NB, "lsp-add s1 first")
	c.ctl(ovn.NB, "ls-add second")
	whats, _ := c.find()
	assert.Equal(t, []string{"the port first", "the switch second"}, whats)
	c.northd.Signal(syscall.SIGCONT)
	c.awaitNothingWaits("it has thawed")
	c.freeze()

	c.ctl(ovn.SB, "destroy Port_Binding first")

	whats, _ = c.find()
	assert.Empty(t, whats, "northd has answered a later change")
}
