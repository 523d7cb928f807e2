package backup

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/dir"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

// shipDays writes the names of a node's journal with one generation a day, each of which ends on that day.
func shipDays(t *testing.T, b Backup, name string, lineage guard.Lineage, first, last, loss int) {
	s := &nodeJournals{name: name}
	for day := first; day >= last; day-- {
		began := time.Now().Add(-time.Duration(day) * 24 * time.Hour).Truncate(time.Millisecond)
		g := newGeneration(name+"/nb/", journal.Header{Name: began.UTC().Format("20060102T150405.000Z"), Began: began})
		done := g.lengthObject(doneWord, journal.Segment{To: 10, Time: began.Add(time.Hour)})
		note := journal.Note{Counts: guard.Counts{Ports: 50}}
		if day == loss {
			note.Loss = &history.Loss{Time: began.Add(12 * time.Hour)}
		}
		require.NoError(t, errors.Join(
			putValue(t.Context(), b, g.headerObject(), g.Header), putValue(t.Context(), b, done, g.Header),
			putValue(t.Context(), b, s.noteObject(journal.NoteName{Time: began, Lineage: lineage, IsLoss: day == loss}), note)))
	}
}

func TestPruneKeepsAClustersLastDaysAndTheTimeOfALoss(t *testing.T) {
	at, err := dir.Open(place.Config{Kind: place.Dir, Path: t.TempDir()})
	require.NoError(t, err)
	b := Backup{Place: at}
	shipDays(t, b, "n1@old", "0a0a0a0a-0000-4000-8000-000000000000", 100, 90, 98)
	shipDays(t, b, "n1@new", "0b0b0b0b-0000-4000-8000-000000000000", 10, 1, 0)

	plan, err := b.PlanPrune(t.Context(), 36*time.Hour)
	require.NoError(t, err)
	require.NoError(t, b.Prune(t.Context(), plan))

	shipped, err := b.catalog(t.Context())
	require.NoError(t, err)
	ages := map[string][]int{}
	for _, s := range shipped {
		for _, g := range s.generations[ovn.NB] {
			ages[s.name] = append(ages[s.name], int(time.Since(g.Began).Hours()/24))
		}
	}
	assert.Equal(t, map[string][]int{"n1@old": {98, 92, 91, 90}, "n1@new": {3, 2, 1}}, ages)
	clouds, err := b.List(t.Context())
	require.NoError(t, err)
	assert.Len(t, clouds[0].Losses, 1)
}
