package check

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestComparisonIsMissedOnlyOnAConnectedHost(t *testing.T) {
	n := besideServer(t)
	n.NeutronSetting = filepath.Join(t.TempDir(), "neutron.json")
	assert.Empty(t, messagesOf(t, comparison{}, n))

	testenv.WriteFile(t, n.NeutronSetting, "")

	assert.Contains(t, messagesOf(t, comparison{}, n), "nothing there compares NB")
	n.Now = time.Now()
	assert.Empty(t, messagesOf(t, comparison{}, n), "it has just been connected")
}

func TestComparisonTellsItsLastResult(t *testing.T) {
	n := besideServer(t)
	j := n.Servers[0].Journal
	require.NoError(t, os.MkdirAll(filepath.Dir(j.File(neutron.RunningLock)), 0o700))
	unlock, err := statefile.Lock(t.Context(), j.File(neutron.RunningLock))
	require.NoError(t, err)
	defer unlock()
	agreement, down := neutron.Result{Time: n.Now}, errors.New("refused")

	for _, test := range []struct {
		result  neutron.Result
		pattern string
	}{
		{agreement, `^$`},
		{agreement.WithFailure(down, n.Now), `^$`},
		{agreement.WithFailure(down, n.Now.Add(-time.Hour)), `cannot compare .* refused`},
		{neutron.Result{Time: n.Now.Add(-time.Hour)}, `last compared`},
		{neutron.Result{Time: n.Now, Missing: 2, Behind: 1}, `2 missing, 1 behind`},
		{neutron.Result{Time: n.Now, Ahead: 1, Suspicion: "it looks restored"}, `^it looks restored; do not run`},
		{neutron.Result{Time: n.Now, Unmended: "the hold is left"}, `^the hold is left`},
	} {
		require.NoError(t, statefile.Write(j.File(neutron.ResultFile), test.result))

		assert.Regexp(t, test.pattern, messagesOf(t, comparison{}, n))
	}
}
