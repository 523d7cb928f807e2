package install_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
)

const shellAgent, newerShellAgent = "#!/bin/bash\n", "#!/bin/bash\n# newer\n"

func newSlot(t *testing.T) install.Slot {
	slot := install.Slot{Root: t.TempDir()}
	require.NoError(t, os.MkdirAll(filepath.Dir(slot.Path()), 0o755))
	return slot
}

// unpack replaces the agent as a package of OVN does.
func unpack(t *testing.T, slot install.Slot, script string) {
	require.NoError(t, os.Rename(testenv.WriteFile(t, slot.Path()+".new", script), slot.Path()))
}

func TestOriginalSurvivesRepeatedInstalls(t *testing.T) {
	slot := newSlot(t)
	unpack(t, slot, shellAgent)
	require.True(t, slot.IsTaken())

	require.NoError(t, slot.Install())
	require.NoError(t, slot.Install())

	info, err := os.Lstat(slot.Path())
	require.NoError(t, err)
	assert.EqualValues(t, 0o755, info.Mode(), "a regular file that all may run")
	assert.True(t, slot.IsOurs())
	assert.False(t, slot.IsTaken())
	require.NoError(t, slot.Uninstall())
	assert.Equal(t, shellAgent, testenv.ReadFile(t, slot.Path()))
	assert.False(t, slot.HasOriginal())
}

func TestLinkComesBackAsALinkEvenIfItDangles(t *testing.T) {
	slot := newSlot(t)
	target := filepath.Join(slot.Root, "missing.ocf")
	require.NoError(t, os.Symlink(target, slot.Path()))

	require.NoError(t, slot.Install())
	assert.NoFileExists(t, target, "it was written through")
	require.NoError(t, slot.Uninstall())

	got, err := os.Readlink(slot.Path())
	require.NoError(t, err)
	assert.Equal(t, target, got)
}

func TestAgentThatAPackageBroughtBackIsTheOneThatStays(t *testing.T) {
	for _, installsAgain := range []bool{true, false} {
		slot := newSlot(t)
		unpack(t, slot, shellAgent)
		require.NoError(t, slot.Install())
		unpack(t, slot, newerShellAgent)
		if installsAgain {
			require.NoError(t, slot.Install())
		}

		require.NoError(t, slot.Uninstall())

		assert.Equal(t, newerShellAgent, testenv.ReadFile(t, slot.Path()))
		assert.Equal(t, shellAgent, testenv.ReadFile(t, slot.Original()+".old"))
		assert.False(t, slot.HasOriginal())
	}
}

func TestUninstallRemovesOnlyThisProgram(t *testing.T) {
	slot := install.Slot{Root: filepath.Join(t.TempDir(), "new")}
	require.NoError(t, slot.Install())
	require.NoError(t, slot.Uninstall())
	assert.NoFileExists(t, slot.Path())

	unpack(t, slot, shellAgent)
	require.NoError(t, slot.Uninstall())
	assert.Equal(t, shellAgent, testenv.ReadFile(t, slot.Path()))
}

func TestImageAgentIsAddedOnRequestAndThenKeptCurrent(t *testing.T) {
	slot := newSlot(t)
	require.NoError(t, slot.Install())
	assert.False(t, slot.HasImageAgent())

	require.NoError(t, slot.InstallWithImageAgent())
	require.True(t, slot.HasImageAgent())
	path := testenv.WriteFile(t, filepath.Join(filepath.Dir(slot.Path()), install.ImageAgent), "an earlier release")
	require.NoError(t, slot.Install())
	assert.NoError(t, testenv.Try(t, "cmp", path, slot.Path()))

	require.NoError(t, slot.Uninstall())
	assert.False(t, slot.HasImageAgent())
}

func TestVersionIsReadOnlyFromThisProjectsMetaData(t *testing.T) {
	for metaData, version := range map[string]string{
		`<resource-agent name="ovndb-servers" version="1.2.3"/>`: "1.2.3",
		`<resource-agent name="ovsdb-server" version="1.0"/>`:    "",
		`no such file`: "",
	} {
		assert.Equal(t, version, install.VersionIn([]byte(metaData)), metaData)
	}
}
