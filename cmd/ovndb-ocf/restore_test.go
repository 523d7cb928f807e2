package main

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestRestoreOfAFileStopsAtAnOpenLossAndSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	wiped, dir := diary(t, 10, 100, 2), testenv.Dir(t)

	refused := call("restore", wiped, "--output", dir+"/refused")
	at := regexp.MustCompile(`For the moment before, add: --at (\S+)`).FindStringSubmatch(refused.stderr)
	require.NotNil(t, at, refused.stderr)

	assert.Contains(t, call("restore", wiped, "--output", dir+"/before", "--at", at[1]).stdout, " 100 switches")
	assert.Contains(t, call("restore", wiped, "--output", dir+"/after", "--at", "now").stdout, " 2 switches")
	assert.Zero(t, call("restore", wiped, "--output", dir+"/dry", "--at", "now", "--dry-run").code)
	written, err := filepath.Glob(dir + "/*")
	require.NoError(t, err)
	assert.Equal(t, []string{dir + "/after", dir + "/before"}, written)
}
