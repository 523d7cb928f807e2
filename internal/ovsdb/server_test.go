package ovsdb

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func dial(t *testing.T, socket string) *Conn {
	conn, err := Dial(t.Context(), "unix", socket, nil)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// randomTransaction makes changes of every kind. The server refuses some, which is part of the test.
func randomTransaction(r *rand.Rand) (operations []Operation) {
	word := func() string { return []string{"", "a", "b", "ab", "a b", "é\t\"\\/\n", "\x01", "😀"}[r.IntN(8)] }
	for i := range 1 + r.IntN(3) {
		name, animal := fmt.Sprint("pen", r.IntN(6)), fmt.Sprint("animal", i)
		pen := Where{{"name", "==", name}}
		toggle := []string{"insert", "insert", "delete"}[r.IntN(3)]
		operations = append(operations, [][]Operation{
			{Insert("Pen", fmt.Sprint("pen", i), Columns{"name": name, "tags": word(), "size": r.IntN(101)})},
			{Delete("Pen", pen)},
			{Update("Pen", pen, Columns{"size": r.IntN(3), "slope": float64(r.IntN(5)) / 4, "open": r.IntN(2) == 0, "kind": "wet"})},
			{Update("Pen", pen, Columns{"open": []any{"set", []any{}}, "sign": []any{"map", [][]any{{word(), r.IntN(2)}}}})},
			{Update("Pen", pen, Columns{"gates": []any{"set", r.Perm(8)[:r.IntN(4)]}, "animals": []any{"set", []any{}}})},
			{mutate("Pen", pen, [3]any{"tags", toggle, word()}, [3]any{"notes", toggle, Map(word(), word())})},
			{SetKey("Pen", pen, "notes", word(), word())},
			{
				Insert("Animal", animal, Columns{"name": word()}),
				AddRef("Pen", pen, "animals", Named(animal)),
				AddRef("Pen", Where{}, "visitors", Named(animal)),
			},
			{Insert("Animal", animal, Columns{}), Update("Pen", pen, Columns{"stalls": []any{"map", [][]any{{r.IntN(2), Named(animal)}}}})},
		}[r.IntN(9)]...)
	}
	return operations
}

func requireSameAsServer(t *testing.T, db *Database, conn *Conn) {
	t.Helper()
	for name, table := range db.tables {
		results, err := conn.Transact(t.Context(), "Zoo", Select(name, append(slices.Collect(maps.Keys(table.fields)), "_uuid")...))
		require.NoError(t, err)
		require.Len(t, results[0].Rows, table.rows.len, name)
		for _, served := range results[0].Rows {
			id, _ := parseUUID(served["_uuid"].Text())
			row, exists := table.rows.get(id)
			require.True(t, exists, "%s %v", name, id)
			// OVS 3.1 can go on serving a weak reference to a deleted row until it restarts.
			var live Datum
			for line := range strings.Lines(string(served["visitors"])) {
				if db.has("Animal", strings.TrimSpace(line)) {
					live += Datum(line)
				}
			}
			served["visitors"] = live
			for column, f := range table.fields {
				require.Equal(t, served[column], row.Value(f.Column), "%s.%s %v", name, column, id)
			}
		}
	}
}

func TestReaderAgreesWithTheRealServer(t *testing.T) {
	testenv.NeedOVN(t)
	for seed := range uint64(12) {
		t.Run("seed "+strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 0))
			path := testenv.Create(t, filepath.Join(testenv.Dir(t), "zoo.db"), zooPath)
			var options []string
			if seed%3 == 0 {
				options = append(options, "--disable-file-column-diff")
			}
			socket, control := testenv.Serve(t, path, options...)
			conn, committed := dial(t, socket), 0

			var file *File
			for step := 1; step <= 300; step++ {
				if _, err := conn.Transact(t.Context(), "Zoo", randomTransaction(r)...); err == nil {
					committed++
				}
				if r.IntN(150) == 0 {
					_, err := dial(t, control).Control(t.Context(), "ovsdb-server/compact")
					require.NoError(t, err)
				}
				if step%20 == 0 {
					file = read(t, testenv.ReadFile(t, path))
					require.Nil(t, file.Damage)
					requireSameAsServer(t, file.Database, conn)
				}
			}
			assert.Greater(t, committed, 150)
			assert.Equal(t, seed%3 != 0, file.HasDiffs)

			// The server must in turn read what this package writes.
			var rewritten bytes.Buffer
			require.NoError(t, file.Write(&rewritten))
			assert.NotContains(t, rewritten.String(), "_is_diff")
			socket, _ = testenv.Serve(t, testenv.WriteFile(t, path+".rewritten", rewritten.String()))
			requireSameAsServer(t, file.Database, dial(t, socket))
		})
	}
}

func TestFitsPredictsWhatConversionDoes(t *testing.T) {
	testenv.NeedOVN(t)
	contents := zooFile(t, `{"Pen":{"$A":{"name":"a","size":50,"kind":"wet","animals":["uuid","$C"]},`+
		`"$B":{"name":"b","size":50}},"Animal":{"$C":{}}}`)
	column := func(name string, columnType any) func(testenv.Schema) {
		return func(s testenv.Schema) { s.Columns("Pen")[name] = map[string]any{"type": columnType} }
	}
	key := func(base map[string]any) map[string]any { return map[string]any{"key": base, "min": 0} }
	for name, c := range map[string]struct {
		change   func(testenv.Schema)
		obstacle string
	}{
		"a new column":            {column("colour", "string"), ""},
		"a column turns optional": {column("slope", key(map[string]any{"type": "real"})), ""},
		"an unused column goes":   {func(s testenv.Schema) { delete(s.Columns("Pen"), "tags") }, ""},
		"an empty table goes":     {func(s testenv.Schema) { delete(s["tables"].(map[string]any), "Keeper") }, ""},
		"a used column goes":      {func(s testenv.Schema) { delete(s.Columns("Pen"), "kind") }, "Pen.kind: the column and its values"},
		"a new index":             {func(s testenv.Schema) { s.Table("Pen")["indexes"] = [][]string{{"size"}} }, "same size"},
		"a row limit":             {func(s testenv.Schema) { s.Table("Pen")["maxRows"] = 1 }, "at most 1"},
		"a narrower range":        {column("size", key(map[string]any{"type": "integer", "maxInteger": 9})), "50 is not allowed"},
		"a narrower enum":         {column("kind", key(map[string]any{"type": "string", "enum": "dry"})), `"wet" is not allowed`},
		"a reference weakens": {
			column("animals", key(map[string]any{"type": "uuid", "refTable": "Animal", "refType": "weak"})), "nothing refers to",
		},
	} {
		t.Run(name, func(t *testing.T) {
			schemaPath := testenv.SchemaFile(t, zooPath, "2.0.0", c.change)
			target, err := ReadSchema(schemaPath)
			require.NoError(t, err)
			original := read(t, contents)
			path := testenv.WriteFile(t, filepath.Join(testenv.Dir(t), "zoo.db"), contents)

			predicted := original.Fits(target)
			_ = testenv.Try(t, "ovsdb-tool", "convert", path, schemaPath) // its exit code proves nothing

			converted := read(t, testenv.ReadFile(t, path))
			kept := converted.Schema.Equal(target) && original.SameRows(converted.Database) == nil
			assert.Equal(t, c.obstacle == "", kept, "what ovsdb-tool did")
			if c.obstacle == "" {
				assert.NoError(t, predicted)
				var ours bytes.Buffer
				require.NoError(t, original.WriteAs(&ours, target))
				assert.NoError(t, converted.SameRows(read(t, ours.String()).Database), "our conversion beside ovsdb-tool's")
			} else {
				assert.ErrorContains(t, predicted, c.obstacle)
			}
		})
	}
}

func TestSyncStatusOfEveryOVSIsParsedByKey(t *testing.T) {
	paths, err := filepath.Glob("testdata/sync-status/*/*.txt")
	require.NoError(t, err)
	require.Len(t, paths, 33)
	for _, path := range paths {
		reply, err := os.ReadFile(path)
		require.NoError(t, err)
		name := filepath.Base(path)
		synced := strings.HasPrefix(name, "replicating") || name == "active-died.txt"
		backup := synced || strings.HasPrefix(name, "connecting") || strings.HasPrefix(name, "parked")

		status, err := ParseSyncStatus(string(reply))

		require.NoError(t, err, path)
		assert.Equal(t, !backup, status.Active, path)
		assert.Equal(t, synced, status.Synced, path)
		assert.Equal(t, backup, strings.HasPrefix(status.SyncFrom, "tcp:127.") || strings.HasPrefix(status.SyncFrom, "unix:/"), path)
	}
	_, err = ParseSyncStatus("database: active\n")
	assert.Error(t, err)
}
