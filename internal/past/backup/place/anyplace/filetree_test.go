package anyplace

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/placetest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

var withFiles = []place.Kind{place.Dir, place.SFTP}

func TestOnlyTheRootsLastElementIsCreatedAndOnlyOnce(t *testing.T) {
	forKinds(t, withFiles, func(t *testing.T, server *placetest.Server, p place.Place) {
		deeper := server.Config
		deeper.Path += "/deeper"
		assert.ErrorIs(t, open(t, deeper).Put(t.Context(), "a", nil), place.ErrNoRoot)
		assert.ErrorIs(t, failure(t, server.Config), place.ErrNoRoot)
		assert.ErrorIs(t, listError(t.Context(), p, ""), place.ErrNoRoot)
		assert.ErrorIs(t, p.Delete(t.Context(), "a"), place.ErrNoRoot)

		put(t, p, "a")
		for _, path := range []string{server.Objects, server.Objects + "/a"} {
			info, err := os.Stat(path)
			require.NoError(t, err)
			assert.Zero(t, info.Mode()&0o007, path)
		}

		require.NoError(t, os.RemoveAll(server.Objects))
		assert.ErrorIs(t, p.Put(t.Context(), "b", nil), place.ErrNoRoot)
		require.NoError(t, syscall.Mkfifo(server.Objects, 0o600))
		assert.ErrorContains(t, p.Put(t.Context(), "b", nil), "not a directory")
	})
}

func TestLinksAndSpecialFilesAreNoObjects(t *testing.T) {
	forKinds(t, withFiles, func(t *testing.T, server *placetest.Server, p place.Place) {
		put(t, p, "a")
		outside := t.TempDir()
		file := testenv.WriteFile(t, outside+"/file", "outside")
		require.NoError(t, os.Symlink(outside, server.Objects+"/dir"))
		require.NoError(t, os.Symlink(file, server.Objects+"/link"))
		require.NoError(t, syscall.Mkfifo(server.Objects+"/fifo", 0o600))

		for _, prefix := range []string{"dir/", "link", "fifo/"} {
			assert.Empty(t, list(t, p, prefix))
		}
		assert.Equal(t, []string{"a"}, list(t, p, ""))
		for _, name := range []string{"dir/file", "dir/new", "link", "fifo", "fifo/x"} {
			assert.ErrorIs(t, getError(t.Context(), p, name), fs.ErrNotExist, name)
			assert.ErrorContains(t, p.Put(t.Context(), name, nil), "is not a", name)
			assert.NoError(t, p.Delete(t.Context(), name), name)
		}
		assert.Equal(t, "outside", testenv.ReadFile(t, file))
		assert.NoFileExists(t, outside+"/new")
	})
}

func TestAbandonedTemporaryFilesGoAfterADay(t *testing.T) {
	forKinds(t, withFiles, func(t *testing.T, server *placetest.Server, p place.Place) {
		require.NoError(t, os.MkdirAll(server.Objects+"/.ovndb-tmp", 0o700))
		old := testenv.WriteFile(t, server.Objects+"/.ovndb-tmp/OLD", "")
		recent := testenv.WriteFile(t, server.Objects+"/.ovndb-tmp/RECENT", "")
		require.NoError(t, os.Chtimes(old, time.Time{}, time.Now().Add(-25*time.Hour)))

		put(t, p, "a")

		assert.NoFileExists(t, old)
		assert.FileExists(t, recent)
		assert.Equal(t, []string{"a"}, list(t, p, ""))
	})
}

func TestRemovalOfEmptyDirectoriesFailsNoWriter(t *testing.T) {
	forKinds(t, withFiles, func(t *testing.T, _ *placetest.Server, p place.Place) {
		parallel.Map([]string{"x", "y"}, func(writer string) bool {
			for i := range 50 {
				name := fmt.Sprint("a/b/", writer, i)
				assert.NoError(t, p.Put(t.Context(), name, nil))
				assert.NoError(t, p.Delete(t.Context(), name))
			}
			return true
		})
	})
}
