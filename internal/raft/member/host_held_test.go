package member

import (
	"crypto/sha1" //nolint:gosec // the file's format
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// appendEntry adds a switch to a member's file, as a server does with a leader's entry.
func appendEntry(t *testing.T, path string, term, index int) {
	const format = `{"term":%d,"index":%d,"eid":"%v","data":[null,{"Logical_Switch":{"%v":{"name":"s"}}}]}` + "\n"
	body := fmt.Appendf(nil, format, term, index, ovsdb.RandomUUID(), ovsdb.RandomUUID())
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer file.Close()
	_, err = fmt.Fprintf(file, "OVSDB CLUSTER %d %x\n%s", len(body), sha1.Sum(body), body) //nolint:gosec // as above
	require.NoError(t, err)
}

func TestLogsThatEndAtTheSamePlaceAreToldApart(t *testing.T) {
	testenv.NeedOVN(t)
	var disk, other hostDisk
	disk.File, other.File = filepath.Join(testenv.Dir(t), "nb.db"), filepath.Join(testenv.Dir(t), "nb.db")
	testenv.Run(t, "ovsdb-tool", "create-cluster", disk.File, testenv.NBSchema, "tcp:127.0.0.1:1")
	appendEntry(t, disk.File, 2, 2)
	testenv.Run(t, "cp", disk.File, other.File)
	appendEntry(t, disk.File, 2, 3)
	appendEntry(t, other.File, 2, 3)

	log, err := disk.ScanLog(t.Context())
	require.NoError(t, err)
	otherLog, err := other.ScanLog(t.Context())
	require.NoError(t, err)

	assert.Equal(t, log.End(), otherLog.End())
	assert.NotEqual(t, log.LastID, otherLog.LastID)
}

func TestEachStateThatALeaderOverwroteIsHeldOnce(t *testing.T) {
	testenv.NeedOVN(t)
	var disk hostDisk
	disk.File = filepath.Join(testenv.Dir(t), "nb.db")
	testenv.Run(t, "ovsdb-tool", "create-cluster", disk.File, testenv.NBSchema, "tcp:127.0.0.1:1")
	takeOverwritten := func() (lastEntries []string) {
		require.NoError(t, disk.HoldOverwritten(t.Context(), disk.Held()[0]))
		for _, held := range disk.Held()[1:] {
			require.Equal(t, HoldOverwritten, held.Kind)
			log, _, err := disk.ReadHeld(t.Context(), held)
			require.NoError(t, err)
			lastEntries = append(lastEntries, fmt.Sprintf("term %d, entry %d", log.End().Term, log.Last))
			require.NoError(t, disk.Release(held))
		}
		return lastEntries
	}
	appendEntry(t, disk.File, 2, 2)
	appendEntry(t, disk.File, 2, 3)
	appendEntry(t, disk.File, 2, 4)
	appendEntry(t, disk.File, 3, 3)
	require.NoError(t, disk.Hold(HoldToItsEnd))
	time.Sleep(2 * time.Millisecond) // copies are listed by the time in their names
	appendEntry(t, disk.File, 3, 4)
	appendEntry(t, disk.File, 3, 5)
	appendEntry(t, disk.File, 4, 5)
	testenv.Run(t, "ovsdb-tool", "show-log", disk.File)

	assert.ElementsMatch(t, []string{"term 2, entry 4", "term 3, entry 5"}, takeOverwritten())
	assert.Empty(t, takeOverwritten())
	appendEntry(t, disk.File, 5, 5)
	assert.Equal(t, []string{"term 4, entry 5"}, takeOverwritten())
}
