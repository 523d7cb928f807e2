package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// central is a node that serves NB and SB alone, as the master or as a Raft cluster of one.
type central struct {
	*loner
	isRaft bool
	// ownEnv and ownTools are those of an operator's command.
	ownEnv   map[string]string
	ownTools process.Runner
}

// inBothModes runs a test in the two at the same time, since it mostly waits.
func inBothModes(t *testing.T, test func(*testing.T, *central)) {
	t.Parallel()
	var modes sync.WaitGroup
	for _, mode := range []string{"active-backup", "raft"} {
		modes.Go(func() {
			t.Run(mode, func(t *testing.T) {
				c := &central{loner: newLoner(t), isRaft: mode == "raft"}
				c.ownEnv, c.ownTools = c.env, c.tools
				if c.isRaft {
					c.ownEnv = map[string]string{"OVN_DBDIR": c.dir, "OVN_RUNDIR": c.dir, "OVN_LOGDIR": c.dir, "OVN_SYSCONFDIR": c.dir}
					c.ownTools = noCluster
				}
				testenv.Cloud(t, c.dir, 1, 1)
				test(t, c)
			})
		})
	}
	modes.Wait()
}

// serve takes the flags of the Raft members.
func (c *central) serve(flags ...string) {
	if !c.isRaft {
		c.must("start", "promote")
		c.showAsPromoted()
		return
	}
	for _, db := range []string{"nb", "sb"} {
		runMember(c.loner, c.ownEnv, db, "", flags...)
	}
	c.eventually(func(t *assert.CollectT) { assert.Zero(t, callWith(c.ownEnv, c.ownTools, "raft", "ready").code) })
}

func (c *central) eventually(check func(*assert.CollectT)) {
	c.t.Helper()
	require.EventuallyWithT(c.t, check, 90*time.Second, 500*time.Millisecond)
}

func (c *central) socket(db string) string { return "unix:" + c.path("ovn"+db+"_db.sock") }

// ctl runs ovn-nbctl or ovn-sbctl.
func (c *central) ctl(db, line string) string {
	c.t.Helper()
	args := append([]string{"-t60", "--db=" + c.socket(db)}, strings.Fields(line)...)
	return strings.TrimSpace(testenv.Run(c.t, "ovn-"+db+"ctl", args...))
}

// addListener gives SB a Connection row on loopback, and returns its port.
func (c *central) addListener(method, columns string) string {
	port := fmt.Sprint(testenv.FreePort(c.t))
	row := fmt.Sprintf(`target="%s:%s:127.0.0.1" %s`, method, port, columns)
	c.ctl("sb", "--id=@c create Connection "+row+" -- add SB_Global . connections @c")
	return port
}

// typeIn runs a command that status has advised.
func (c *central) typeIn(command string) {
	c.t.Helper()
	testenv.Run(c.t, "env", "OVN_NB_DB="+c.socket("nb"), "OVN_SB_DB="+c.socket("sb"), "OVN_RUNDIR="+c.dir, "sh", "-c", command)
}

// spawn runs a daemon, with its files in a directory, until the test ends.
func (c *central) spawn(dir, program string, args ...string) process.ID {
	path, _ := process.Find(program)
	daemon := exec.CommandContext(c.t.Context(), path, append([]string{"-vconsole:off", "-vsyslog:off"}, args...)...)
	daemon.Env = append(os.Environ(), "OVN_RUNDIR="+dir)
	require.NoError(c.t, daemon.Start())
	id := process.Identify(daemon.Process.Pid)
	c.t.Cleanup(func() { _ = daemon.Wait() }) // it reports the cancellation
	return id
}

// northd starts one, and waits until it has a role. In another directory than the node's, it stands for one on another node.
func (c *central) northd(dir, sb, role string) process.ID {
	c.t.Helper()
	id := c.spawn(dir, "ovn-northd", "--pidfile="+dir+"/ovn-northd.pid", "--ovnnb-db="+c.socket("nb"), "--ovnsb-db="+sb)
	c.awaitRole(dir, id, role)
	return id
}

func (c *central) awaitRole(dir string, northd process.ID, role string) {
	c.t.Helper()
	c.eventually(func(t *assert.CollectT) {
		out, _ := process.Run(c.t.Context(), "ovs-appctl", "-t", fmt.Sprintf("%s/ovn-northd.%d.ctl", dir, northd.PID), "status")
		assert.Contains(t, string(out), role)
	})
}

// statusAt judges the node as it is now, as if it had stayed so until some time.
func (c *central) statusAt(t require.TestingT, now time.Time) status.Status {
	system := node.System{Env: func(name string) string { return c.ownEnv[name] }, Run: c.ownTools, Stderr: io.Discard}
	ctx := context.WithoutCancel(c.t.Context())
	h, err := node.FindOrAssume(ctx, system, "")
	require.NoError(t, err)
	observer := h.Observer()
	observer.Now = func() time.Time { return now }
	s, err := observer.Status(ctx, node.ByCounts)
	require.NoError(t, err)
	return s
}

// soon is past the patience of every check.
func soon() time.Time { return time.Now().Add(2 * time.Minute) }

// lines has a line for each problem with a code.
func lines(s status.Status, code guard.Code) (text string) {
	for _, p := range s.Problems {
		if p.Code == code {
			text += fmt.Sprintf("%v: %s\n", p.Level, p.Message)
		}
	}
	return text
}

// awaitProblems waits until the problems with a code, and the metrics, have their patterns. It returns the problems' commands.
func (c *central) awaitProblems(code guard.Code, pattern string, metrics ...string) (commands []string) {
	c.t.Helper()
	c.eventually(func(t *assert.CollectT) {
		s := c.statusAt(t, soon())
		assert.Regexp(t, pattern, lines(s, code))
		for _, sample := range metrics {
			assert.Regexp(t, "(?m)^ovndb_"+sample+"$", s.Metrics(soon()), s.Summary)
		}
		commands = nil
		for _, p := range s.Problems {
			if p.Code == code {
				commands = append(commands, p.Command)
			}
		}
	})
	return commands
}

// none is the pattern of no problem.
const none = "^$"
