package statefile_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

type state struct {
	Term int `json:"term"`
}

var errFull = errors.New("the disk is full")

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "state") }

func writing(text string, result error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, result)
	}
}

func stat(t *testing.T, path string) fs.FileInfo {
	info, err := os.Stat(path)
	require.NoError(t, err)
	return info
}

func assertIsAlone(t *testing.T, path string) {
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestStateIsPrivateAndComesBack(t *testing.T) {
	writers := map[string]func(string, state) error{"durable": statefile.Write[state], "volatile": statefile.WriteVolatile[state]}
	for name, write := range writers {
		path := newPath(t)
		require.NoError(t, write(path, state{1}), name)
		require.NoError(t, write(path, state{2}), name)

		got, err := statefile.Read[state](path)

		require.NoError(t, err, name)
		assert.Equal(t, state{2}, got, name)
		assert.EqualValues(t, 0o600, stat(t, path).Mode(), name)
		assertIsAlone(t, path)
	}
}

func TestMissingFileIsToldFromASpoiledOneWhichMayBeReplaced(t *testing.T) {
	path := newPath(t)
	_, err := statefile.Read[state](path)
	assert.ErrorIs(t, err, fs.ErrNotExist)

	_, err = statefile.Read[state](testenv.WriteFile(t, path, `{"v":1,"te`))
	assert.ErrorContains(t, err, path)
	assert.NotErrorIs(t, err, fs.ErrNotExist)
	assert.NoError(t, statefile.Write(path, state{1}))
}

func TestFileOfANewerReleaseIsNeverOverwritten(t *testing.T) {
	path := testenv.WriteFile(t, newPath(t), `{"v":2}`)

	assert.ErrorIs(t, statefile.Write(path, state{1}), versioned.ErrNewer)
	assert.JSONEq(t, `{"v":2}`, testenv.ReadFile(t, path))
}

func TestReaderSeesTheOldContentsUntilTheNewAreWhole(t *testing.T) {
	path := testenv.WriteFile(t, newPath(t), "old")

	require.NoError(t, statefile.Replace(path, 0o666, func(w io.Writer) error {
		_, err := io.WriteString(w, "new")
		assert.Equal(t, "old", testenv.ReadFile(t, path))
		return err
	}))

	assert.Equal(t, "new", testenv.ReadFile(t, path))
	assert.EqualValues(t, 0o666, stat(t, path).Mode(), "whatever the umask")
}

func TestReplacementThatFailsLeavesOnlyTheOldFile(t *testing.T) {
	path := testenv.WriteFile(t, newPath(t), "old")

	assert.ErrorIs(t, statefile.Replace(path, 0o600, writing("ne", errFull)), errFull)

	assert.Equal(t, "old", testenv.ReadFile(t, path))
	assertIsAlone(t, path)
}

func TestVolatileFileIsReplacedOnlyIfItDiffers(t *testing.T) {
	path := testenv.WriteFile(t, newPath(t), "old")
	before := stat(t, path)

	require.NoError(t, statefile.ReplaceVolatile(path, 0o600, []byte("old")))
	assert.True(t, os.SameFile(before, stat(t, path)))

	require.NoError(t, statefile.ReplaceVolatile(path, 0o600, []byte("new")))
	assert.False(t, os.SameFile(before, stat(t, path)), "it was written in place")
	assert.Equal(t, "new", testenv.ReadFile(t, path))
}

func TestCreateOverwritesNothingAndLeavesNoHalfFile(t *testing.T) {
	path := newPath(t)
	assert.ErrorIs(t, statefile.Create(path, 0o600, writing("fi", errFull)), errFull)
	assert.NoFileExists(t, path)

	require.NoError(t, statefile.Create(path, 0o600, writing("first", nil)))
	assert.ErrorIs(t, statefile.Create(path, 0o600, writing("second", nil)), fs.ErrExist)
	assert.Equal(t, "first", testenv.ReadFile(t, path))
}

func TestLockHasOneHolderAndABoundedWait(t *testing.T) {
	path := newPath(t)
	unlock, err := statefile.Lock(t.Context(), path)
	require.NoError(t, err)

	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = statefile.Lock(brief, path)
	assert.ErrorIs(t, err, statefile.ErrBusy)
	assert.ErrorIs(t, err, context.DeadlineExceeded)

	time.AfterFunc(20*time.Millisecond, unlock)
	patient, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	second, err := statefile.Lock(patient, path)
	require.NoError(t, err)
	second()
}

func TestLockInAMissingDirectoryIsNotBusy(t *testing.T) {
	_, err := statefile.Lock(t.Context(), filepath.Join(newPath(t), "lock"))

	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.NotErrorIs(t, err, statefile.ErrBusy)
}
