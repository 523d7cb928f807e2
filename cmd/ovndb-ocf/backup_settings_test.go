package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestSettingsThatWouldShipToTheLocalDiskOrInTheClearAreRefused(t *testing.T) {
	l, dir := newLoner(t), testenv.Dir(t)
	testenv.Cloud(t, l.dir, 1, 1)
	t.Chdir(dir)
	for text, cause := range map[string]string{
		"to = backups":                       "must begin with /",
		"to = ~":                             "no shell",
		"to = $BACKUP_DIR":                   "no shell",
		"to = " + dir + "/$HOSTNAME":         "no shell",
		"to = " + dir + "/ovn keep = 30d":    "line 1: words follow the value of to",
		`to = "` + dir + `/ovn" ; the share`: "line 1: words follow the value of to",
		"to = sftp://nobody@127.0.0.1:1/x":   "recipient = none",
		"to = " + dir + "/ovn\nrecipient = none\nrecipient = /key": "none stands alone",
	} {
		got := l.call("backup", "run", "--once", "--config", testenv.WriteFile(t, l.path("backup.conf"), text))

		assert.Equal(t, 2, got.code, text)
		assert.Contains(t, got.stderr, cause, text)
	}
	made, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, made)

	config := testenv.WriteFile(t, l.path("backup.conf"), `to = "`+dir+`/our share"`+"\nrecipient = none\nkeep = 30 days")
	assert.Contains(t, l.call("backup", "run", "--once", "--config", config).stdout, "has every write")
	assert.Contains(t, l.call("backup", "verify", "--from", "our share").stdout, "\nok: ", "reading makes no directory")
}
