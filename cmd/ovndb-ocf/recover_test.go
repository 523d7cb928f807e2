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

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

// diary writes an NB whose records are a minute apart from noon. A step is a
// number of switches, "resync", or "wipe", as the shell agent's followers log it.
func diary(t *testing.T, steps ...any) string {
	testenv.NeedOVN(t)
	var records []string
	have, global := 0, 1
	id := func(kind, i int) string { return fmt.Sprintf("%08x-0000-4000-8000-%012x", kind, i) }
	write := func(minute, want int, globalRow string) {
		var rows []string
		for i := min(have, want); i < max(have, want); i++ {
			row := "null"
			if want > have {
				row = fmt.Sprintf(`{"name":"s%d"}`, i)
			}
			rows = append(rows, fmt.Sprintf(`%q:%s`, id(1, i), row))
		}
		if globalRow != "" {
			globalRow = fmt.Sprintf(`"NB_Global":{%q:%s},`, id(0, global), globalRow)
		}
		have = want
		date := noon.Add(time.Duration(minute) * time.Minute).UnixMilli()
		records = append(records, fmt.Sprintf(`{%s"Logical_Switch":{%s},"_date":%d}`, globalRow, strings.Join(rows, ","), date))
	}
	for minute, step := range steps {
		switch had := have; {
		case step == "resync":
			write(minute, 0, "null")
			write(minute, had, "{}")
		case step == "wipe":
			write(minute, 0, "null")
			global++
			write(minute, 0, "{}")
		case minute == 0:
			write(minute, step.(int), "{}")
		default:
			write(minute, step.(int), "")
		}
	}
	return testenv.Create(t, filepath.Join(testenv.Dir(t), "nb.db"), testenv.NBSchema, records...)
}

func TestHistoryMarksLossesAndNothingElse(t *testing.T) {
	for want, steps := range map[string][]any{
		"":                                      {10, 100, "resync", 80, "resync", 60},
		"wipe 12:03 100>0":                      {10, 100, "resync", "wipe", "resync", 3},
		"collapse 12:01 100>0":                  {100, 80, 60, 40, 20, 0},
		"collapse 12:01 100>10 wipe 12:02 10>0": {100, 10, "wipe"},
	} {
		var result historyResult
		require.NoError(t, json.Unmarshal([]byte(call("history", diary(t, steps...), "--json").stdout), &result))

		var marks []string
		for _, mark := range result.Marks {
			at := mark.Time.UTC().Format("15:04")
			marks = append(marks, fmt.Sprintf("%s %s %d>%d", mark.Kind, at, mark.Before.Switches, mark.After.Switches))
		}
		assert.Equal(t, want, strings.Join(marks, " "))
	}
}

func TestRecoverWritesTheChosenStateAndTouchesNothing(t *testing.T) {
	wiped, sound := diary(t, 10, 50, 100, "wipe", 2), diary(t, 10, 50, 100)
	damaged := testenv.WriteFile(t, sound+".damaged", strings.Replace(testenv.ReadFile(t, sound), `"s99"`, `"s98"`, 1))
	original := testenv.ReadFile(t, wiped)
	for i, c := range []struct {
		args     []string
		switches int
		says     string
	}{
		{[]string{wiped}, 100, "before the wipe"},
		{[]string{wiped, "--at", "2026-01-31 13:01:30 +01:00"}, 50, "ovndb-ocf restore"},
		{[]string{wiped, "--at", "now"}, 2, "for that state, add: --at"},
		{[]string{damaged}, 50, "before the damage"},
		{[]string{wiped, "--at", "2026-01-30"}, 0, "the log begins at"},
		{[]string{sound}, 0, "no wipe"},
	} {
		output := fmt.Sprint(wiped, i)

		got := call(append([]string{"recover", "--output", output}, c.args...)...)

		assert.Contains(t, got.stdout+got.stderr, c.says)
		if c.switches == 0 {
			assert.Equal(t, 1, got.code)
			assert.NoFileExists(t, output)
			continue
		}
		query := `["OVN_Northbound",{"op":"select","table":"Logical_Switch","where":[],"columns":["_uuid"]}]`
		rows := testenv.Run(t, "ovsdb-tool", "query", output, query)
		assert.Equal(t, c.switches, strings.Count(rows, "00000001-0000-4000"), c.args)
	}
	assert.Equal(t, 2, call("recover", wiped, "--output", wiped).code)
	assert.Equal(t, original, testenv.ReadFile(t, wiped))
}

func TestTimesAreTakenAsPeopleTypeThem(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	now := noon.Add(26 * time.Hour).In(berlin)
	for _, text := range []string{
		"2026-01-31T12:00:00Z", " '2026-01-31  13:00' ", "2026/01/31 13:00:00", "2026-01-31t07:00:00.000-05:00", "2026-01-31 12:00 utc",
		"20260131T120000.000Z", "20260131130000", "2026-01-31-13:00", "@1769860800", "1769860800000",
		"26h", "1d2h", "-26h", "1 day 120 minutes ago",
	} {
		got, err := parseMoment(text, now)

		require.NoError(t, err, text)
		assert.True(t, got.first.Equal(noon), "%s is %v", text, got.first)
	}
	for text, ago := range map[string]time.Duration{
		"14:03": 57 * time.Minute, "9:00:30": 6*time.Hour - 30*time.Second, "16:00": 23 * time.Hour,
		"13:00Z": time.Hour, "yesterday 14:00": 25 * time.Hour,
	} {
		got, err := parseMoment(text, now)

		require.NoError(t, err, text)
		assert.Equal(t, ago, now.Sub(got.first), text)
	}
	for text, cause := range map[string]string{
		"01/02/2026": "year first", "25:00": "no such date", "": "year first", "2026-02-30": "no such date",
		"2026-10-25 02:30": "ambiguous", "2026-03-29 02:30": "ambiguous",
	} {
		_, err := parseMoment(text, now)
		assert.ErrorContains(t, err, cause, text)
	}
}
