package operand

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func fileOf(schema, comment string) string {
	header := testenv.Record(`{"cksum":"1 1","name":"` + schema + `","version":"1.0.0","tables":{}}`)
	return header + testenv.Record(`{"_comment":"`+comment+`"}`)
}

var nb, otherNB, sb = fileOf("OVN_Northbound", "a"), fileOf("OVN_Northbound", "b"), fileOf("OVN_Southbound", "c")

// inDirectory writes files, given as a name and its contents in turn, into a new working directory.
func inDirectory(t *testing.T, files ...string) {
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		require.NoError(t, os.MkdirAll(filepath.Dir(files[i]), 0o755))
		testenv.WriteFile(t, files[i], files[i+1])
	}
}

func openNB(t *testing.T, o *Opener, name string) (Database, error) {
	t.Cleanup(o.Close)
	found, err := o.Open(t.Context(), name)
	if err != nil {
		return Database{}, err
	}
	return found.One(ovn.NB)
}

func TestDatabasesAreFoundByContent(t *testing.T) {
	pods := testenv.Gzip(t, testenv.Tar(t, "./pod_sbdb", sb, "./pod_nbdb", nb))
	inDirectory(t, "plain", nb, "gz", testenv.Gzip(t, nb), "xz", testenv.XZ(t, nb),
		"joined", testenv.Gzip(t, nb[:9])+testenv.Gzip(t, nb[9:]),
		"sos", testenv.XZ(t, testenv.Tar(t, "r/conf.db", fileOf("Open_vSwitch", ""), "r/ovnnb_db.db", "a log", "r/x", nb)),
		"gather", testenv.Gzip(t, testenv.Tar(t, "logs/dbs", pods)), "appended", testenv.Tar(t, "db", otherNB, "db", nb),
		"climbs", testenv.Tar(t, "../../db", nb), "dir/a/b", testenv.Gzip(t, nb), "dir/manifest.json", "{}", "dir/sb", sb)
	require.NoError(t, os.Symlink("../plain", "dir/link"))
	require.NoError(t, syscall.Mkfifo("dir/fifo", 0o600))

	for name, member := range map[string]string{
		"plain": "plain", "gz": "gz", "xz": "xz", "joined": "joined", "sos": "sos/r/x", "sos/r/": "sos/r/x",
		"appended": "appended/db", "climbs": "climbs/db",
		"gather": "gather/logs/dbs/pod_nbdb", "gather/logs/dbs/./pod_nbdb": "gather/logs/dbs/pod_nbdb",
		"dir/": "dir/a/b", "-": "/dev/stdin/pod_nbdb",
	} {
		got, err := openNB(t, &Opener{Stdin: strings.NewReader(pods)}, name)

		require.NoError(t, err, name)
		assert.Equal(t, member, got.Name)
		assert.Equal(t, nb, testenv.ReadFile(t, got.Path), name)
	}
}

func TestPlainFilesAreReadInPlaceAndNoOtherHasAName(t *testing.T) {
	inDirectory(t, "dir/plain", nb, "gz", testenv.Gzip(t, nb))
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)

	for _, name := range []string{"dir", "dir/plain"} {
		got, err := openNB(t, &Opener{limits: limits{spool: 1, layers: 1, entries: 1}}, name)
		require.NoError(t, err)
		assert.Equal(t, "dir/plain", got.Path)
	}
	got, err := openNB(t, new(Opener), "gz")
	require.NoError(t, err)
	left, _ := os.ReadDir(tmp)
	assert.Empty(t, left)
	assert.Equal(t, nb, testenv.ReadFile(t, got.Path))

	t.Setenv("TMPDIR", tmp+"/missing")
	_, err = openNB(t, new(Opener), ".")
	assert.ErrorAs(t, err, new(*Ambiguity), "a second candidate is not unpacked")
	_, err = openNB(t, new(Opener), "gz")
	assert.ErrorContains(t, err, "set TMPDIR")
}

func TestEachCandidateOpensByItsName(t *testing.T) {
	o := &Opener{Stdin: strings.NewReader(testenv.Gzip(t, testenv.Tar(t, "b c", otherNB, "a", nb, "a2", sb)))}

	_, err := openNB(t, o, "-")

	var choice *Ambiguity
	require.ErrorAs(t, err, &choice)
	require.Len(t, choice.Candidates, 2)
	for i, want := range []string{nb, otherNB} {
		got, err := openNB(t, o, choice.Candidates[i].Name)
		require.NoError(t, err)
		assert.Equal(t, want, testenv.ReadFile(t, got.Path))
	}
}

func TestZstdIsReadInEachOfItsForms(t *testing.T) {
	const skipped = "\x50\x2a\x4d\x18\x02\x00\x00\x00ab"
	for name, contents := range map[string]string{
		"a file":           testenv.Zstd(t, nb),
		"an archive":       testenv.Zstd(t, testenv.Tar(t, "db.zst", testenv.Zstd(t, nb))),
		"segments, joined": testenv.Zstd(t, nb[:9]) + testenv.Zstd(t, nb[9:]),
		"a frame to skip":  skipped + testenv.Zstd(t, nb),
	} {
		inDirectory(t, "file", contents)

		got, err := openNB(t, &Opener{}, "file")

		require.NoError(t, err, name)
		assert.Equal(t, nb, testenv.ReadFile(t, got.Path), name)
	}
}

func TestWhatIsNoDatabaseIsRefusedWithItsCause(t *testing.T) {
	archive := testenv.Gzip(t, testenv.Tar(t, "db", nb))
	utf16 := "\xff\xfe" + strings.Join(strings.Split(nb, ""), "\x00")
	for _, c := range []struct{ contents, member, cause string }{
		{"2026-01-31|00001|vlog|INFO|opened log file\n", "", "not an OVSDB database"},
		{testenv.Gzip(t, "words"), "", "not an OVSDB database"},
		{`{"name":"OVN_Northbound","tables":{}}`, "", "a schema"},
		{"PK\x03\x04" + nb, "", "zip"},
		{strings.ReplaceAll(nb, "\n", "\r\n"), "", "saved as text"},
		{"\ufeff" + nb, "", "saved as text"},
		{utf16, "", "saved as text"},
		{archive[:len(archive)-4], "", "is cut short"},
		{archive[:len(archive)-8] + "12345678", "", "invalid checksum"},
		{testenv.XZ(t, nb)[:60], "", "is cut short"},
		{testenv.Zstd(t, nb)[:60], "", "is cut short"},
		{testenv.Tar(t, "conf.db", fileOf("Open_vSwitch", "")), "", "holds no OVN Northbound"},
		{archive, "/other", "file holds no other"},
		{nb, "/other", "file holds no other"},
		{sb, "", "holds OVN_Southbound, and no OVN_Northbound"},
	} {
		inDirectory(t, "file", c.contents)

		_, err := openNB(t, new(Opener), "file"+c.member)

		require.ErrorContains(t, err, c.cause)
		assert.NotContains(t, err.Error(), "damage")
	}
}

func TestSpoiledDatabaseIsStillOne(t *testing.T) {
	rows := strings.Repeat(`"00000000-0000-4000-8000-000000000001":{"name":"p"},`, 20000)
	compacted := testenv.Record(`{"prev_data":[{},{"Logical_Switch_Port":{` + rows + `}}]}`)
	lone := testenv.Record(`{"name":"OVN_Northbound"}`)
	damaged := []string{"", nb[:4], "\x00\x00\x00", "garbage" + nb[60:], "XXXXXXXX" + lone[8:], "garbage" + compacted[4096:]}
	for i, contents := range damaged {
		inDirectory(t, "file", contents)

		got, err := openNB(t, new(Opener), "file")

		require.NoError(t, err, i)
		assert.Equal(t, "file", got.Path)
	}
	inDirectory(t, "nb", "garbage"+testenv.Record(`{"NB_Global":{}}`), "sb", sb)
	got, err := openNB(t, new(Opener), ".")
	require.NoError(t, err)
	assert.Equal(t, "./nb", got.Name)
}

func TestSearchGoesPastAFileThatIsCutShort(t *testing.T) {
	inDirectory(t, "sos", testenv.Tar(t, "log.gz", testenv.Gzip(t, "words")[:15], "db", nb))
	o := new(Opener)
	defer o.Close()

	found, err := o.Open(t.Context(), "sos")

	require.NoError(t, err)
	assert.Len(t, found.Databases, 1)
	require.Len(t, found.Skipped, 1)
	assert.ErrorContains(t, found.Skipped[0], "sos/log.gz is cut short")
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

func TestLimitsStopASearch(t *testing.T) {
	small := limits{spool: 1 << 20, unpacked: 4 << 20, layers: 3, entries: 10}
	filler := strings.Repeat("x", 3<<20)
	var many []string
	for i := range 11 {
		many = append(many, fmt.Sprint("dir/", i), "x")
	}
	inner := testenv.Gzip(t, testenv.Tar(t, "log", filler))
	inDirectory(t, append(many, "big", testenv.Gzip(t, nb+filler), "wide", testenv.Tar(t, "a", inner, "b", inner, "db", nb),
		"deep", testenv.Gzip(t, testenv.Tar(t, "a", testenv.Gzip(t, testenv.Tar(t, "db", nb)))), "many", testenv.Tar(t, many...))...)

	for name, limit := range map[string]string{
		"big": "1 MiB for one", "-": "1 MiB for one", "wide": "4 MiB unpacked", "deep": "3 layers", "many": "10 files", "dir": "10 files",
	} {
		_, err := openNB(t, &Opener{limits: small, Stdin: io.MultiReader(strings.NewReader(nb), endless('x'))}, name)

		assert.ErrorContains(t, err, "past the limit of "+limit, name)
	}
}

func TestTooMuchIsRefusedBeforeItIsRead(t *testing.T) {
	for size, limit := range map[int64]string{3 << 30: "2048 MiB for one", 17 << 30: "16384 MiB unpacked"} {
		var archive bytes.Buffer
		require.NoError(t, tar.NewWriter(&archive).WriteHeader(&tar.Header{Name: "db", Size: size}))
		inDirectory(t, "file", archive.String()+nb+strings.Repeat("x", headSize))

		_, err := openNB(t, new(Opener), "file")

		assert.ErrorContains(t, err, limit)
	}
	for _, filler := range []endless{0, 'y'} {
		_, err := openNB(t, &Opener{Stdin: filler}, "-")
		assert.ErrorContains(t, err, "not an OVSDB database")
	}
}

func TestSilentPipeCanBeInterrupted(t *testing.T) {
	inDirectory(t)
	require.NoError(t, syscall.Mkfifo("fifo", 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()

	_, err := new(Opener).Open(ctx, "fifo")

	assert.ErrorIs(t, err, context.DeadlineExceeded)
}
