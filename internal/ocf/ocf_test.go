package ocf

import (
	"bytes"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func envOf(lines ...string) Env {
	values := map[string]string{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, "=")
		values[strings.Replace(name, "meta_", "OCF_RESKEY_CRM_meta_", 1)] = value
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

// recorded returns an environment that Pacemaker gave an action in a bundle.
func recorded(t *testing.T, name string) Env {
	text, err := os.ReadFile(filepath.Join("testdata", name+".env"))
	require.NoError(t, err)
	return envOf(strings.Split(string(text), "\n")...)
}

func TestBundleNamesAreMappedToHosts(t *testing.T) {
	env := recorded(t, "notify-post-promote")

	assert.Equal(t, "n2", env.Host())
	assert.Equal(t, "ovn-dbs-bundle-0", env.Node())
	assert.NoError(t, env.CheckClone())
	assert.Equal(t, Notification{
		Event: "post-promote", Start: []string{"n2", "n3", "n1"}, Promote: []string{"n2"},
		Stop: []string{}, Demote: []string{}, Master: []string{},
	}, env.Notification())
}

func TestMonitorKnowsItsRoleInOldAndNewNames(t *testing.T) {
	assert.Equal(t, AnyRole, recorded(t, "probe").Role())
	assert.Equal(t, Promoted, recorded(t, "monitor-Promoted").Role())
	assert.Equal(t, Unpromoted, recorded(t, "monitor-Unpromoted").Role())
	assert.Equal(t, Promoted, envOf("meta_interval=1", "meta_role=Master").Role())
	assert.Equal(t, Unpromoted, envOf("meta_interval=1", "meta_role=Slave").Role())
	assert.Equal(t, AnyRole, envOf("meta_interval=0", "meta_role=Master").Role())
}

func TestTimeoutIsInMilliseconds(t *testing.T) {
	assert.Equal(t, 50*time.Second, envOf("meta_timeout=50000").Timeout())
	assert.Equal(t, 20*time.Second, envOf("meta_timeout=soon").Timeout())
}

func TestCloneMustNotify(t *testing.T) {
	assert.NoError(t, envOf().CheckClone(), "outside a cluster")
	assert.NoError(t, envOf("meta_clone_max=3", "meta_notify=TRUE").CheckClone())
	for name, env := range map[string]Env{
		"notify=true":                envOf("meta_clone_max=3"),
		"promoted-max":               envOf("meta_notify=true", "meta_master_max=2"),
		"globally-unique":            envOf("meta_notify=true", "meta_globally_unique=true"),
		"container-attribute-target": envOf("meta_notify=true", "meta_physical_host=n1"),
	} {
		assert.ErrorContains(t, env.CheckClone(), name)
		assert.Equal(t, ErrConfigured, CodeOf(env.CheckClone()))
	}
}

func TestExitReasonIsOneShortLineOfASCII(t *testing.T) {
	reason := envOf().ExitReason(errors.New("a\nb\x1b[2Jé" + strings.Repeat("x", 200)))

	assert.Regexp(t, `^ocf-exit-reason:a; b\?\[2J\?x+\.\.\.\n$`, reason)
	assert.Len(t, reason, len("ocf-exit-reason:")+128+1)
	assert.Equal(t, "why:x\n", envOf("OCF_EXIT_REASON_PREFIX=why:").ExitReason(errors.New("x")))
}

func TestLogGoesToTheFileAndSyslogAndElseToStderr(t *testing.T) {
	dir := t.TempDir()
	daemon, err := net.ListenPacket("unixgram", filepath.Join(dir, "log"))
	require.NoError(t, err)
	defer daemon.Close()
	var stderr bytes.Buffer
	log := NewLog(envOf("HA_LOGFILE="+filepath.Join(dir, "file"), "HA_LOGFACILITY=local3", "OCF_RESOURCE_INSTANCE=db:1"), &stderr)
	log.syslogSocket = filepath.Join(dir, "log")

	log.Warnf("two\nlines")

	file, err := os.ReadFile(filepath.Join(dir, "file"))
	require.NoError(t, err)
	assert.Regexp(t, `ovndb-servers\(db\)\[\d+\]: WARNING: two; lines\n$`, string(file))
	packet := make([]byte, 1000)
	n, _, err := daemon.ReadFrom(packet)
	require.NoError(t, err)
	assert.Regexp(t, `^<156>.*WARNING: two; lines`, string(packet[:n]))
	assert.Empty(t, stderr.String())

	NewLog(envOf(), &stderr).Infof("hello")
	assert.Contains(t, stderr.String(), "INFO: hello")
}
