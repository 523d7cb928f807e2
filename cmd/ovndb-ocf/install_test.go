package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
)

func TestInstallKeepsTheOriginalAndUninstallBringsItBack(t *testing.T) {
	slot := install.Slot{Root: t.TempDir()}
	script := testenv.WriteFile(t, filepath.Join(slot.Root, "ovndb-servers.ocf"), "#!/bin/bash\n")
	require.NoError(t, os.MkdirAll(filepath.Dir(slot.Path()), 0o755))
	require.NoError(t, os.Symlink(script, slot.Path()))
	run := func(args ...string) int { return call(append(args, "--ocf-root", slot.Root)...).code }

	assert.Zero(t, run("install", "--dry-run")+run("install", "--refresh"))
	assert.False(t, slot.IsOurs())
	assert.Zero(t, run("install")+run("install"))
	assert.Equal(t, 1, run("uninstall"), "it asks")
	assert.True(t, slot.IsOurs())
	assert.Zero(t, run("uninstall", "--yes")+run("uninstall", "--yes"))

	target, err := os.Readlink(slot.Path())
	require.NoError(t, err)
	assert.Equal(t, "#!/bin/bash\n", testenv.ReadFile(t, target))
}

func TestUninstallIsRefusedUnderRaft(t *testing.T) {
	l := newLoner(t)
	slot := install.Slot{Root: t.TempDir()}
	l.env["OCF_ROOT"] = slot.Root
	l.must("install")
	l.set("mode=raft")

	got := l.call("uninstall", "--yes")

	assert.Equal(t, 1, got.code)
	assert.Contains(t, got.stderr, "the shell agent cannot run")
	assert.True(t, slot.IsOurs())
}
