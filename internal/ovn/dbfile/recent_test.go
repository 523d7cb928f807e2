package dbfile

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// growingCopy is a pair of files whose NB a test writes to.
type growingCopy struct {
	t     *testing.T
	paths ovn.Pair[string]
	date  time.Time
}

func newGrowingCopy(t *testing.T) *growingCopy {
	testenv.NeedOVN(t)
	nb, sb := testenv.Cloud(t, testenv.Dir(t), 1, 2)
	return &growingCopy{t, ovn.Pair[string]{nb, sb}, time.Now()}
}

func (g *growingCopy) survey() Survey {
	survey, err := SurveyFiles(g.t.Context(), g.paths, NoSchemas)
	require.NoError(g.t, err)
	require.Empty(g.t, survey.Copy.Damage)
	return survey
}

// write changes a row after a pause, and returns the start of the digest from before.
func (g *growingCopy) write(pause time.Duration, table, id, row string) guard.Digest {
	before := g.survey().Copy.Digest[:recentDigestLength]
	g.date = g.date.Add(pause)
	record := testenv.Record(fmt.Sprintf(`{"_date":%d,%q:{%q:%s}}`, g.date.UnixMilli(), table, id, row))
	testenv.WriteFile(g.t, g.paths[ovn.NB], testenv.ReadFile(g.t, g.paths[ovn.NB])+record)
	return before
}

func TestSurveyHasTheDigestsFromBeforeTheLastWrites(t *testing.T) {
	g, id := newGrowingCopy(t), ovsdb.RandomUUID().String()

	inserted := g.write(time.Minute, "Logical_Switch", id, `{"name":"first"}`)
	renamed := g.write(time.Second, "Logical_Switch", id, `{"name":"second"}`)
	deleted := g.write(time.Second, "Logical_Switch", id, `null`)
	assert.Equal(t, []guard.Digest{deleted, renamed, inserted}, g.survey().Earlier)

	later := g.write(time.Minute, "Logical_Switch", id, `{"name":"third"}`)
	assert.Equal(t, []guard.Digest{later}, g.survey().Earlier, "the dates order the others")

	g.write(0, "NB_Global", string(g.survey().Copy.Lineages.NB), fmt.Sprintf(`{"external_ids":["map",[[%q,"9.9"]]]}`, StampKey))
	assert.Empty(t, g.survey().Earlier, "the stamp orders them all")
}

func TestSurveyHasNoMoreDigestsThanFitAReport(t *testing.T) {
	g, id := newGrowingCopy(t), ovsdb.RandomUUID().String()
	var last guard.Digest
	for i := range mostRecent + 2 {
		last = g.write(0, "Logical_Switch", id, fmt.Sprintf(`{"name":"s%d"}`, i))
	}

	earlier := g.survey().Earlier

	require.Len(t, earlier, mostRecent)
	assert.Equal(t, last, earlier[0])
}
