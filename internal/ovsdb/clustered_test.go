package ovsdb

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestClusteredReaderAgreesWithTheRealServer(t *testing.T) {
	testenv.NeedOVN(t)
	r, dir := rand.New(rand.NewPCG(1, 0)), testenv.Dir(t)
	path := filepath.Join(dir, "zoo.db")
	// OVS 3.1 cannot replay a diff that is larger than its set may be, and a cluster then hangs.
	unbound := func(s testenv.Schema) {
		s.Columns("Pen")["gates"].(map[string]any)["type"].(map[string]any)["max"] = "unlimited"
	}
	testenv.Run(t, "ovsdb-tool", "create-cluster", path, testenv.SchemaFile(t, zooPath, "8.0.0", unbound), "unix:"+dir+"/raft")
	socket, control := testenv.Serve(t, path)
	testenv.Run(t, "ovsdb-client", "wait", "unix:"+socket, "Zoo", "connected")
	newer := testenv.SchemaFile(t, zooPath, "9.0.0", func(s testenv.Schema) {
		unbound(s)
		s.Columns("Pen")["novelty"] = map[string]any{"type": "string"}
	})

	var file *File
	for round := range 9 {
		conn := dial(t, socket)
		for range 30 {
			_, _ = conn.Transact(t.Context(), "Zoo", randomTransaction(r)...)
		}
		file = read(t, testenv.ReadFile(t, path))
		require.Nil(t, file.Damage)
		requireSameAsServer(t, file.Database, conn)
		switch round {
		case 2:
			_, err := dial(t, control).Control(t.Context(), "ovsdb-server/compact")
			require.NoError(t, err)
		case 5:
			testenv.Run(t, "ovsdb-client", "convert", "unix:"+socket, newer)
		}
	}
	assert.Positive(t, file.Count("Pen"))
	assert.EqualValues(t, "9.0.0", file.Schema.Version)
	assert.Equal(t, testenv.Run(t, "ovsdb-tool", "db-cid", path), file.Membership.Cluster+"\n")

	// The server must in turn create a cluster from what this package writes.
	var created bytes.Buffer
	require.NoError(t, file.WriteNewCluster(&created, NewCluster{Address: "unix:" + dir + "/raft2", Index: 1 << 40, ElectionTimer: 1500}))
	socket, control = testenv.Serve(t, testenv.WriteFile(t, path+".new", created.String()))
	testenv.Run(t, "ovsdb-client", "wait", "unix:"+socket, "Zoo", "connected")
	dump, err := dial(t, socket).Dump(t.Context(), "Zoo")
	require.NoError(t, err)
	assert.Empty(t, Diff(file.Database, dump))
	assert.Contains(t, testenv.Run(t, "ovs-appctl", "-t", control, "cluster/status", "Zoo"), "Election timer: 1500\nLog: [1099511627777,")
}

func clusteredFile(t testing.TB, records ...string) string {
	header := `{"name":"Zoo","cluster_id":"$C","server_id":"$A","local_address":"tcp:x",` +
		`"prev_index":1,"prev_term":1,"prev_eid":"$C","prev_servers":{"$A":"tcp:x"},"prev_data":[$S,{}]}`
	var file string
	for _, record := range append([]string{header}, records...) {
		file += strings.Replace(zooRecord(strings.ReplaceAll(record, "$S", string(zoo(t).JSON()))), "OVSDB JSON", "OVSDB CLUSTER", 1)
	}
	return file
}

func TestRaftLogIsReplayedAsRaftWould(t *testing.T) {
	const a = `{"term":2,"eid":"$C","index":2,"data":[null,{"Pen":{"$A":{"name":"a"}}}]}`
	const b = `{"term":2,"eid":"$C","data":[null,{"Pen":{"$B":{"name":"b"}}}],"index":3}`
	for name, c := range map[string]struct {
		records []string
		pens    int
		left    bool
		damage  string
	}{
		"entries among notes":     {records: []string{`{"term":2,"vote":"$A"}`, a, `{"commit_index":2}`, b}, pens: 2},
		"a new leader overwrites": {records: []string{a, b, `{"term":2,"index":3}`}, pens: 1},
		"a conversion of OVS 3.2": {records: []string{a, b, `{"term":2,"eid":"$C","index":4,"data":[$S,null]}`}, pens: 2},
		"a conversion of OVS 3.1": {records: []string{a, b, `{"term":2,"eid":"$C","index":4,"data":[$S,{"Pen":{"$C":{}}}]}`}, pens: 1},
		"the server left":         {records: []string{a, `{"note":"left"}`}, pens: 1, left: true},
		"the server was kicked":   {records: []string{`{"term":2,"index":2,"servers":{"$B":"tcp:y"}}`}, left: true},
		"an entry is missing":     {records: []string{a, `{"term":2,"index":4}`}, pens: 1, damage: "entry 4 stands where 3 belongs"},
		"an entry cannot be applied": {
			records: []string{a, `{"term":2,"eid":"$C","index":3,"data":[null,{"Pen":{"$C":{},"$B":null}}]}`},
			pens:    1, damage: "does not exist",
		},
	} {
		file := read(t, clusteredFile(t, c.records...)+"OVSDB CLUS")

		assert.Equal(t, c.pens, file.Count("Pen"), name)
		assert.Equal(t, c.left, file.Membership.Left, name)
		if c.damage == "" {
			assert.Nil(t, file.Damage, name)
		} else {
			assert.ErrorContains(t, file.Damage, c.damage, name)
		}
	}
}

func FuzzClustered(f *testing.F) {
	f.Add(`{"term":2,"eid":"$C","index":2,"data":[null,{"Pen":{"$A":{"name":"a"}}}]}`,
		`{"term":2,"eid":"$C","index":3,"data":[$S,null],"servers":{}}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		file := read(t, clusteredFile(t, first, second))

		require.NotNil(t, file.Database)
		require.LessOrEqual(t, file.Intact, file.Size)
	})
}

func TestClusterStatusOfEveryRelease(t *testing.T) {
	for _, version := range []string{"2.11.7", "3.1.0", "3.7.1"} {
		parse := func(name string) ClusterStatus {
			status, err := ParseClusterStatus(testenv.ReadFile(t, filepath.Join("testdata/cluster-status", version, name+".txt")))
			require.NoError(t, err)
			return status
		}

		assert.True(t, parse("leader").Leader, version)
		assert.True(t, parse("follower").Connected && !parse("follower").Leader, version)
		assert.False(t, parse("no-quorum").Connected, version)
		assert.True(t, parse("joining").Joining && parse("joining").Cluster == "", version)
		assert.Len(t, parse("joining-with-cid").Cluster, uuidLength, version)
		haunted := parse("stale-member-same-address")
		require.Len(t, haunted.Members, 4, version)
		for _, member := range haunted.Members {
			assert.Equal(t, strings.HasPrefix(haunted.Server, member.ID), member.Self, version)
		}
	}
}
