package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestSupportArchiveOpensWithTheFileCommands(t *testing.T) {
	t.Parallel()
	l := watchedMaster(t, 20)
	plain, whole := l.path("plain.tar.gz"), l.path("whole.tar.gz")
	require.Zero(t, l.call("support", "--output", plain).code)
	require.Zero(t, l.call("support", "--output", whole, "--with-databases").code)

	names := testenv.Run(t, "tar", "-tf", plain)
	for _, name := range []string{"status.json", "events.json", "cib.xml", "versions.txt", "files.json", "ovsdb-server-nb.log"} {
		assert.Contains(t, names, name)
	}
	assert.NotContains(t, names, ".db")
	assert.Zero(t, l.call("check", "--nb", whole, "--sb", whole).code)
	assert.Contains(t, l.call("history", whole, "--db", "nb").stdout, "20 ports")
	assert.Equal(t, 2, l.call("support", "--output", plain).code)
}
