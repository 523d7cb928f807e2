package restore

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func planFiles(t *testing.T, dir string) (Plan, ovn.Pair[string]) {
	testenv.NeedOVN(t)
	nb, sb := testenv.Cloud(t, testenv.Dir(t), 1, 3)
	paths := ovn.Pair[string]{filepath.Join(dir, "nb.db"), filepath.Join(dir, "sb.db")}
	source := past.Files{Name: "the files", Paths: ovn.Pair[string]{nb, sb}}
	plan, err := NewPlan(t.Context(), source, past.Want{DBs: ovn.Both[:]}, NewFiles{paths})
	require.NoError(t, err)
	t.Cleanup(plan.Close)
	return plan, paths
}

func TestPlanWritesNothingUntilItRuns(t *testing.T) {
	plan, paths := planFiles(t, filepath.Join(t.TempDir(), "new"))
	require.NoFileExists(t, paths[ovn.NB])

	_, err := plan.Run(t.Context())

	require.NoError(t, err)
	survey, err := dbfile.SurveyFiles(t.Context(), paths, dbfile.NoSchemas)
	require.NoError(t, err)
	assert.Equal(t, 3, survey.Copy.Counts.Ports)
	assert.Equal(t, 3, survey.Copy.Counts.Bindings)
}

func TestFileThatIsInTheWayLeavesBothAsTheyWere(t *testing.T) {
	plan, paths := planFiles(t, t.TempDir())
	testenv.WriteFile(t, paths[ovn.SB], "somebody's")

	_, err := plan.Run(t.Context())

	assert.ErrorContains(t, err, "nothing was written")
	assert.NoFileExists(t, paths[ovn.NB])
	assert.Equal(t, "somebody's", testenv.ReadFile(t, paths[ovn.SB]))
}

func TestEffectsNameWhatARestoreDeletes(t *testing.T) {
	testenv.NeedOVN(t)
	nb, sb := testenv.Cloud(t, testenv.Dir(t), 1, 3)
	wanted, _ := testenv.Cloud(t, testenv.Dir(t), 1, 1)
	present := dbfile.Open(ovn.Pair[string]{nb, sb})
	defer present.Close()
	var effects Effects

	require.NoError(t, effects.compare(t.Context(), ovn.NB, present, wanted))

	assert.Equal(t, Effects{
		{DB: ovn.NB, Table: "Logical_Switch", Deleted: 2, Examples: []string{"s2", "s3"}},
		{DB: ovn.NB, Table: "Logical_Switch_Port", Deleted: 2, Examples: []string{"p2", "p3"}},
	}, effects)
}
