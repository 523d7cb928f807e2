package main

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestBusyServerIsNotDeadAndAFrozenOneIs(t *testing.T) {
	l := newLoner(t, "inactive_probe_interval=0")
	testenv.Cloud(t, l.dir, 1, 5000)
	l.must("start", "promote")
	// One transaction that scans a table this often blocks the control socket for minutes.
	scan := ovsdb.Update("Logical_Switch_Port", ovsdb.Where{{"type", "==", "none"}}, ovsdb.Columns{})
	nb := l.server("nb")
	idle, _ := nb.Activity()
	done := make(chan error, 1)
	go func() {
		_, err := l.transact("nb", slices.Repeat([]ovsdb.Operation{scan}, 300000)...)
		done <- err
	}()
	require.Eventually(t, func() bool {
		now, _ := nb.Activity()
		return now.Ticks > idle.Ticks+300
	}, time.Minute, 50*time.Millisecond)
	l.set("CRM_meta_timeout=10000")

	assert.Equal(t, result{code: 8}, l.monitor("Master"))
	require.Empty(t, done, "the server was busy throughout")

	nb.Signal(syscall.SIGSTOP)
	got := l.monitor("Master")
	assert.Equal(t, 9, got.code)
	assert.Contains(t, got.stderr, "NB is frozen")
	l.must("demote")
	assert.False(t, nb.IsAlive(), "demote does not leave it to time out a stop")
}

func TestFileThatIsDeletedUnderTheMasterIsWrittenAgain(t *testing.T) {
	l := newLoner(t)
	nb, _ := testenv.Cloud(t, l.dir, 1, 10)
	l.must("start", "promote")
	require.NoError(t, os.Remove(nb))

	assert.Equal(t, 8, l.monitor("Master").code)

	assert.Contains(t, call("inspect", nb).stdout, "10 Logical_Switch_Port")
	assert.Contains(t, l.log(), "the file of NB was deleted")
}

func TestMasterWhoseConnectionRowsWereDeletedListensAgain(t *testing.T) {
	l := newLoner(t)
	l.must("start", "promote")
	testenv.Run(t, "ovn-nbctl", "--db=unix:"+l.path("ovnnb_db.sock"), "del-connection")

	assert.Equal(t, 8, l.call("monitor").code)

	l.control("nb", "version")
	assert.Len(t, l.rows("nb", "Connection", "target"), 1)
}
