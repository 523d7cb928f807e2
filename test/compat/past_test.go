package compat_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// In the state "held", NB was compacted once, and then lost its 12 switches. The brake holds, and two places have all of it.
const beforeWipe, lossSnapshot = "2026-12-31T13:19:21Z", "20261231T131922.519Z-loss"

func (c *cluster) succeed(line string) string {
	c.t.Helper()
	got := c.run("n1", line)
	require.Zero(c.t, got.code, "%s: %s%s", line, got.stdout, got.stderr)
	return got.stdout
}

func (c *cluster) ctl(db string, args ...string) string {
	return testenv.Run(c.t, "ovn-"+db+"ctl", append([]string{"--db=unix:" + c.path("n1/ovn"+db+"_db.sock")}, args...)...)
}

func TestOldJournalGivesBackAStateFromEachGeneration(t *testing.T) {
	c := loadToRun(t, "held")

	c.succeed("recover --output last.db")
	c.succeed("recover --output first.db --at 2026-12-31T13:19:18Z")

	c.succeed("diff --db nb last.db " + lossSnapshot)
	assert.Contains(t, c.read("n1/first.db"), "before-compaction")
	assert.NotContains(t, c.read("n1/first.db"), "after-compaction")
}

func TestOldBackupsRestoreEveryRow(t *testing.T) {
	for place, flags := range map[string]string{"plain": "", "encrypted": " --identity ../key.txt"} {
		t.Run(place, func(t *testing.T) {
			c := loadToRun(t, "held")

			c.succeed("backup restore --output restored --at " + beforeWipe + " --from $PWD/../" + place + flags)

			c.succeed("diff restored " + lossSnapshot)
			c.succeed("diff --from $PWD/../" + place + flags + " --db nb " + beforeWipe + " " + lossSnapshot)
		})
	}
}

func TestOldBackupIsContinued(t *testing.T) {
	c := loadToRun(t, "held")
	c.set("journal_days", "3650")
	c.must("n1", "start", "promote")
	c.ctl("nb", "ls-add", "after-the-upgrade")

	c.succeed("backup run --once --to $PWD/../plain")

	history := c.succeed("history --from $PWD/../plain --since 2020-01-01 --all")
	assert.Contains(t, history, "before-compaction")
	assert.Contains(t, history, "after-the-upgrade")
}

func TestOldHoldEndsWithAnUndoFromTheOldJournal(t *testing.T) {
	c := loadToRun(t, "held")
	serveHeld(c)
	require.Equal(t, 1, c.run("n1", "brake status").code)

	assert.Contains(t, c.succeed("undo --yes"), "The brake is released")

	c.assertPorts("12")
	assert.Contains(t, c.ctl("nb", "ls-list"), "after-wipe")
	assert.Contains(t, c.run("n1", "brake status").stdout, "on, for deletions that reach 3 bound ports")
}

func TestOldFollowersRowGoesAtThePromotion(t *testing.T) {
	c := loadToRun(t, "held")
	c.set("master_ip", "127.0.0.2")
	c.set("replication_address", "127.0.0.1/32")
	for _, db := range []string{"nb", "sb"} {
		require.Contains(t, c.read("n1/ovn"+db+"_db.db"), `"followers"`)
	}

	serveHeld(c)

	for _, db := range []string{"nb", "sb"} {
		c.ctl(db, "set", "connection", ".", "inactivity_probe=60000")
		databases := testenv.Run(t, "ovsdb-client", "list-dbs", "tcp:127.0.0.1:"+c.parameters[db+"_master_port"])
		assert.Len(t, strings.Fields(databases), 2, "followers reach it, and _Server")
	}
}
