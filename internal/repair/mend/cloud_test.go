package mend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron/neutrontest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron/sqldb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/undo"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/internal/watch"
)

// second is the Watcher's in these tests. A loaded machine must not stall for five of them within a wipe.
const second = 300 * time.Millisecond

// cloud is a real NB, SB, northd and MariaDB, on a node that is watched with default settings.
type cloud struct {
	*neutrontest.Cloud
	t    *testing.T
	host node.Host
	// settingFile is read again and again.
	settingFile string
	tenants     []neutrontest.Tenant
	// ports has twelve more of the first tenant's.
	ports []neutron.ID
}

func newCloud(t *testing.T) *cloud { return startCloud(t, false) }

// startCloud can make NB a Raft cluster of one.
func startCloud(t *testing.T, isClustered bool) *cloud {
	t.Parallel()
	testenv.NeedOVN(t)
	dir := testenv.Dir(t)
	variables := map[string]string{
		"OVN_DBDIR": dir, "OVN_RUNDIR": dir, "OVN_LOGDIR": dir, "PATH": os.Getenv("PATH"),
		neutron.SettingVariable: filepath.Join(dir, "none"),
	}
	noCluster := func(context.Context, string, ...string) ([]byte, error) { return nil, errors.New("no cluster") }
	system := node.System{Env: func(name string) string { return variables[name] }, Run: noCluster, Stderr: io.Discard}
	h, err := node.FindOrAssume(t.Context(), system, "")
	require.NoError(t, err)
	h.StoreDir = filepath.Join(dir, "store")
	c := &cloud{t: t, host: h, settingFile: filepath.Join(dir, "neutron.json")}
	for db, schema := range map[ovn.DB]string{ovn.NB: testenv.NBSchema, ovn.SB: testenv.SBSchema} {
		socket := h.Databases().SocketOf(db)
		file := filepath.Join(dir, db.FileName())
		if isClustered && db == ovn.NB {
			testenv.Run(t, "ovsdb-tool", "create-cluster", file, schema, "unix:"+dir+"/raft")
		} else {
			testenv.Create(t, file, schema)
		}
		testenv.Serve(t, file, "--remote=punix:"+socket)
		c.await("a server", func() bool { return process.Listener(socket).IsAlive() })
		testenv.Run(t, "ovsdb-client", "wait", "unix:"+socket, db.Name(), "connected")
	}
	northd := exec.CommandContext(t.Context(), "ovn-northd", "--unixctl="+filepath.Join(dir, "northd.ctl"),
		"--ovnnb-db=unix:"+h.Databases().SocketOf(ovn.NB), "--ovnsb-db=unix:"+h.Databases().SocketOf(ovn.SB))
	require.NoError(t, northd.Start())
	t.Cleanup(func() { _ = northd.Wait() })

	c.Cloud = neutrontest.NewCloud(neutrontest.Start(t), func(operations ...ovsdb.Operation) { c.transact(ovn.NB, operations...) })
	c.setMends(true)
	for range 8 {
		c.tenants = append(c.tenants, c.AddTenant())
	}
	for range 12 {
		c.ports = append(c.ports, c.AddPort(c.tenants[0].Network, c.tenants[0].Group))
	}
	c.ctl(ovn.SB, "chassis-add", "compute", "geneve", "192.0.2.1")
	c.bind()
	databases := h.Watched(true)
	for _, d := range databases {
		d.Brake.LockHolder = nil // it would be this test's own program
	}
	c.inBackground(func(ctx context.Context) { watch.Watch(ctx, databases...) })
	c.await("the brake", func() bool { return brake.IsArmed(h.Journal(ovn.NB)) })
	return c
}

func (c *cloud) inBackground(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	c.t.Cleanup(stop)
	return stop
}

func (c *cloud) setMends(mends bool) {
	setting := c.Setting()
	setting.Mends = mends
	require.NoError(c.t, setting.Save(c.settingFile))
}

func openSQL(setting neutron.Setting) (neutron.Reader, error) { return sqldb.Open(setting) }

// connect starts a Watcher, and waits for its first comparison.
func (c *cloud) connect() (stop func()) {
	require.NoError(c.t, statefile.Remove(c.host.Journal(ovn.NB).File(neutron.ResultFile)))
	w := &Watcher{
		FindHost: func(context.Context) (node.Host, error) { return c.host, nil },
		Setting:  func() (neutron.Setting, error) { return neutron.LoadSetting(c.settingFile) },
		Open:     openSQL, Log: c.host.Events(), Second: second,
	}
	stop = c.inBackground(func(ctx context.Context) { assert.NoError(c.t, w.Run(ctx)) })
	c.await("a comparison", func() bool { return c.result() != neutron.Result{} })
	return stop
}

func (c *cloud) await(what string, isSo func() bool) {
	c.t.Helper()
	for began := time.Now(); !isSo(); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > 3*time.Minute {
			require.FailNow(c.t, "waited for "+what, "result: %+v\nevents: %q", c.result(), c.messages(""))
		}
	}
}

func (c *cloud) transact(db ovn.DB, operations ...ovsdb.Operation) (results []ovsdb.Result) {
	err := c.host.Databases().With(c.t.Context(), db, func(ctx context.Context, conn *ovsdb.Conn) (err error) {
		results, err = conn.Transact(ctx, db.Name(), operations...)
		return err
	})
	require.NoError(c.t, err)
	return results
}

func (c *cloud) ctl(db ovn.DB, args ...string) string {
	options := []string{"--timeout=60", "--bare", "--db=unix:" + c.host.Databases().SocketOf(db)}
	return strings.TrimSpace(testenv.Run(c.t, "ovn-"+db.Short()+"ctl", append(options, args...)...))
}

// bind waits for northd, and then does what a hypervisor does.
func (c *cloud) bind() {
	c.ctl(ovn.NB, "--wait=sb", "sync")
	chassis := ovsdb.Ref(c.ctl(ovn.SB, "get", "Chassis", "compute", "_uuid"))
	c.transact(ovn.SB, ovsdb.Update("Port_Binding", ovsdb.Where{{"type", "==", ""}}, ovsdb.Columns{"chassis": chassis, "up": true}))
	c.ctl(ovn.NB, "--wait=sb", "sync")
}

// wipe is the sync tool's, against a blank database.
func (c *cloud) wipe() {
	for _, table := range []string{"Port_Group", "DHCP_Options", "Logical_Switch", "Logical_Router"} {
		c.transact(ovn.NB, ovsdb.Delete(table, ovsdb.Where{}))
	}
}

// rows lists NB's, with their UUIDs.
func (c *cloud) rows() (rows []string) {
	for _, kind := range neutron.Kinds {
		for _, row := range c.transact(ovn.NB, ovsdb.Select(kind.Table(), "_uuid"))[0].Rows {
			rows = append(rows, row["_uuid"].Text())
		}
	}
	slices.Sort(rows)
	return slices.Compact(rows)
}

func (c *cloud) has(id neutron.ID) bool { return slices.Contains(c.rows(), string(id)) }

func (c *cloud) isHeld() bool {
	state, err := c.host.Brake().State(c.t.Context())
	require.NoError(c.t, err)
	return state.Hold != nil
}

func (c *cloud) result() neutron.Result {
	result, _ := neutron.ReadResult(c.host.Journal(ovn.NB).File(neutron.ResultFile)) // there may be none yet
	return result
}

// losses describes each, such as "open certain".
func (c *cloud) losses() (texts []string) {
	losses, err := c.host.Losses(ovn.NB).List(c.t.Context())
	require.NoError(c.t, err)
	for _, r := range losses.Taken {
		text := string(r.State)
		if r.IsCertain {
			text += " certain"
		}
		texts = append(texts, text)
	}
	return texts
}

func (c *cloud) awaitLosses(wanted ...string) {
	c.t.Helper()
	c.await(fmt.Sprint("the losses ", wanted), func() bool { return slices.Equal(c.losses(), wanted) })
}

// messages returns those of one kind of event, or of all.
func (c *cloud) messages(kind events.Kind) (messages []string) {
	all, err := c.host.Events().Read()
	require.NoError(c.t, err)
	for _, event := range all {
		if kind == "" || event.Kind == kind {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

func (c *cloud) awaitMessage(kind events.Kind, part string) string {
	c.t.Helper()
	var found string
	c.await("the event "+part, func() bool {
		messages := c.messages(kind)
		at := slices.IndexFunc(messages, func(message string) bool { return strings.Contains(message, part) })
		if at >= 0 {
			found = messages[at]
		}
		return at >= 0
	})
	return found
}

// plan is what an operator's undo would do.
func (c *cloud) plan() *undo.Undo {
	reader := neutron.AsSetIn(openSQL, c.Setting)
	plan, err := undo.Prepare(c.t.Context(), c.host, undo.Request{DB: ovn.NB, OpenLogs: c.host.Journal(ovn.NB).OpenLogs, Neutron: reader})
	require.NoError(c.t, err)
	return plan
}

func (c *cloud) run(plan *undo.Undo) {
	_, err := plan.Run(c.t.Context())
	require.NoError(c.t, err)
}

const openAndCertain, undone = string(history.IsOpen) + " certain", string(history.IsUndone) + " certain"
