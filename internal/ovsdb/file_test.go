package ovsdb

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

const (
	zooPath = "testdata/zoo.ovsschema"
	idA     = "aaaaaaaa-0000-4000-8000-000000000001"
	idB     = "bbbbbbbb-0000-4000-8000-000000000002"
	idC     = "cccccccc-0000-4000-8000-000000000003"
)

func zoo(t testing.TB) *Schema {
	schema, err := ReadSchema(zooPath)
	require.NoError(t, err)
	return schema
}

// zooFile returns a file with those records, in which $A, $B and $C stand for UUIDs.
func zooFile(t testing.TB, records ...string) string {
	file := testenv.Record(string(zoo(t).JSON()))
	for _, record := range records {
		file += zooRecord(record)
	}
	return file
}

func zooRecord(record string) string {
	return testenv.Record(strings.NewReplacer("$A", idA, "$B", idB, "$C", idC).Replace(record))
}

// read also holds the file's outline to its rows.
func read(t testing.TB, contents string) *File {
	as := func(options Options) *File {
		file, err := Read(context.Background(), strings.NewReader(contents), int64(len(contents)), options)
		require.NoError(t, err)
		return file
	}
	file := as(Options{Keep: KeepAll})
	if file.Database != nil {
		outline := as(Options{ForOutline: true}).Outline()
		differences, err := outline.Diff(as(Options{Keep: KeepAll}).Outline())
		require.NoError(t, err)
		require.Empty(t, differences)
		all, err := outline.Diff(NewDatabase(file.Schema).Outline())
		require.NoError(t, err)
		for i, want := range Diff(file.Database, NewDatabase(file.Schema)) {
			require.Equal(t, want.A.JSON(), all[i].A.JSON())
		}
	}
	return file
}

func TestLastRecordCutAtAnyByteIsNotDamage(t *testing.T) {
	sound := zooFile(t, `{"Pen":{"$A":{"name":"a"}}}`)
	last := zooRecord(`{"Pen":{"$B":{"name":"b"}}}`)
	for length := range len(last) {
		for _, padding := range []int{0, len(last) - length, 10000} {
			file := read(t, sound+last[:length]+strings.Repeat("\x00", padding))

			require.Nil(t, file.Damage, "%d bytes and %d NULs", length, padding)
			require.Equal(t, 1, file.Count("Pen"))
			require.EqualValues(t, len(sound), file.Intact)
		}
	}
}

func TestEveryChangedByteIsDamage(t *testing.T) {
	schema := zooFile(t)
	sound := zooFile(t, `{"Pen":{"$A":{"name":"a"}}}`, `{"Pen":{"$B":{"name":"b"}}}`)
	for at := len(schema) - 40; at < len(sound); at++ {
		for _, bit := range []byte{1, 8, 0x80} {
			damaged := []byte(sound)
			damaged[at] ^= bit

			require.NotNil(t, read(t, string(damaged)).Damage, "byte %d, bit %#x", at, bit)
		}
	}
}

func TestDamageIsNamedAndWhatPrecedesItIsKept(t *testing.T) {
	sound := zooFile(t, `{"Pen":{"$A":{"name":"a","animals":["uuid","$C"]}},"Animal":{"$C":{}}}`)
	const sum = "0000000000000000000000000000000000000000"
	for cause, tail := range map[string]string{
		"checksum":                 strings.Replace(zooRecord(`{"Pen":{"$A":null},"Animal":{"$C":null},"_comment":"x"}`), `"x"`, `"y"`, 1),
		"no OVSDB record header":   "garbage\n",
		"beyond the file, which":   "OVSDB JSON 5000 " + sum + "\n{}\n" + zooRecord(`{}`),
		"and the limit":            "OVSDB JSON 99999999999999999999 " + sum + "\n{",
		"nested deeper than 32":    zooRecord(`{"_comment":` + strings.Repeat("[", 1e6) + `}`),
		"a plain value belongs":    zooRecord(`{"Pen":{"$B":{"tags":["set",` + strings.Repeat("[", 1e6) + `}}}`),
		`no table "Cage"`:          zooRecord(`{"Cage":{}}`),
		`no column "colour"`:       zooRecord(`{"Pen":{"$B":{"colour":1}}}`),
		"does not exist":           zooRecord(`{"Pen":{"$B":null}}`),
		"missing Animal row bbbb":  zooRecord(`{"Pen":{"$A":{"animals":["uuid","$B"]}}}`),
		"missing Animal row cccc":  zooRecord(`{"Animal":{"$C":null}}`),
		"is no integer":            zooRecord(`{"Pen":{"$B":{"size":"big"}}}`),
		"101 is not allowed":       zooRecord(`{"Pen":{"$B":{"size":101}}}`),
		`"damp" is not allowed`:    zooRecord(`{"Pen":{"$B":{"kind":"damp"}}}`),
		"4 values":                 zooRecord(`{"Pen":{"$B":{"gates":["set",[1,2,3,4]]}}}`),
		"occurs twice":             zooRecord(`{"Pen":{"$B":{"tags":["set",["x","x"]]}}}`),
		"at most 1":                zooRecord(`{"Keeper":{"$A":{},"$B":{}}}`),
		"Keeper has one row twice": zooRecord(`{"Keeper":{"$A":{},"$A":{}}}`),
		"has no UUID":              zooRecord(`{"Pen":{"nonsense":{}}}`),
		"text follows":             zooRecord(`{} {}`),
		"holds no JSON":            zooRecord(``),
	} {
		t.Run(cause, func(t *testing.T) {
			file := read(t, sound+tail)

			require.NotNil(t, file.Damage)
			assert.Contains(t, file.Damage.Error(), cause)
			assert.EqualValues(t, len(sound), file.Damage.Offset)
			assert.NoError(t, read(t, sound).SameRows(file.Database))
		})
	}
}

func TestEverySpellingOfAValueIsTheSame(t *testing.T) {
	usual := `{"Pen":{"$A":{"size":7,"animals":["uuid","$C"],"notes":["map",[["k","v"],["l","é/"]]]}},"Animal":{"$C":{}}}`
	unusual := `{ "Pen" : {"$A":{ "size" : 7.0,"animals":["set",[["uuid","` + strings.ToUpper(idC) + `"]]],` +
		`"notes":["map",[["l","\u00e9\/"], [ "k","v" ]]]}},"Animal":{"$C":{}}}`

	file := read(t, zooFile(t, unusual))

	require.Nil(t, file.Damage)
	assert.NoError(t, read(t, zooFile(t, usual)).SameRows(file.Database))
}

func TestDuplicateIndexIsDamage(t *testing.T) {
	file := read(t, zooFile(t, `{"Pen":{"$A":{"name":"a"},"$B":{"name":"a"}}}`))

	assert.ErrorContains(t, file.Damage, "same name")
}

func TestFileWithoutASchemaHasNoDatabase(t *testing.T) {
	for _, contents := range []string{
		"", "\x00\x00", "SQLite format 3", zooFile(t)[:100], testenv.Record(`{"name":"x"}`), testenv.Record(`[]`),
		testenv.Record(strings.Repeat("[", 1e5)), testenv.Record(`{"name":"x","tables":{"T":null}}`),
	} {
		file := read(t, contents)

		assert.Nil(t, file.Database)
		assert.ErrorContains(t, file.Damage, "no schema")
	}
}

func TestDiffFlagGovernsRowsThatPrecedeIt(t *testing.T) {
	const insert = `{"Pen":{"$A":{"tags":["set",["a","b"]],"notes":["map",[["k","1"],["l","2"]]],"kind":"dry"}}}`
	const change = `"Pen":{"$A":{"tags":["set",["b","c"]],"notes":["map",[["k","1"],["l","3"],["m","4"]]],"kind":"wet"}}`
	want := read(t, zooFile(t, `{"Pen":{"$A":{"tags":["set",["a","c"]],"notes":["map",[["l","3"],["m","4"]]],"kind":"wet"}}}`))

	for _, record := range []string{`{"_is_diff":true,` + change + `}`, `{` + change + `,"_is_diff":true}`} {
		file := read(t, zooFile(t, insert, record))

		assert.NoError(t, want.SameRows(file.Database))
		assert.True(t, file.HasDiffs)
	}
	assert.Error(t, want.SameRows(read(t, zooFile(t, insert, `{`+change+`}`)).Database))
}

func TestChecksumOfAHugeRecordIsVerified(t *testing.T) {
	sound := zooFile(t, fmt.Sprintf(`{"Pen":{"$A":{"name":"%s"}}}`, strings.Repeat("x", 3*bufferSize)), `{"Pen":{"$B":{}}}`)

	assert.Equal(t, 2, read(t, sound).Count("Pen"))
	damaged := read(t, strings.Replace(sound, "xxx", "xyx", 1))
	assert.ErrorContains(t, damaged.Damage, "checksum")
	assert.True(t, damaged.IsEmpty())
}

type failingDisk struct{ *strings.Reader }

func (d failingDisk) ReadAt(p []byte, offset int64) (int, error) {
	if bad := d.Size() / 2; offset <= bad && bad < offset+int64(len(p)) {
		return 0, syscall.EIO
	}
	return d.Reader.ReadAt(p, offset)
}

func TestReadFailureIsAnErrorAndNotAnEmptyDatabase(t *testing.T) {
	disk := failingDisk{strings.NewReader(zooFile(t, fmt.Sprintf(`{"Pen":{"$A":{"name":"%s"}}}`, strings.Repeat("x", 8*bufferSize))))}

	_, err := Read(t.Context(), disk, disk.Size(), Options{})

	assert.ErrorIs(t, err, syscall.EIO)
}

func TestOpenDoesNotBlockOnAFIFO(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, syscall.Mkfifo(path, 0o600))

	_, _, err := Open(path)

	assert.ErrorContains(t, err, "not a regular file")
}

func TestTailVisitsOnlyWholeNewRecords(t *testing.T) {
	old := zooFile(t, `{"Pen":{"$A":{}}}`)
	whole := old + zooRecord(`{"Keeper":{"$B":{}},"_comment":"hello"}`)
	contents := whole + zooRecord(`{"Animal":{"$C":{}}}`)[:70]
	var seen []Record

	end, err := Tail(strings.NewReader(contents), int64(len(old)), int64(len(contents)), func(r Record) { seen = append(seen, r) })

	require.NoError(t, err)
	assert.EqualValues(t, len(whole), end)
	assert.Equal(t, []Record{{Offset: int64(len(old)), Tables: []string{"Keeper"}, Comment: "hello"}}, seen)
}

var fuzzSeeds = []string{
	`{"Pen":{"$A":{"name":"a\u00e9\n","animals":["set",[["uuid","$C"]]],` +
		`"stalls":["map",[[1,["uuid","$C"]]]],"slope":1e3}},"Animal":{"$C":{}}}`,
	`{"Pen":{"$A":{"tags":["set",["x","y"]],"notes":["map",[["k","v"]]],"open":true}},"_is_diff":true,"_date":1}`,
	`{"Pen":{"$A":null},"Animal":{"$C":null},"_comment":"gone"}`,
}

// requireRoundTrip holds for any input: what was read can be written and read again.
func requireRoundTrip(t *testing.T, file *File) {
	require.LessOrEqual(t, file.Intact, file.Size)
	if file.Database == nil || file.Damage != nil {
		require.NotNil(t, file.Damage)
		return
	}
	var rewritten bytes.Buffer
	require.NoError(t, file.Write(&rewritten))
	again := read(t, rewritten.String())
	require.Nil(t, again.Damage)
	require.NoError(t, file.SameRows(again.Database))
}

func FuzzFile(f *testing.F) {
	f.Add(zooFile(f, fuzzSeeds...))
	f.Fuzz(func(t *testing.T, contents string) { requireRoundTrip(t, read(t, contents)) })
}

// FuzzRecord frames its input with right checksums, which FuzzFile would never find.
func FuzzRecord(f *testing.F) {
	f.Add(string(zoo(f).JSON()), fuzzSeeds[0], fuzzSeeds[1])
	f.Add(string(zoo(f).JSON()), fuzzSeeds[0], fuzzSeeds[2])
	target := zoo(f)
	f.Fuzz(func(t *testing.T, schema, first, second string) {
		file := read(t, testenv.Record(schema)+zooRecord(first)+zooRecord(second))
		requireRoundTrip(t, file)
		if file.Damage == nil {
			_ = file.Fits(target) // it must not panic
		}
	})
}
