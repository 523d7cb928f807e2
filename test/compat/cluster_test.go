// Package compat_test holds the program to the interface and the stored data of its releases. See README.md.
package compat_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

const patience = 2 * time.Minute

var (
	scratch string
	binary  = sync.OnceValues(func() (string, error) {
		path := filepath.Join(scratch, "ovndb-ocf")
		build := exec.Command("scripts/build", "compat", path)
		build.Dir = "../.."
		if out, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build: %w\n%s", err, out)
		}
		return path, nil
	})
)

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "ovndb-compat-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// cluster is a directory with one for each node's files, and one named "cib",
// in which the scripts in tools keep what Pacemaker would. Its servers are real.
type cluster struct {
	t          *testing.T
	dir        string
	parameters map[string]string
	// wrapper precedes each command line.
	wrapper []string
}

type result struct {
	code           int
	stdout, stderr string
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, dir: testenv.Dir(t), parameters: map[string]string{}}
	c.set("master_ip", "127.0.0.1")
	c.set("replication_address", "master_ip")
	for _, port := range []string{"nb_master_port", "sb_master_port", "nb_raft_port", "sb_raft_port"} {
		c.set(port, fmt.Sprint(testenv.FreePort(t)))
	}
	// The release's schemas stand in for the installed ones, so that nothing is converted.
	for _, db := range []string{"nb", "sb"} {
		_, records, _ := strings.Cut(gunzip(t, "testdata/states/sealed/n1/ovn"+db+"_db.db.gz"), "\n")
		schema, _, _ := strings.Cut(records, "\n")
		c.write("ovn-"+db+".ovsschema", schema)
	}
	return c
}

// The directories of the releases' data.
const first, second = "testdata", "testdata/40a710f"

var releases = []string{first, second}

// inReleases lists what matches a pattern in the data of any release.
func inReleases(pattern string) (paths []string) {
	for _, release := range releases {
		matches, _ := filepath.Glob(filepath.Join(release, pattern))
		paths = append(paths, matches...)
	}
	return paths
}

// load returns a copy of a cluster as a release left it.
func load(t *testing.T, state string) *cluster {
	c := newCluster(t)
	dirs := inReleases("states/" + state)
	require.Len(t, dirs, 1, state)
	require.NoError(t, os.CopyFS(c.dir, os.DirFS(dirs[0])))
	packed, _ := filepath.Glob(c.path("*/*.gz"))
	for _, path := range packed {
		testenv.WriteFile(t, strings.TrimSuffix(path, ".gz"), gunzip(t, path))
		require.NoError(t, os.Remove(path))
	}
	return c
}

func gunzip(t *testing.T, path string) string { return testenv.Run(t, "gzip", "-dc", path) }

func (c *cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *cluster) read(name string) string { return testenv.ReadFile(c.t, c.path(name)) }

func (c *cluster) write(name, contents string) {
	require.NoError(c.t, os.MkdirAll(filepath.Dir(c.path(name)), 0o755))
	testenv.WriteFile(c.t, c.path(name), contents)
}

func (c *cluster) remove(patterns ...string) {
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(c.path(pattern))
		require.NotEmpty(c.t, paths, pattern)
		for _, path := range paths {
			require.NoError(c.t, os.RemoveAll(path))
		}
	}
}

func (c *cluster) set(parameter, value string) {
	c.parameters[parameter] = value
	c.write("cib/parameters/"+parameter, value)
}

// record notes an action that has succeeded, as Pacemaker does. That gives the node its role.
func (c *cluster) record(node, action string) { c.write("cib/nodes/"+node+"/last-action", action+"\n") }

func (c *cluster) command(ctx context.Context, node string, env []string, args ...string) *exec.Cmd {
	program, err := binary()
	require.NoError(c.t, err)
	tools, err := filepath.Abs("tools")
	require.NoError(c.t, err)
	dir := c.path(node)
	require.NoError(c.t, os.MkdirAll(dir, 0o755))
	line := slices.Concat(c.wrapper, []string{program}, args)
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Dir, cmd.WaitDelay = dir, patience
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Env = append([]string{
		"PATH=" + tools + ":" + os.Getenv("PATH"), "TZ=UTC", "CLUSTER=" + c.path("cib"), "OVN_PKGDATADIR=" + c.dir,
		"OVN_DBDIR=" + dir, "OVN_RUNDIR=" + dir, "OVN_LOGDIR=" + dir, "OVN_SYSCONFDIR=" + dir,
		"OCF_RESKEY_CRM_meta_on_node=" + node, "OCF_RESKEY_CRM_meta_notify=true",
	}, env...)
	return cmd
}

func (c *cluster) runWith(node string, env []string, args ...string) result {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := c.command(ctx, node, env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(c.t, err)
	}
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// run runs an operator's command in a node's directory, for which $PWD stands.
func (c *cluster) run(node, line string) result {
	return c.runWith(node, nil, strings.Fields(strings.ReplaceAll(line, "$PWD", c.path(node)))...)
}

// act runs an action as Pacemaker does, with further meta-attributes as "name=value".
func (c *cluster) act(node, action string, meta ...string) result {
	env := []string{"OCF_ROOT=/usr/lib/ocf", "OCF_RESOURCE_INSTANCE=db", "HA_LOGFILE=" + c.path(node+"/agent.log")}
	for name, value := range c.parameters {
		env = append(env, "OCF_RESKEY_"+name+"="+value)
	}
	for _, pair := range append([]string{"timeout=100000"}, meta...) {
		env = append(env, "OCF_RESKEY_CRM_meta_"+pair)
	}
	if action == "start" {
		c.t.Cleanup(func() { c.act(node, "stop") })
	}
	got := c.runWith(node, env, action)
	if got.code == 0 && slices.Contains([]string{"start", "stop", "promote", "demote"}, action) {
		c.record(node, action)
	}
	return got
}

// must runs actions that have to succeed.
func (c *cluster) must(node string, actions ...string) {
	c.t.Helper()
	for _, action := range actions {
		got := c.act(node, action)
		require.Zero(c.t, got.code, "%s on %s: %s", action, node, got.stderr)
	}
}

func (c *cluster) await(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(200 * time.Millisecond) {
		require.True(c.t, time.Now().Before(deadline), "waited for %s", what)
	}
}

func (c *cluster) raftFlags(peers string) string {
	return fmt.Sprintf("--db nb --port %s --raft-port %s --peers %s", c.parameters["nb_master_port"], c.parameters["nb_raft_port"], peers)
}

// runRaft runs NB on a node that has no Pacemaker, until "raft status" there shows a text.
func (c *cluster) runRaft(node, address, peers, shown string) {
	require.NoError(c.t, os.RemoveAll(c.path("cib")))
	ctx, cancel := context.WithCancel(context.Background())
	cmd := c.command(ctx, node, nil, strings.Fields("raft run --address "+address+" "+c.raftFlags(peers))...)
	require.NoError(c.t, cmd.Start())
	c.t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // it reports the cancellation
	})
	c.await(shown, func() bool { return strings.Contains(c.run(node, "raft status --db nb").stdout, shown) })
}
