package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// background runs a command until the test ends.
func (l *loner) background(args ...string) {
	ctx, cancel := context.WithCancel(context.Background())
	var output bytes.Buffer
	log := &lockedWriter{Writer: &output}
	env, ended := maps.Clone(l.env), make(chan int)
	go func() {
		w := world{stdin: nil, stdout: log, stderr: log, env: func(name string) string { return env[name] }, run: l.tools}
		ended <- runUntil(ctx, append([]string{"ovndb-ocf"}, args...), w)
	}()
	l.t.Cleanup(func() {
		cancel()
		assert.Zero(l.t, <-ended)
		l.t.Log(output.String())
	})
}

type lockedWriter struct {
	sync.Mutex
	io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.Lock()
	defer w.Unlock()
	return w.Writer.Write(p)
}

// await waits until a command prints a pattern.
func (l *loner) await(pattern string, args ...string) {
	l.t.Helper()
	require.EventuallyWithT(l.t, func(t *assert.CollectT) {
		got := l.call(args...)
		assert.Regexp(t, pattern, got.stdout+got.stderr)
	}, time.Minute, 50*time.Millisecond)
}

// watchedMaster serves some switches with a port each, and records them.
func watchedMaster(t *testing.T, switches int) *loner {
	l := newLoner(t)
	testenv.Cloud(t, l.dir, 1, switches)
	l.must("start", "promote")
	l.background("watch")
	l.await(`ovndb_journal_recording 1`, "metrics")
	return l
}

func TestLossIsLoggedAndTheMomentBeforeIsSaved(t *testing.T) {
	t.Parallel()
	l := watchedMaster(t, 20)
	l.showAsPromoted()
	l.addGroups(24)
	metrics := l.path("ovndb.prom")
	l.background("metrics", "--watch", "--output", metrics)

	l.write(ovsdb.Delete("Port_Group", ovsdb.Where{}))
	l.await(`loss +NB lost 24 of 24 ACL, 24 of 24 Port_Group .*run: ovndb-ocf undo\n$`, "events")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		text, _ := os.ReadFile(metrics)
		assert.Contains(t, string(text), "\novndb_collapse 1\n")
	}, metricsInterval/2, 50*time.Millisecond, "an event brings the next round forward")
	l.write(ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	l.write(ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{"name": "newer"}))
	l.await(`loss +NB lost 24 of 24 ACL, 20 of 20 Logical_Switch, .*\n$`, "events")
	l.await(`-loss `, "snapshot", "list")

	assert.Equal(t, 1, strings.Count(l.call("snapshot", "list").stdout, "-loss "))
	l.control("nb", "ovsdb-server/compact")
	l.await(`NB lost 24 of 24 ACL, 20 of 20 Logical_Switch, .* reaches 20 ports`, "status", "--json")
	recovered := l.call("recover", "--output", l.path("nb.recovered")).stdout
	assert.Contains(t, recovered, "20 switches, 0 routers, 20 ports, 24 ACLs, 24 port groups")
	assert.Regexp(t, `(?s)^The wipe from.*ACL +24 +0 +0 +0\nLogical_Switch +20 +0 +1 +1\n`, l.call("undo", "--dry-run").stdout)
	got := l.call("snapshot", "restore", "before-loss", "--yes")
	require.Equal(t, 0, got.code, got.stderr)
	assert.Regexp(t, `NB +ACL +24 +0 +0\nNB +Logical_Switch +20 +0 +1, such as newer\n`, got.stdout)
	assert.Len(t, l.rows("nb", "ACL", "_uuid"), 24)
	assert.Contains(t, l.call("metrics").stdout, "\novndb_collapse 0\n")

	l.write(ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	l.await(`^ID .*\n\w{8} +open .* 20 +wipe: 20 of 20 Logical_Switch, .*\n$`, "losses")
}

func TestUndoBringsBack30SwitchesOf200AndKeeps100NewPorts(t *testing.T) {
	t.Parallel()
	l := watchedMaster(t, 200)
	before, since := l.rows("nb", "Logical_Switch_Port", "_uuid", "name"), journaltest.Moment().Format(time.RFC3339Nano)
	for i := 1; i <= 30; i++ {
		l.write(ovsdb.Delete("Logical_Switch", ovsdb.Where{{"name", "==", fmt.Sprint("s", i)}}), ovsdb.Comment("a script\x1b[2J"))
	}
	for i := range 100 {
		l.write(ovsdb.Insert("Logical_Switch_Port", "p", ovsdb.Columns{"name": fmt.Sprint("new", i)}),
			ovsdb.AddRef("Logical_Switch", ovsdb.Where{{"name", "==", "s200"}}, "ports", ovsdb.Named("p")))
	}
	l.control("nb", "ovsdb-server/compact")
	l.control("sb", "ovsdb-server/compact")

	assert.Regexp(t, `Z  a script\?\[2J\n- Logical_Switch_Port p7 \(00000001\)\n\n$`, l.call("history", "--only", "p7").stdout)
	differences := l.call("diff", since).stdout
	assert.Regexp(t, `(?s)^Read "\S+" as .*UTC.*Logical_Switch +30 +0 +1\n.*ports: added new\d+ \(\w{8}\), .* and 95 more\n`, differences)
	assert.Regexp(t, `"a": \{\s+"name": "s1",\s+"ports"`, l.call("diff", since, "now", "--json").stdout)
	assert.Equal(t, 1, l.call("undo", "--since", since).code, "nobody said yes")
	got := l.call("undo", "--since", since, "--yes")

	require.Zero(t, got.code, got.stderr)
	assert.Regexp(t, `Logical_Switch +30 +0 +170 +0\nLogical_Switch_Port +30 +0 +270 +100\n`+
		`(?s:.*)Neutron.*\n.*60 rows are back.* The snapshot \S+-restore `, got.stdout)
	after := l.rows("nb", "Logical_Switch_Port", "_uuid", "name")
	assert.Subset(t, after, before)
	assert.Len(t, after, 300)
	assert.Contains(t, l.call("undo", "--since", since, "--yes").stdout, "nothing to undo")
	assert.Contains(t, l.call("undo", "--yes").stderr, "undo --since")
	assert.Regexp(t, `\w{8} +undone `, l.call("losses").stdout)
	assert.Contains(t, l.call("history", "--only", "s7").stdout, "ovndb-ocf: undo\n+ Logical_Switch s7")
}

// slowAnswer says yes once something else has happened.
type slowAnswer func()

func (meanwhile slowAnswer) Read(p []byte) (int, error) {
	meanwhile()
	return copy(p, "yes\n"), io.EOF
}

func TestUndoKeepsTheHoldForWhatIsDeletedWhileItAsks(t *testing.T) {
	t.Parallel()
	l := watchedMaster(t, 40)
	l.showAsPromoted()
	_, err := l.transact("sb",
		ovsdb.Insert("Encap", "e", ovsdb.Columns{"type": "geneve", "ip": "192.0.2.77"}),
		ovsdb.Insert("Chassis", "c", ovsdb.Columns{"name": "compute", "encaps": ovsdb.Named("e")}),
		ovsdb.Update("Port_Binding", ovsdb.Where{}, ovsdb.Columns{"chassis": ovsdb.Named("c")}))
	require.NoError(t, err)
	l.await(`is on`, "brake", "on")
	l.await(`"armed": true`, "brake", "status", "--json")
	deleteSwitches := func(first, last int) {
		var operations []ovsdb.Operation
		for i := first; i <= last; i++ {
			operations = append(operations, ovsdb.Delete("Logical_Switch", ovsdb.Where{{"name", "==", fmt.Sprint("s", i)}}))
		}
		l.write(operations...)
	}
	deleteSwitches(1, 25)
	l.await(`held`, "brake", "status")

	var out bytes.Buffer
	code := run([]string{"ovndb-ocf", "undo"}, world{
		stdin: slowAnswer(func() { deleteSwitches(26, 40) }), stdout: &out, stderr: &out,
		env: func(name string) string { return l.env[name] }, run: l.tools,
	})

	assert.Equal(t, 1, code)
	assert.Contains(t, out.String(), "the brake still holds: the loss has gone on, in 30 more rows")
	assert.Contains(t, l.call("brake", "status").stdout, "held")
	assert.Contains(t, l.call("undo", "--yes").stdout, "The brake is released")
	assert.Len(t, l.rows("nb", "Logical_Switch_Port", "name"), 40)
}

func TestTeardownWarnsUntilItIsAcceptedAndAPartOfALossLeavesItOpen(t *testing.T) {
	t.Parallel()
	l := watchedMaster(t, 20)
	l.showAsPromoted()
	for i := 1; i <= 15; i++ {
		testenv.Run(t, "ovn-nbctl", "--db=unix:"+l.path("ovnnb_db.sock"), "lsp-del", fmt.Sprint("p", i))
	}
	l.await(`open .* one call at a time: 15 of 20 Logical_Switch_Port`, "losses")
	id := strings.Fields(strings.Split(l.call("losses").stdout, "\n")[1])[0]
	assert.Regexp(t, `\novndb_collapse 0\n(?s:.*)\novndb_open_loss 1\n`, l.call("metrics").stdout)

	assert.Contains(t, l.call("undo", strings.ToUpper(id), "--only", "p1", "--yes").stdout, "1 rows are back")
	assert.Contains(t, l.call("losses").stdout, " open ")
	assert.Contains(t, l.call("accept", "--loss", id, "--yes").stdout, "Dismissed")

	assert.Contains(t, l.call("losses").stdout, " meant ")
	assert.Regexp(t, `\novndb_collapse 0\n(?s:.*)\novndb_open_loss 0\n`, l.call("metrics").stdout)
	assert.Contains(t, l.call("undo", "--yes").stderr, "no loss is open")
	assert.Contains(t, l.call("undo", "10m").stderr, "is no ID of a loss")
}

func TestWipeThatTakesTheGlobalRowTooIsUndoneOnAFullDisk(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	l := watchedMaster(t, 20)
	l.write(ovsdb.Delete("Logical_Switch", ovsdb.Where{}), ovsdb.Delete("NB_Global", ovsdb.Where{}))
	l.await(`open .* 20 of 20 Logical_Switch`, "losses")
	full := t.TempDir()
	require.NoError(t, unix.Mount("full", full, "tmpfs", 0, "size=4k"))
	t.Cleanup(func() { assert.NoError(t, unix.Unmount(full, unix.MNT_DETACH)) })

	got := l.call("undo", "--yes", "--dir", full)

	require.Zero(t, got.code, got.stderr)
	assert.Regexp(t, `(?s)warning: no snapshot can be saved first.*40 rows are back.*warning: no snapshot has the state before`, got.stdout)
	assert.Contains(t, testenv.Run(t, "ovn-nbctl", "--db=unix:"+l.path("ovnnb_db.sock"), "lsp-list", "s20"), "p20")
	assert.Contains(t, l.call("losses").stdout, " undone ")
}
