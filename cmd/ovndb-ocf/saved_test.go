package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// advice returns the first problem of status, and the arguments of its command.
func (l *loner) advice() (summary string, args []string) {
	l.t.Helper()
	var status struct{ Summary, Command string }
	got := l.call("status", "--json")
	require.NoError(l.t, json.Unmarshal([]byte(got.stdout), &status), got.stderr)
	line, isOurs := strings.CutPrefix(status.Command, "ovndb-ocf ")
	require.True(l.t, isOurs, got.stdout)
	return status.Summary, strings.Fields(line)
}

// restoreAsAdvised types what status prints, and has Pacemaker's part done.
func (l *loner) restoreAsAdvised(best, key string) {
	l.t.Helper()
	summary, args := l.advice()
	require.Regexp(l.t, best, summary)
	if i := slices.Index(args, "/run/key.txt"); i >= 0 {
		args[i] = key
	}
	got := l.call(append(args, "--yes")...)
	require.Zero(l.t, got.code, got.stderr)
	l.must("promote")
}

func (l *loner) assertHeldBack() {
	l.t.Helper()
	l.must("start")
	l.mutex.Lock()
	l.operations = `<lrm><lrm_resources><lrm_resource id="db">
		<lrm_rsc_op operation="start" call-id="1" rc-code="0" op-status="0" interval="0"/></lrm_resource></lrm_resources></lrm>`
	l.mutex.Unlock()
	require.NotZero(l.t, l.call("promote").code, "it was promoted")
	for _, db := range []string{"nb", "sb"} {
		_, err := l.transact(db)
		assert.Error(l.t, err, "%s takes clients", db)
	}
}

func (l *loner) remove(patterns ...string) {
	for _, pattern := range patterns {
		paths, err := filepath.Glob(l.path(pattern))
		require.NoError(l.t, err)
		for _, path := range paths {
			require.NoError(l.t, os.RemoveAll(path))
		}
	}
}

func TestNewNodeServesNothingUntilTheCloudInItsBackupIsRestored(t *testing.T) {
	t.Parallel()
	for name, befall := range map[string]func(shipped){
		"as it was": func(shipped) {},
		"wiped at the end": func(s shipped) {
			s.write(ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
			s.await(`loss `, "events")
			s.ship()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, fresh := shippedMaster(t), newLoner(t)
			before := s.rows("nb", "Logical_Switch_Port", "_uuid", "name")
			befall(s)
			require.Zero(t, fresh.call("backup", "run", "--once", "--config", s.config).code)

			fresh.assertHeldBack()

			fresh.restoreAsAdvised(`the best copy is the backup at \S+ \(about 20 ports\); copy its key to /run/key.txt`, s.key)
			assert.Equal(t, before, fresh.rows("nb", "Logical_Switch_Port", "_uuid", "name"))
		})
	}
}

func TestFirstDeploymentGoesThroughUnlessItsPlaceHoldsACloud(t *testing.T) {
	t.Parallel()
	unused := newLoner(t)
	unused.must("start", "promote")
	usedByNobody := testenv.Dir(t)
	require.Zero(t, unused.call("backup", "run", "--once", "--to", usedByNobody).code)
	held := shippedMaster(t)

	for _, place := range []string{testenv.Dir(t), filepath.Join(testenv.Dir(t), "new"), usedByNobody} {
		fresh := newLoner(t)
		require.Zero(t, fresh.call("backup", "run", "--once", "--to", held.place).code)
		assert.Contains(t, fresh.call("backup", "run", "--once", "--to", place).stderr, "holds no cloud")
		fresh.must("start", "promote")
	}
}

func TestStatusNamesTheBackupOfANewClusterThatServesAlready(t *testing.T) {
	t.Parallel()
	s, fresh := shippedMaster(t), newLoner(t)
	fresh.must("start", "promote")
	fresh.showAsPromoted()
	require.Zero(t, fresh.call("backup", "run", "--once", "--config", s.config).code)

	summary, args := fresh.advice()

	assert.Contains(t, summary, "the best copy is the backup")
	assert.Equal(t, []string{"restore", "--from", s.place}, args[:3])
}

func TestStatusNamesTheJournalIfNoSnapshotHasAsMuch(t *testing.T) {
	t.Parallel()
	for name, lost := range map[string][]string{
		"there is no snapshot":             {"ovn?b_db.db", "ovndb-snapshots/2*"},
		"an older snapshot heals the copy": {"ovn?b_db.db", "ovndb-snapshots/2*-stop"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := watchedMaster(t, 20)
			require.Zero(t, l.call("snapshot", "take").code)
			l.control("nb", "ovsdb-server/compact")
			l.write(ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{"name": "late"}))
			_, err := l.transact("sb", ovsdb.Insert("Address_Set", "a", ovsdb.Columns{"name": "later"}))
			require.NoError(t, err)
			before := l.rows("nb", "Logical_Switch", "_uuid", "name")
			l.must("stop")
			l.remove(lost...)

			l.assertHeldBack()

			l.restoreAsAdvised(`the best copy is a journal \(20 ports\)`, "")
			assert.Equal(t, before, l.rows("nb", "Logical_Switch", "_uuid", "name"))
			assert.Contains(t, l.rows("sb", "Address_Set", "name"), "later")
		})
	}
}

func TestJournalIsRestoredFromBeforeTheWipeOfItsLastFile(t *testing.T) {
	t.Parallel()
	l := watchedMaster(t, 20)
	before := l.rows("nb", "Logical_Switch_Port", "_uuid", "name")
	l.write(ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	l.await(`loss `, "events")

	got := l.call("restore", "--yes")

	require.Zero(t, got.code, got.stderr)
	assert.Equal(t, before, l.rows("nb", "Logical_Switch_Port", "_uuid", "name"))
}

func TestStatusAdvisesAcceptIfNoCopyIsLeft(t *testing.T) {
	t.Parallel()
	l := newLoner(t)
	testenv.Cloud(t, l.dir, 1, 20)
	l.must("start", "promote", "stop")
	l.remove("ovn?b_db.db", "ovndb-snapshots")
	l.assertHeldBack()

	_, args := l.advice()

	assert.Equal(t, "accept", args[0])
}

func TestNBAloneIsRestoredOntoANodeThatWasNeverPromoted(t *testing.T) {
	t.Parallel()
	source, fresh := testenv.Dir(t), newLoner(t)
	testenv.Cloud(t, source, 1, 20)
	fresh.must("start")

	got := fresh.call("snapshot", "restore", filepath.Join(source, "ovnnb_db.db"), "--yes")

	require.Zero(t, got.code, got.stderr)
	fresh.must("promote")
	assert.Len(t, fresh.rows("nb", "Logical_Switch_Port", "_uuid"), 20)
}
