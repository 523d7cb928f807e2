package ovsdb

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// TestRaftLogIsRefusedExactlyWhenTheServerRefusesIt spoils the log of a real server at random, and asks a real server to open each result.
func TestRaftLogIsRefusedExactlyWhenTheServerRefusesIt(t *testing.T) {
	testenv.NeedOVN(t)
	dir := testenv.Dir(t)
	path := filepath.Join(dir, "nb.db")
	testenv.Run(t, "ovsdb-tool", "create-cluster", path, testenv.NBSchema, "unix:"+dir+"/raft")
	socket, _ := testenv.Serve(t, path)
	testenv.Run(t, "ovsdb-client", "wait", "unix:"+socket, "OVN_Northbound", "connected")
	conn := dial(t, socket)
	for range 4 {
		_, err := conn.Transact(t.Context(), "OVN_Northbound", Insert("Logical_Switch", "s", Columns{}))
		require.NoError(t, err)
	}
	var sound []string
	for i, line := range strings.Split(testenv.ReadFile(t, path), "\n") {
		if i%2 == 1 {
			sound = append(sound, line)
		}
	}

	random := rand.New(rand.NewPCG(1, 0))
	var accepted, refused int
	for round := range 120 {
		records := spoil(t, random, slices.Clone(sound))
		var text strings.Builder
		for _, record := range records {
			text.WriteString(strings.Replace(testenv.Record(record), "OVSDB JSON", "OVSDB CLUSTER", 1))
		}
		spoiled := testenv.WriteFile(t, fmt.Sprint(path, round), text.String())

		_, ours := ScanCluster(t.Context(), strings.NewReader(text.String()), int64(text.Len()))
		theirs := testenv.Try(t, "ovsdb-server", "-vsyslog:off", "-vconsole:err", "--unixctl=none", "--run=true", spoiled)

		// It comes to --run only once it has opened the file, and a member then has threads and may not fork.
		opened := theirs == nil || strings.Contains(theirs.Error(), "when multithreaded")
		require.Equal(t, opened, ours == nil, "ours: %v\ntheirs: %v\n%s", ours, theirs, strings.Join(records[1:], "\n"))
		if ours == nil {
			accepted++
		} else {
			refused++
		}
	}
	assert.Greater(t, accepted, 10)
	assert.Greater(t, refused, 10)
}

// spoil drops, repeats, swaps or alters a record after the header.
func spoil(t *testing.T, random *rand.Rand, records []string) []string {
	i, j := 1+random.IntN(len(records)-1), 1+random.IntN(len(records)-1)
	var members map[string]jsontext.Value
	require.NoError(t, json.Unmarshal([]byte(records[i]), &members))
	names := sortedKeys(members)
	switch random.IntN(6) {
	case 0:
		return slices.Delete(records, i, i+1)
	case 1:
		return slices.Insert(records, j, records[i])
	case 2:
		records[i], records[j] = records[j], records[i]
		return records
	case 3:
		delete(members, names[random.IntN(len(names))])
	default:
		members[[]string{"term", "index", "commit_index"}[random.IntN(3)]] = jsontext.Value(fmt.Sprint(1 + random.IntN(8)))
	}
	records[i] = string(mustEncode(members))
	return records
}
