package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func callFed(stdin string, args ...string) result {
	var stdout, stderr bytes.Buffer
	w := world{stdin: strings.NewReader(stdin), stdout: &stdout, stderr: &stderr, run: noCluster}
	w.env = func(string) string { return "" }
	code := run(append([]string{"ovndb-ocf"}, args...), w)
	return result{code, stdout.String(), stderr.String()}
}

// callAsTyped has a shell split a printed command into its words.
func callAsTyped(t *testing.T, stdin, line string) result {
	words := strings.Split(testenv.Run(t, "sh", "-c", `printf '%s\n' `+line), "\n")
	require.Equal(t, "ovndb-ocf", words[0])
	return callFed(stdin, words[1:len(words)-1]...)
}

func lastLine(text string) string {
	return text[strings.LastIndexByte(strings.TrimSpace(text), '\n')+1:]
}

// reports makes a working directory with a cloud's files, a sosreport of them, and a must-gather of two pods.
func reports(t *testing.T) (nb, sb string) {
	testenv.NeedOVN(t)
	t.Chdir(t.TempDir())
	nb, sb = testenv.Cloud(t, "sosreport-node1/var/lib", 1, 20)
	nb, sb = testenv.ReadFile(t, nb), testenv.ReadFile(t, sb)
	testenv.WriteFile(t, "sosreport.tar.xz", testenv.XZ(t, testenv.Run(t, "tar", "-c", "sosreport-node1")))
	pods := testenv.Tar(t, "pod-1_sbdb", sb, "pod-1_nbdb", nb, "pod-0_nbdb", nb, "pod-0_sbdb", sb)
	testenv.WriteFile(t, "must-gather.tar.gz", testenv.Gzip(t, testenv.Tar(t, "network_logs/dbs.tar.gz", testenv.Gzip(t, pods))))
	return nb, sb
}

func TestEveryFormGivesThePlainFilesResult(t *testing.T) {
	nb, _ := reports(t)
	const plain = "sosreport-node1/var/lib/ovnnb_db.db"
	testenv.WriteFile(t, "nb.gz", testenv.Gzip(t, nb))
	require.NoError(t, syscall.Mkfifo("fifo", 0o600))
	withoutName := regexp.MustCompile(`(?m)^file .*\n`)

	for _, line := range []string{
		"inspect %s --db nb", "check --nb %s --sb sosreport-node1", "diff %s " + plain,
		"history %s --db nb --json", "recover %s --db nb --at 2024-01-01 --output new.db",
	} {
		on := func(form string) result {
			require.NoError(t, os.RemoveAll("new.db"))
			got := callFed(nb, strings.Fields(fmt.Sprintf(line, form))...)
			got.stdout = withoutName.ReplaceAllString(got.stdout, "")
			return got
		}
		want := on(plain)
		require.Zero(t, want.code, want.stderr)
		go func() { assert.NoError(t, os.WriteFile("fifo", []byte(nb), 0)) }()

		for _, form := range []string{
			"fifo", "-", "nb.gz", "sosreport-node1", "sosreport.tar.xz", "must-gather.tar.gz/network_logs/dbs.tar.gz/pod-1_nbdb",
		} {
			assert.Equal(t, want, on(form), line, form)
		}
	}
}

func TestSnapshotsAreReadAndHeldToTheirManifest(t *testing.T) {
	l := newLoner(t)
	nb, _ := testenv.Cloud(t, l.dir, 1, 10)
	l.must("start", "promote")
	l.takeSnapshot()

	var found []inspection
	require.NoError(t, json.Unmarshal([]byte(l.call("inspect", "latest", "--json").stdout), &found))
	require.Len(t, found, 2)
	assert.Equal(t, 10, found[0].Rows["Logical_Switch"])
	dir := filepath.Dir(found[0].File)
	assert.Zero(t, l.call("check", "--nb", filepath.Base(dir), "--sb", found[1].File).code)

	testenv.WriteFile(t, found[0].File, testenv.Gzip(t, testenv.ReadFile(t, nb)+testenv.Record("{}")))
	assert.Contains(t, call("inspect", dir).stderr, "do not match the manifest")
}

func TestChoiceOfCandidatesWorksAsPrinted(t *testing.T) {
	reports(t)
	archive := testenv.ReadFile(t, "must-gather.tar.gz")
	testenv.WriteFile(t, "it's $here", archive)

	for _, form := range []string{"it's $here", "-"} {
		for _, args := range [][]string{
			{"inspect", form, "--json"},
			{"check", "--nb", form, "--sb", form},
			{"diff", form, form},
			{"diff", "sosreport-node1/var/lib/ovnsb_db.db", form},
			{"diff", form, "sosreport-node1/var/lib/ovnsb_db.db"},
			{"history", form, "--db", "sb"},
			{"recover", form, "--at", "2024-01-01 12:00", "-o", "new.db"},
		} {
			require.NoError(t, os.RemoveAll("new.db"))

			got := callFed(archive, args...)

			require.Equal(t, 2, got.code, args)
			assert.Contains(t, got.stderr, "dbs.tar.gz/pod-1_")
			again := callAsTyped(t, archive, lastLine(got.stderr))
			assert.Zero(t, again.code, "%s%s", got.stderr, again.stderr)
		}
	}
}

func TestChoiceOfCandidatesRepeatsEachValueOfAList(t *testing.T) {
	reports(t)

	got := call("history", "must-gather.tar.gz", "--only", "sw0", "--only", "a port")

	require.Equal(t, 2, got.code)
	assert.Contains(t, lastLine(got.stderr), "--only sw0 --only 'a port'")
}

func TestMemberOfAShellsPipeIsNamedOnStandardInput(t *testing.T) {
	reports(t)
	archive := testenv.ReadFile(t, "must-gather.tar.gz")
	pipe, writer, err := os.Pipe()
	require.NoError(t, err)
	defer pipe.Close()
	go func() {
		defer writer.Close()
		_, _ = writer.WriteString(archive)
	}()

	got := call("history", fmt.Sprint("/dev/fd/", pipe.Fd()))

	assert.Contains(t, lastLine(got.stderr), "history /dev/stdin/network_logs/")
	assert.Zero(t, callAsTyped(t, archive, lastLine(got.stderr)).code)
}

func TestHistorysAdviceNamesTheSameDatabase(t *testing.T) {
	wiped := testenv.ReadFile(t, diary(t, 10, 100, "wipe"))
	_, sb := reports(t)
	testenv.WriteFile(t, "both.tar", testenv.Tar(t, "a", sb, "b", wiped))

	got := callAsTyped(t, "", lastLine(call("history", "both.tar", "--db", "nb").stdout))

	assert.Contains(t, got.stdout, "100 switches", got.stderr)
}

func TestOnlyADatabaseIsCalledDamaged(t *testing.T) {
	nb, _ := reports(t)
	testenv.WriteFile(t, "log", "2026-01-31T12:00:00.000Z|00001|vlog|INFO|opened log file\n")
	testenv.WriteFile(t, "spoiled", strings.Repeat("\xaa", 4096)+nb[4096:])
	require.NoError(t, os.Mkdir("nothing", 0o755))

	for _, line := range []string{
		"inspect %s", "check --nb %s --sb sosreport-node1", "diff %s sosreport-node1", "history %s", "recover %s --output new.db",
	} {
		for _, name := range []string{"log", "nothing", testenv.NBSchema} {
			got := call(strings.Fields(fmt.Sprintf(line, name))...)
			assert.Equal(t, 2, got.code, line)
			assert.NotContains(t, got.stdout+got.stderr, "damage", line)
		}
		got := call(strings.Fields(fmt.Sprintf(line, "spoiled"))...)
		assert.NotZero(t, got.code, line)
		assert.Regexp(t, "damage.*no OVSDB record header", got.stdout+got.stderr, line)
	}
}

func TestFilesPageWorksAsPrinted(t *testing.T) {
	page := testenv.ReadFile(t, "../../docs/files.md")
	reports(t)
	commands := regexp.MustCompile(`(?m)^ +\$ (.*)`).FindAllStringSubmatch(page, -1)

	require.NotEmpty(t, commands)
	for _, command := range commands {
		got := callAsTyped(t, "", command[1])
		assert.Zero(t, got.code, "%s: %s", command[1], got.stderr)
	}
	assert.Contains(t, page, lastLine(call("history", "must-gather.tar.gz", "--db", "nb").stderr))
}

func TestRaftRecoverReadsAnArchive(t *testing.T) {
	reports(t)

	got := newLoner(t).call("raft", "recover", "--db", "nb", "--from", "sosreport.tar.xz", "--dry-run",
		"--address", "127.0.0.1", "--peers", "127.0.0.1",
		"--port", fmt.Sprint(testenv.FreePort(t)), "--raft-port", fmt.Sprint(testenv.FreePort(t)))

	assert.Regexp(t, `from sosreport.tar.xz/sosreport-node1/var/lib/ovnnb_db.db \(20 `, got.stdout, got.stderr)
}
