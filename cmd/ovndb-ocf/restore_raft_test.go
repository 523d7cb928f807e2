package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// runMember serves a node's standalone file as a cluster of one, and returns a function that lists a table.
func runMember(l *loner, env map[string]string, db, table string, flags ...string) (list func() string) {
	member := exec.CommandContext(l.t.Context(), "/proc/self/exe")
	member.Args = strings.Fields(fmt.Sprintf("ovndb-ocf raft run --db %s --address 127.0.0.1 --peers 127.0.0.1 --port %d --raft-port %d",
		db, testenv.FreePort(l.t), testenv.FreePort(l.t)))
	member.Args, member.Env = append(member.Args, flags...), os.Environ()
	for name, value := range env {
		member.Env = append(member.Env, name+"="+value)
	}
	member.Cancel = func() error { return member.Process.Signal(syscall.SIGTERM) }
	require.NoError(l.t, member.Start())
	l.t.Cleanup(func() { _ = member.Wait() }) // it reports the cancellation
	require.EventuallyWithT(l.t, func(t *assert.CollectT) {
		assert.Contains(t, callWith(env, noCluster, "raft", "status", "--db", db).stdout, "healthy")
	}, time.Minute, 100*time.Millisecond)
	return func() string {
		return testenv.Run(l.t, "ovn-"+db+"ctl", "--db=unix:"+l.path("ovn"+db+"_db.sock"), "--bare", "--columns=_uuid", "list", table)
	}
}

func aheadOfItsBackupWithAnotherSB(t *testing.T) (shipped, map[string]string) {
	s := shippedFiles(t, 3)
	s.ship()
	s.record(1, "later", time.Now())
	_, otherSB := testenv.Cloud(t, testenv.Dir(t), 2, 4)
	require.NoError(t, os.Rename(otherSB, s.path("ovnsb_db.db")))
	env := map[string]string{"OVN_DBDIR": s.dir, "OVN_RUNDIR": s.dir, "OVN_LOGDIR": s.dir, "OVN_SYSCONFDIR": s.dir}
	return s, env
}

func TestRaftRestoreOfRowsAndOfAnotherSBAsksOnce(t *testing.T) {
	t.Parallel()
	s, env := aheadOfItsBackupWithAnotherSB(t)
	switches, datapaths := runMember(s.loner, env, "nb", "Logical_Switch"), runMember(s.loner, env, "sb", "Datapath_Binding")
	sizesAfter := func(answer string) ([]int, string) {
		var output bytes.Buffer
		w := world{stdin: strings.NewReader(answer), stdout: &output, stderr: &output, run: noCluster}
		w.env = func(name string) string { return env[name] }
		run([]string{"ovndb-ocf", "backup", "restore", "--config", s.config, "--identity", s.key}, w)
		return []int{len(strings.Fields(switches())), len(strings.Fields(datapaths()))}, output.String()
	}

	sizes, output := sizesAfter("n\n")
	assert.Equal(t, []int{4, 4}, sizes, output)
	sizes, output = sizesAfter("y\nn\n")
	assert.Equal(t, []int{3, 3}, sizes, output)
}

func TestRaftRestorePutsNBBackIfSBCannotFollow(t *testing.T) {
	t.Parallel()
	s, env := aheadOfItsBackupWithAnotherSB(t)
	switches := runMember(s.loner, env, "nb", "Logical_Switch")
	runMember(s.loner, env, "sb", "Datapath_Binding")
	before := switches()
	// SB's server then runs, and cannot be told to swap its file.
	loseControl := func() { require.NoError(t, os.Rename(s.path("ovnsb_db.ctl"), s.path("hidden.ctl"))) }

	var output bytes.Buffer
	w := world{stdin: slowAnswer(loseControl), stdout: &output, stderr: &output, run: noCluster}
	w.env = func(name string) string { return env[name] }
	code := run([]string{"ovndb-ocf", "restore", "--from", s.place, "--identity", s.key}, w)

	assert.Equal(t, 1, code)
	assert.Contains(t, output.String(), "nothing was changed")
	assert.ElementsMatch(t, strings.Fields(before), strings.Fields(switches()))
}
