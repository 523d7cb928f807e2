package history

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

// logOf writes an NB from lines such as "60 Port_Group=0 Address_Set=3": the
// seconds after noon, then the size that some tables have from then on.
func logOf(t *testing.T, lines ...string) *History {
	testenv.NeedOVN(t)
	var records []string
	have := map[string]int{}
	for n, line := range lines {
		words := strings.Fields(line)
		second, err := strconv.Atoi(words[0])
		require.NoError(t, err)
		members := []string{fmt.Sprintf(`"_date":%d`, noon.Add(time.Duration(second)*time.Second).UnixMilli())}
		if n == 0 {
			members = append(members, `"NB_Global":{"00000000-0000-4000-8000-000000000000":{}}`)
		}
		for _, word := range words[1:] {
			table, size, _ := strings.Cut(word, "=")
			want, err := strconv.Atoi(size)
			require.NoError(t, err)
			var rows []string
			for i := min(have[table], want); i < max(have[table], want); i++ {
				row := "null"
				if want > have[table] {
					row = fmt.Sprintf(`{"name":"r%d"}`, i)
				}
				rows = append(rows, fmt.Sprintf(`"%08x-0000-4000-8000-%012x":%s`, len(table), i, row))
			}
			members, have[table] = append(members, fmt.Sprintf("%q:{%s}", table, strings.Join(rows, ","))), want
		}
		records = append(records, "{"+strings.Join(members, ",")+"}")
	}
	path := testenv.Create(t, filepath.Join(t.TempDir(), "nb.db"), testenv.NBSchema, records...)
	h, err := Open(t.Context(), FileOpener(path), time.Time{}, time.Time{})
	require.NoError(t, err)
	require.Nil(t, h.Damage)
	t.Cleanup(h.Close)
	return h
}

func TestLossStartsAtTheFirstDeletionOfItsBurst(t *testing.T) {
	const cloud = "0 Logical_Switch=200 Port_Group=40 Address_Set=100"
	var churn []string
	for second := 10; second < 3000; second += 20 {
		churn = append(churn, fmt.Sprint(second, " Logical_Switch=199"), fmt.Sprint(second+10, " Logical_Switch=200"))
	}
	for name, c := range map[string]struct {
		log  []string
		want string
	}{
		"groups, and a second later switches": {
			[]string{"600 Port_Group=0", "601 Logical_Switch=0"},
			"600 wipe: 200 of 200 Logical_Switch, 40 of 40 Port_Group",
		},
		"groups, and ten minutes later switches, with a creation between": {
			[]string{"600 Port_Group=0", "700 Logical_Switch=300", "1200 Logical_Switch=0"},
			"600 wipe: 200 of 200 Logical_Switch, 40 of 40 Port_Group",
		},
		"one group, and a minute later switches": {
			[]string{"600 Port_Group=39", "660 Logical_Switch=0"},
			"600 wipe: 200 of 200 Logical_Switch, 1 of 40 Port_Group",
		},
		"a creation amid the deletions": {
			[]string{"600 Address_Set=70", "601 Logical_Switch=201", "602 Logical_Switch=50", "603 Logical_Switch=40"},
			"600 collapse: 30 of 100 Address_Set, 160 of 200 Logical_Switch",
		},
		"groups alone": {
			[]string{"600 Port_Group=30", "601 Port_Group=15", "602 Port_Group=1"},
			"600 collapse: 39 of 40 Port_Group",
		},
		"slowly, within the hour": {
			[]string{"600 Logical_Switch=160", "1200 Logical_Switch=120", "1800 Logical_Switch=80"},
			"600 collapse: 120 of 200 Logical_Switch",
		},
		"an earlier deletion is not of it": {
			[]string{"100 Logical_Switch=190", "600 Logical_Switch=0"},
			"600 wipe: 190 of 190 Logical_Switch",
		},
		"nor is one before a creation": {
			[]string{"598 Logical_Switch=199", "599 Address_Set=150", "600 Logical_Switch=0"},
			"600 wipe: 199 of 199 Logical_Switch",
		},
		"nor is everyday traffic": {append(churn, "3010 Logical_Switch=0"), "3010 wipe: 200 of 200 Logical_Switch"},
		"a loss that was made up for ends": {
			[]string{"600 Port_Group=0", "610 Port_Group=40", "620 Logical_Switch=0"},
			"600 collapse: 40 of 40 Port_Group; 620 wipe: 200 of 200 Logical_Switch",
		},
		"one deletion dated hours ahead": {
			[]string{"600 Logical_Switch=160", "20000 Logical_Switch=120", "602 Logical_Switch=80"},
			"600 collapse: 120 of 200 Logical_Switch",
		},
		"half, over hours":    {[]string{"600 Logical_Switch=150", "6000 Logical_Switch=100", "12000 Logical_Switch=60"}, ""},
		"under half, at once": {[]string{"600 Logical_Switch=101 Port_Group=21"}, ""},
	} {
		var got []string
		for _, loss := range logOf(t, append([]string{cloud}, c.log...)...).Losses {
			got = append(got, fmt.Sprintf("%.0f %s: %s", loss.Time.Sub(noon).Seconds(), loss.Kind, loss.Deleted()))
		}
		assert.Equal(t, c.want, strings.Join(got, "; "), name)
	}
}
