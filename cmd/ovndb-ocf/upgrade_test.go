package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// installSchema makes the node's OVN one with another NB schema.
func (l *loner) installSchema(nbSchema string) {
	l.env["OVN_PKGDATADIR"] = l.dir
	testenv.WriteFile(l.t, l.path("ovn-nb.ovsschema"), testenv.ReadFile(l.t, nbSchema))
	testenv.WriteFile(l.t, l.path("ovn-sb.ovsschema"), testenv.ReadFile(l.t, testenv.SBSchema))
}

// wrap puts a script before one of OVS's programs.
func (l *loner) wrap(program, script string) {
	l.env["PATH"] = l.dir
	require.NoError(l.t, os.WriteFile(l.path(program), []byte("#!/bin/sh\nPATH=/usr/sbin:/usr/bin:/bin\n"+script+"\n"), 0o700))
}

func (l *loner) appendToNB(text string) string {
	contents := testenv.ReadFile(l.t, l.path("ovnnb_db.db")) + text
	testenv.WriteFile(l.t, l.path("ovnnb_db.db"), contents)
	return contents
}

func row(table string, n int, columns string) string {
	return testenv.Record(fmt.Sprintf(`{%q:{"ffffffff-0000-4000-8000-%012x":{%s}}}`, table, n, columns))
}

func TestTornFileIsUpgradedUpToTheTear(t *testing.T) {
	l := newLoner(t)
	testenv.Cloud(t, l.dir, 1, 10)
	last := row("Logical_Switch", 2, `"name":"torn"`)
	intact := l.appendToNB(row("Logical_Switch", 1, `"name":"whole"`))
	l.appendToNB(last[:len(last)-20])
	l.installSchema(testenv.SchemaFile(t, testenv.NBSchema, "99.0.0", testenv.AddColumn))

	l.must("start")
	assert.NotContains(t, call("inspect", l.path("ovnnb_db.db")).stdout, "99.0.0", "only a promotion upgrades")
	l.must("promote")

	assert.Len(t, l.rows("nb", "Logical_Switch", "name"), 11)
	assert.Equal(t, "99.0.0", l.witness().Schemas.NB)
	kept := testenv.Run(t, "sh", "-c", `zcat "$0"/ovndb-snapshots/*-conversion/ovnnb_db.db.gz`, l.dir)
	assert.Equal(t, intact, kept, "the original is kept")
}

func TestUpgradeThatOvsdbToolWouldEmptyIsRefused(t *testing.T) {
	l := newLoner(t)
	// OVN 22.03 gave Copp a name and an index on it, so two older rows collide.
	testenv.CloudIn(t, testenv.SchemaFile(t, testenv.NBSchema, "5.34.1", func(s testenv.Schema) {
		delete(s.Table("Copp"), "indexes")
		delete(s.Columns("Copp"), "name")
		s.Table("Copp")["isRoot"] = true
	}), testenv.SBSchema, l.dir, 1, 10)
	original := l.appendToNB(row("Copp", 1, "") + row("Copp", 2, ""))

	l.must("start")
	got := l.call("promote")

	assert.Equal(t, 1, got.code)
	assert.Contains(t, l.attributes["ovndb-status"], "two Copp rows have the same name (schema)")
	assert.Equal(t, original, testenv.ReadFile(t, l.path("ovnnb_db.db")))
}

func TestUpgradeThatTheServerDoesNotLoadWholeIsUndone(t *testing.T) {
	l := newLoner(t)
	nb, _ := testenv.Cloud(t, l.dir, 1, 10)
	original := testenv.ReadFile(t, nb)
	l.installSchema(testenv.SchemaFile(t, testenv.NBSchema, "99.0.0", testenv.AddColumn))
	// This server silently finds no rows in a file of the new schema.
	l.wrap("ovsdb-server", `for file; do :; done
		! grep -qs novelty "$file" || sed -i '3,$d' "$file"
		exec ovsdb-server "$@"`)

	l.must("start")
	got := l.call("promote")

	assert.Contains(t, got.stderr, "the upgrade would lose data")
	assert.Equal(t, original, testenv.ReadFile(t, nb))
	l.must("stop", "start")
	assert.Equal(t, "-INFINITY", l.attributes["master-db"], "the verdict outlasts a restart")
}

func TestOlderOVNNeverDowngradesAndNeverIgnoresRows(t *testing.T) {
	l := newLoner(t)
	testenv.Cloud(t, l.dir, 1, 10)
	dropPortGroups := func(s testenv.Schema) { delete(s["tables"].(map[string]any), "Port_Group") }
	l.installSchema(testenv.SchemaFile(t, testenv.NBSchema, "5.10.0", dropPortGroups))

	l.must("start", "promote")
	assert.Contains(t, l.attributes["ovndb-warning"], "newer than the installed 5.10.0")
	_, err := l.transact("nb", ovsdb.Insert("ACL", "acl", ovsdb.Columns{"direction": "to-lport", "action": "drop"}),
		ovsdb.Insert("Port_Group", "g", ovsdb.Columns{"name": "neutron_pg_drop", "acls": ovsdb.Named("acl")}))
	require.NoError(t, err)
	l.must("demote", "stop", "start")
	original := testenv.ReadFile(t, l.path("ovnnb_db.db"))

	assert.Equal(t, 1, l.call("promote").code)
	assert.Contains(t, l.attributes["ovndb-status"], "this OVN would ignore Port_Group")
	assert.Equal(t, original, testenv.ReadFile(t, l.path("ovnnb_db.db")))
}

func TestFileWithDiffsIsRewrittenForAnOldOVS(t *testing.T) {
	l := newLoner(t)
	testenv.Cloud(t, l.dir, 1, 10)
	l.must("start", "promote", "demote", "stop")
	require.Contains(t, testenv.ReadFile(t, l.path("ovnnb_db.db")), "_is_diff")
	l.wrap("ovsdb-server", `[ "$1" != --version ] || exec echo "ovsdb-server (Open vSwitch) 2.11.7"
		for file; do :; done
		! grep -q _is_diff "$file" && exec ovsdb-server --disable-file-column-diff "$@"`)

	l.must("start", "promote")

	assert.Len(t, l.rows("nb", "Logical_Switch_Port", "name"), 10)
	assert.Contains(t, l.log(), "it has the seal")
}

func TestLeftoversOfAKilledContainerDoNoHarm(t *testing.T) {
	l := newLoner(t)
	testenv.Cloud(t, l.dir, 1, 10)
	l.must("start", "promote")
	for _, db := range []string{"nb", "sb"} {
		require.NoError(t, l.server(db).End(t.Context(), 0))
		for _, suffix := range []string{".pid", ".db.staged", ".db.tmp"} {
			testenv.WriteFile(t, l.path("ovn"+db+"_db"+suffix), "1\n")
		}
	}

	assert.Equal(t, 7, l.call("monitor").code)
	l.must("start", "monitor", "promote")

	assert.Len(t, l.rows("nb", "Logical_Switch_Port", "name"), 10)
}

func TestStartHealsFromTheNewestGoodSnapshot(t *testing.T) {
	for name, wound := range map[string]func(l *loner){
		"missing":   func(l *loner) { os.Remove(l.path("ovnnb_db.db")); os.Remove(l.path("ovnsb_db.db")) },
		"recreated": func(l *loner) { testenv.Create(l.t, l.path("ovnsb_db.db"), testenv.SBSchema) },
		"damaged": func(l *loner) {
			testenv.WriteFile(l.t, l.path("ovnnb_db.db"), strings.Replace(l.appendToNB(""), `"p7"`, `"q7"`, 1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoner(t)
			testenv.Cloud(t, l.dir, 1, 10)
			l.must("start", "promote", "demote", "stop")
			wound(l)

			l.must("start", "promote")

			assert.Len(t, l.rows("nb", "Logical_Switch_Port", "name"), 10)
			assert.Len(t, l.rows("sb", "Port_Binding", "logical_port"), 10)
			assert.Contains(t, l.log(), "healed the copy")
		})
	}
}

func TestFailingSnapshotsCostAWarningAndNeverTheDatabaseOrAStop(t *testing.T) {
	l := newLoner(t)
	nb, _ := testenv.Cloud(t, l.dir, 1, 10)
	l.set("snapshot_dir=" + filepath.Join(nb, "impossible"))
	l.must("start", "promote", "demote", "stop")
	assert.Contains(t, l.log(), "WARNING: snapshot at stop: no snapshot in")

	t.Log("nor is a file replaced that could not be saved")
	original := testenv.ReadFile(t, nb)
	l.installSchema(testenv.SchemaFile(t, testenv.NBSchema, "99.0.0", testenv.AddColumn))
	l.must("start")
	assert.Contains(t, l.call("promote").stderr, "no snapshot in")
	assert.Equal(t, original, testenv.ReadFile(t, nb))
}

func TestStopSavesTheCopyOfServersThatHaveCrashed(t *testing.T) {
	l := newLoner(t)
	testenv.Cloud(t, l.dir, 1, 10)

	l.must("stop")

	assert.Regexp(t, `-stop .* 10 +10 `, l.call("snapshot", "list").stdout)
}

func TestPromotionThatFailsBeforeItsFirstWriteKeepsTheSeal(t *testing.T) {
	l := newLoner(t)
	testenv.Cloud(t, l.dir, 1, 10)
	l.must("start", "promote", "demote")
	sealed := l.witness()

	got := callWith(l.env, func(ctx context.Context, program string, args ...string) ([]byte, error) {
		if program == "crm_attribute" {
			l.server("nb").Signal(syscall.SIGKILL)
		}
		return l.tools(ctx, program, args...)
	}, "promote")

	assert.Equal(t, 1, got.code)
	resealed := l.witness()
	assert.Greater(t, resealed.Term, sealed.Term+1, "it must count as newer than the failed term's, which a disk may keep")
	resealed.Term = sealed.Term
	assert.Equal(t, sealed, resealed)
}
