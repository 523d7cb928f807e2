package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/parameters"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// datedLog writes an NB that gains a switch at each of some times after noon. A record's comment is its number.
func datedLog(t *testing.T, offsets string) string {
	testenv.NeedOVN(t)
	var records []string
	for i, text := range strings.Fields(offsets) {
		offset, err := time.ParseDuration(text)
		require.NoError(t, err)
		global := ""
		if i == 0 {
			global = `"NB_Global":{"00000000-0000-4000-8000-000000000000":{}},`
		}
		records = append(records, fmt.Sprintf(`{%s"Logical_Switch":{"00000001-0000-4000-8000-%012x":{}},"_comment":"%d","_date":%d}`,
			global, i, i+1, noon.Add(offset).UnixMilli()))
	}
	return testenv.Create(t, filepath.Join(testenv.Dir(t), "nb.db"), testenv.NBSchema, records...)
}

func TestTypedTimeBecomesOnePosition(t *testing.T) {
	const ahead, behind, back = "0s 70s 11s 12s 2h", "0s 20s 40s -1h 60s", "0s 30s 60s 10s 20s"
	for name, c := range map[string]struct {
		log, at    string
		switches   int
		candidates []string
	}{
		"a second means its first instant":      {"0s 5s 19.813s", "2026-01-31T12:00:19Z", 2, nil},
		"and so does a Unix second":             {"0s 5s 19.813s", "@1769860819", 2, nil},
		"a record dated ahead cuts off nothing": {ahead, "2026-01-31T12:00:30Z", 4, []string{":00.000", ":12.000"}},
		"a record dated behind adds nothing":    {behind, "2026-01-31T12:00:30Z", 2, []string{":20.000", ":00.000"}},
		"a time that came twice is the later":   {back, "2026-01-31T12:00:35Z", 5, []string{":30.000", ":20.000"}},
		"a candidate's date names it":           {back, "2026-01-31T12:00:30.000Z", 2, nil},
		"a time that came once":                 {ahead, "2026-01-31T13:00:00Z", 4, nil},
		"now goes by no clock":                  {"0s 5s 1000000h", "now", 3, nil},
	} {
		t.Run(name, func(t *testing.T) {
			file := datedLog(t, c.log)

			got := call("recover", file, "--at", c.at, "--output", file+".out")

			assert.Contains(t, got.stdout, fmt.Sprintf("with %d switches", c.switches))
			assert.Equal(t, c.candidates != nil, strings.Contains(got.stdout, "the clock went back"), got.stdout)
			if c.candidates != nil {
				assert.Regexp(t, `(?s)--at \S+`+strings.Join(c.candidates, `.*--at \S+`), got.stdout)
			}
		})
	}
}

func TestWindowIsARunOfRecordsWhateverTheirDates(t *testing.T) {
	for _, c := range []struct{ log, until, want string }{
		{"0s 10s 20s 1h 22s -1h 24s 40s", "2026-01-31T12:00:30Z", "3 4 5 6 7"},
		{"0s 1h 10s 20s 30.5s", "2026-01-31T12:00:30Z", "4"},
	} {
		got := call("history", datedLog(t, c.log), "--since", "2026-01-31T12:00:15Z", "--until", c.until, "--json")

		var result struct {
			Transactions []struct {
				Comment string `json:"comment"`
			} `json:"transactions"`
			Candidates map[string][]any `json:"candidates"`
		}
		require.NoError(t, json.Unmarshal([]byte(got.stdout), &result))
		var comments []string
		for _, transaction := range result.Transactions {
			comments = append(comments, transaction.Comment)
		}
		assert.Equal(t, c.want, strings.Join(comments, " "), c.log)
		assert.NotEmpty(t, result.Candidates["until"])
	}
}

func TestFlagsParametersAndFilesTakeTheSameAges(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90min": 90 * time.Minute, "1h30m": 90 * time.Minute, "1.5 days": 36 * time.Hour, "2w": 336 * time.Hour,
	} {
		var flag duration
		require.NoError(t, flag.Set(text))
		at, err := parseMoment(text+" ago", noon)
		require.NoError(t, err)
		keep, err := backup.ParseKeep(text)
		require.NoError(t, err)
		env := map[string]string{"OCF_RESKEY_master_ip": "192.0.2.1", "OCF_RESKEY_snapshot_interval": text, "OCF_RESKEY_journal_days": text}
		config, err := parameters.Parse(func(name string) string { return env[name] })
		require.NoError(t, err)

		for _, got := range []time.Duration{flag.Duration, noon.Sub(at.first), keep, config.SnapshotInterval, config.Journal.Age} {
			assert.Equal(t, want, got, text)
		}
	}
	for _, slip := range []string{"30", "3650", "6m", "0"} {
		_, err := backup.ParseKeep(slip)
		assert.Error(t, err, "keep = %s would delete the backup", slip)
	}
}
