package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// restored returns what a restore into a new directory says, and the file of NB that it wrote.
func (s shipped) restored(flags ...string) (output, nb string) {
	dir := testenv.Dir(s.t)
	got := s.read(append([]string{"backup", "restore", "--output", dir}, flags...)...)
	text, _ := os.ReadFile(dir + "/ovnnb_db.db")
	return got.stdout + got.stderr, string(text)
}

// shippedFiles is a node on which only cron runs the shipper. A test writes its files as a server would have.
func shippedFiles(t *testing.T, switches int) shipped {
	s := shipped{loner: newLoner(t)}
	testenv.Cloud(t, s.dir, 1, switches)
	s.configure(testenv.Dir(t))
	return s
}

// record appends a switch, which a server's clock has dated.
func (s shipped) record(id int, name string, date time.Time) {
	row := fmt.Sprintf(`{"Logical_Switch":{"00000000-0000-4000-8000-%012d":{"name":%q}},"_date":%d}`, 900+id, name, date.UnixMilli())
	path := s.path("ovnnb_db.db")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(s.t, err)
	defer file.Close()
	_, err = file.WriteString(testenv.Record(row))
	require.NoError(s.t, err)
}

// twin is another node with the same files and settings.
func (s shipped) twin() shipped {
	other := s
	other.loner = newLoner(s.t)
	testenv.Run(s.t, "cp", s.path("ovnnb_db.db"), s.path("ovnsb_db.db"), other.dir)
	return other
}

func TestLatestMomentHasWhatFollowsARecordThatIsDatedAhead(t *testing.T) {
	t.Parallel()
	s := shippedFiles(t, 3)
	s.record(1, "fast", time.Now().Add(time.Minute))
	s.record(2, "after", time.Now())
	s.ship()

	output, nb := s.restored()

	assert.Contains(t, nb, `"after"`, output)
}

func TestNodeThatIsBehindDoesNotWinByItsClock(t *testing.T) {
	t.Parallel()
	master := shippedFiles(t, 3)
	follower := master.twin()
	master.record(1, "replicated", time.Now())
	follower.record(1, "replicated", time.Now().Add(time.Hour))
	master.record(2, "newer", time.Now())
	master.ship()
	follower.ship()

	output, nb := master.restored()
	assert.Contains(t, nb, `"newer"`, output)

	for range 2 {
		testenv.Run(t, "ovsdb-tool", "compact", master.path("ovnnb_db.db"))
		master.ship()
	}
	output, nb = master.restored()
	assert.Contains(t, nb, `"newer"`, "some files later: %s", output)
}

func TestWriteThatOnlyACompactionShowsCountsForItsNode(t *testing.T) {
	t.Parallel()
	master := shippedFiles(t, 3)
	follower := master.twin()
	master.ship()
	master.record(1, "replicated", time.Now())
	follower.record(1, "replicated", time.Now())
	master.record(2, "newer", time.Now())
	testenv.Run(t, "ovsdb-tool", "compact", master.path("ovnnb_db.db"))
	master.ship()
	follower.ship()

	output, nb := master.restored()

	assert.Contains(t, nb, `"newer"`, output)
}

func TestSBComesFromTheNodeThatHasMostOfIt(t *testing.T) {
	t.Parallel()
	master := shippedFiles(t, 3)
	follower := master.twin()
	master.record(1, "replicated", time.Now())
	follower.record(1, "replicated", time.Now().Add(time.Millisecond))
	follower.ship()
	testenv.Run(t, "ovsdb-tool", "transact", master.path("ovnsb_db.db"),
		`["OVN_Southbound", {"op": "insert", "table": "Datapath_Binding", "row": {"tunnel_key": 999}}]`)
	master.ship()

	output, _ := master.restored()

	assert.Contains(t, output, " 4 datapaths")
}

func TestDamagedOrMissingObjectIsShippedAgain(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(t *testing.T, s shipped){
		"an emptied segment": func(t *testing.T, s shipped) { require.NoError(t, os.Truncate(s.segments()[1], 0)) },
		"one bit of a segment": func(t *testing.T, s shipped) {
			object := []byte(testenv.ReadFile(t, s.segments()[1]))
			object[len(object)-20] ^= 1
			testenv.WriteFile(t, s.segments()[1], string(object))
		},
		"the newest segment": func(t *testing.T, s shipped) { require.NoError(t, os.Remove(s.segments()[2])) },
		"the header": func(t *testing.T, s shipped) {
			headers, _ := filepath.Glob(s.place + "/v1/generations/*/nb/*_none_0")
			require.NoError(t, os.Truncate(headers[0], 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := shippedFiles(t, 3)
			for i := range 3 {
				s.record(i, fmt.Sprint("switch", i), time.Now())
				s.ship()
			}
			spoil(t, s)
			assert.Equal(t, 1, s.read("backup", "verify").code)

			s.ship()

			got := s.read("backup", "verify")
			assert.Regexp(t, `(?s) 6 switches.*\nok: `, got.stdout, got.stderr)
		})
	}
}

func TestVerifyNoticesAGenerationThatIsGoneFromBetweenTwo(t *testing.T) {
	t.Parallel()
	s := shippedMaster(t)
	for _, name := range []string{"gone", "last"} {
		s.control("nb", "ovsdb-server/compact")
		s.addSwitch(name)
		s.ship()
	}
	dirs, _ := filepath.Glob(s.place + "/v1/segments/*/nb/*")
	middle := dirs[len(dirs)-2]
	testenv.Run(t, "sh", "-c", `rm -r "$0" "$1"_*`, middle, strings.Replace(middle, "/segments/", "/generations/", 1))

	assert.Contains(t, s.read("backup", "verify").stdout, filepath.Base(middle)+": it is missing")
	s.ship()
	assert.Contains(t, s.read("backup", "verify", "--all").stdout, "\nok: ")
}

func TestNewKeyAloneRestoresTheLatestMoment(t *testing.T) {
	t.Parallel()
	s := shippedMaster(t)
	s.addSwitch("old")
	s.ship()
	oldKey, before := testenv.WriteFile(t, s.path("old.txt"), testenv.ReadFile(t, s.key)), time.Now().Format(exactTime)
	s.configure(s.place)
	s.ship()
	s.addSwitch("new")
	s.ship()

	got := s.read("backup", "verify")
	assert.Regexp(t, `(?s) 22 switches.*\nok: `, got.stdout, got.stderr)
	output, _ := s.restored("--identity", oldKey, "--at", before)
	assert.Contains(t, output, " 21 switches")
}

func TestBackupFollowsAFileThatLostAShippedTail(t *testing.T) {
	t.Parallel()
	for name, writes := range map[string]int{"it stays shorter": 1, "it grows longer": 40} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := shippedFiles(t, 3)
			s.ship()
			synced := testenv.ReadFile(t, s.path("ovnnb_db.db"))
			// The recorder's segments are lost with the tail.
			testenv.Run(t, "cp", "-a", s.path("ovndb-snapshots"), s.path("synced"))
			lostAt := time.Now()
			for i := range 30 {
				s.record(i, "lost", lostAt)
			}
			s.ship()
			require.NoError(t, os.Truncate(s.path("ovnnb_db.db"), int64(len(synced))))
			testenv.Run(t, "sh", "-c", `rm -r "$0" && mv "$1" "$0"`, s.path("ovndb-snapshots"), s.path("synced"))
			for i := range writes {
				s.record(100+i, "kept", time.Now())
			}
			s.ship()

			output, nb := s.restored()
			assert.Equal(t, writes, strings.Count(nb, `"kept"`), output)
			assert.NotContains(t, nb, `"lost"`)
			output, nb = s.restored("--at", lostAt.Format(exactTime))
			assert.Equal(t, 30, strings.Count(nb, `"lost"`), output)
		})
	}
}

func TestShipperRefusesWhatHasTakenThePlacesPath(t *testing.T) {
	t.Parallel()
	s := shippedMaster(t)
	s.background("backup", "run", "--config", s.config)
	s.addSwitch("before")
	s.await(` 21 switches`, "backup", "verify", "--config", s.config, "--identity", s.key)

	require.NoError(t, os.Rename(s.place, s.path("share")))
	require.NoError(t, os.Mkdir(s.place, 0o700))
	s.addSwitch("meanwhile")

	s.await(`is not the place that this node has shipped to`, "status", "--json")
	require.NoError(t, os.Remove(s.place), "nothing was written under the bare mount point")
	require.NoError(t, os.Rename(s.path("share"), s.place))
	s.await(`(?s) 22 switches.*\nok: `, "backup", "verify", "--config", s.config, "--identity", s.key)
}

func TestPlaceThatIsGoneAtTheStartIsRefusedWithARemedyThatWorks(t *testing.T) {
	t.Parallel()
	for name, forget := range map[string]string{"with a mark": "true", "from before marks": "rm -f */.journal/nb/backups/*.mark"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := shippedFiles(t, 3)
			s.ship()
			testenv.Run(t, "sh", "-c", `cd "$0" && rm -r "$1"/v1 && `+forget, s.dir, s.place)

			got := s.call("backup", "run", "--once", "--config", s.config)

			_, remedy, isRefused := strings.Cut(got.stderr, "run: ")
			require.True(t, isRefused, got.stdout)
			assert.NoDirExists(t, s.place+"/v1")
			testenv.Run(t, "sh", "-c", strings.Split(remedy, "\n")[0])
			s.ship()
		})
	}
}

// wipe deletes every switch, as a server would have at some time.
func (s shipped) wipe(date time.Time) {
	path := s.path("ovnnb_db.db")
	synced := len(testenv.ReadFile(s.t, path))
	testenv.Run(s.t, "ovsdb-tool", "transact", path, `["OVN_Northbound", {"op": "delete", "table": "Logical_Switch", "where": []}]`)
	text := testenv.ReadFile(s.t, path)
	_, deletion, _ := strings.Cut(strings.TrimSpace(text[synced:]), "\n")
	deletion = regexp.MustCompile(`"_date":\d+`).ReplaceAllString(deletion, fmt.Sprintf(`"_date":%d`, date.UnixMilli()))
	require.NoError(s.t, os.WriteFile(path, []byte(text[:synced]+testenv.Record(deletion)), 0o600))
}

func TestWipeBetweenTwoRunsIsNotedAndStopsARestore(t *testing.T) {
	t.Parallel()
	s := shippedFiles(t, 20)
	s.ship()
	s.wipe(time.Now())
	s.record(1, "anew", time.Now())
	testenv.Run(t, "ovsdb-tool", "compact", s.path("ovnnb_db.db"))
	s.ship()

	listed := s.call("backup", "list", "--config", s.config).stdout
	assert.Contains(t, listed, "the moment before is --at", "a host without the key knows of it")
	output, _ := s.restored()
	at := regexp.MustCompile(`For the moment before, add: --at (\S+)`).FindStringSubmatch(output)
	require.NotNil(t, at, output)
	output, _ = s.restored("--at", at[1])
	assert.Contains(t, output, " 20 switches")
	output, _ = s.restored("--at", "now")
	assert.Contains(t, output, " 1 switch")
}

func TestRestoreStopsAtAnOldLossThatIsStillOpen(t *testing.T) {
	t.Parallel()
	s := shippedFiles(t, 20)
	s.wipe(time.Now())
	s.record(1, "anew", time.Now())
	s.ship()
	for i := range 2 {
		testenv.Run(t, "ovsdb-tool", "compact", s.path("ovnnb_db.db"))
		s.record(2+i, "later", time.Now().Add(time.Duration(3+3*i)*time.Hour))
		s.ship()
	}

	output, nb := s.restored()

	assert.Regexp(t, `follows the wipe .* 20 of 20 Logical_Switch`, output)
	assert.Empty(t, nb)
}

func TestAnotherCloudsBackupIsUsedOnlyIfItIsNamed(t *testing.T) {
	t.Parallel()
	theirs, mine := shippedMaster(t), newLoner(t)
	theirs.write(ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	theirs.ship()
	mine.must("start", "promote")
	mine.write(ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{"name": "mine"}))
	from := []string{"--from", theirs.place, "--identity", theirs.key, "--yes"}

	var named []string
	for _, command := range [][]string{{"backup", "restore", "--at", "now"}, {"undo"}} {
		got := mine.call(slices.Concat(command, from)...)
		named = regexp.MustCompile(`add: (--cluster) (\w+)`).FindStringSubmatch(got.stderr)
		require.NotNil(t, named, got.stdout+got.stderr)
		assert.Len(t, mine.rows("nb", "Logical_Switch", "name"), 1)
	}

	got := mine.call(slices.Concat([]string{"undo"}, from, named[1:])...)
	require.Zero(t, got.code, got.stderr)
	assert.Len(t, mine.rows("nb", "Logical_Switch", "name"), 21)
}

// configure names a place and a new key.
func (s *shipped) configure(place string) {
	key, err := age.GenerateX25519Identity()
	require.NoError(s.t, err)
	s.place, s.key = place, testenv.WriteFile(s.t, s.path("key.txt"), key.String()+"\r\n")
	settings := fmt.Sprintf("\ufeff# ours\r\nTO=\"%s\"\r\nrecipient = %v # the operator's\r\n", s.place, key.Recipient())
	s.config = testenv.WriteFile(s.t, s.path("backup.conf"), settings)
}

func TestBackupFindsATimeInAFileWhoseClockIsBehind(t *testing.T) {
	t.Parallel()
	s, behind := shippedFiles(t, 3), time.Now().Add(-time.Hour)
	s.ship()
	compacted := testenv.ReadFile(t, s.path("ovnnb_db.db"))
	lines := strings.Split(compacted, "\n")
	redated := regexp.MustCompile(`"_date":\d+`).ReplaceAllString(lines[3], fmt.Sprint(`"_date":`, behind.UnixMilli()))
	require.NoError(t, os.Remove(s.path("ovnnb_db.db")))
	testenv.WriteFile(t, s.path("ovnnb_db.db"), testenv.Record(lines[1])+testenv.Record(redated))
	s.ship()
	s.record(1, "wanted", behind.Add(time.Second))
	s.record(2, "later", behind.Add(2*time.Second))
	s.ship()

	listed := s.read("history", "--only", "wanted")

	assert.Contains(t, listed.stdout, behind.Add(time.Second).Local().Format(exactTime), listed.stderr)
}
