package dbfile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func cloudFile(t *testing.T, switches int) File {
	testenv.NeedOVN(t)
	nb, _ := testenv.Cloud(t, testenv.Dir(t), 1, switches)
	return FileAt(nb)
}

func copyOf(t *testing.T, file File) Stream {
	return CopyOf(string(file), int64(len(testenv.ReadFile(t, string(file)))))
}

func TestSwapKeepsTheOldFileUnderTheNameThatItWasGiven(t *testing.T) {
	file, successor := cloudFile(t, 3), cloudFile(t, 5)
	old := testenv.ReadFile(t, string(file))
	require.NoError(t, file.Stage(copyOf(t, successor)))
	kept, err := file.KeepAs("aside")
	require.NoError(t, err)

	require.NoError(t, file.Swap())

	assert.Equal(t, testenv.ReadFile(t, string(successor)), testenv.ReadFile(t, string(file)))
	assert.Equal(t, old, testenv.ReadFile(t, kept))
	assert.Equal(t, []string{kept}, file.KeptAs("aside"))
}

func TestFileIsNeverSwappedUnderItsServer(t *testing.T) {
	file := cloudFile(t, 3)
	old := testenv.ReadFile(t, string(file))
	require.NoError(t, file.Stage(copyOf(t, cloudFile(t, 5))))
	testenv.Serve(t, string(file))

	assert.Error(t, file.Swap())

	assert.Equal(t, old, testenv.ReadFile(t, string(file)))
}

func TestSurveyTellsATornTailFromDamageAndNamesWhatSBHasBeyondNB(t *testing.T) {
	testenv.NeedOVN(t)
	nb := string(cloudFile(t, 2))
	_, sb := testenv.Cloud(t, testenv.Dir(t), 1, 3)
	sound := testenv.ReadFile(t, nb)
	surveyOf := func(contents string) Survey {
		survey, err := SurveyFiles(t.Context(), ovn.Pair[string]{testenv.WriteFile(t, nb, contents), sb}, NoSchemas)
		require.NoError(t, err)
		return survey
	}

	torn := surveyOf(sound + testenv.Record(`{"Logical_Switch":{}}`)[:30])
	damaged := surveyOf(strings.Replace(sound, `"s1"`, `"S1"`, 1) + testenv.Record(`{}`))

	assert.Equal(t, FileSurvey{HasRows: true, Torn: true, Length: int64(len(sound))}, torn.Files[ovn.NB])
	assert.Contains(t, torn.Orphans, "port p3")
	assert.Equal(t, 1, torn.Copy.OrphanDatapaths)
	assert.True(t, damaged.Files[ovn.NB].Damaged)
}
