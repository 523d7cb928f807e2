package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestDiffComparesFilesSnapshotsAndServers(t *testing.T) {
	l := newLoner(t)
	nb, sb := testenv.Cloud(t, l.dir, 1, 10)
	l.must("start", "promote")
	l.takeSnapshot()
	server := "TCP:127.0.0.1:" + l.env["OCF_RESKEY_nb_master_port"]
	for _, other := range []string{nb, sb, server, "unix:" + l.path("ovnsb_db.sock"), "latest"} {
		assert.Equal(t, result{0, "They are equal.\n", ""}, l.call("diff", "latest", other), other)
	}

	_, err := l.transact("nb", ovsdb.Delete("Logical_Switch", ovsdb.Where{{"name", "==", "s1"}}),
		ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{"name": "new\x1b[2J\n"}),
		ovsdb.SetKey("Logical_Switch", ovsdb.Where{{"name", "==", "s2"}}, "external_ids", "k", "v"))
	require.NoError(t, err)
	got := l.call("diff", "latest", server)

	assert.Equal(t, 1, got.code)
	assert.Regexp(t, `Logical_Switch +1 +1 +1\n.*Logical_Switch_Port +1 +0 +0\n`, got.stdout)
	assert.Regexp(t, `\+ Logical_Switch new\?\[2J\? .*\n- Logical_Switch s1 .*\n~ Logical_Switch s2 .*\n`+
		` +external_ids: added "k"="v"\n- Logical_Switch_Port p1 `, got.stdout)
	assert.Contains(t, l.call("diff", "--json", nb, "latest").stdout, `"only_b": 1`)
	assert.Equal(t, 2, l.call("diff", nb, sb).code)
}
