package main

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestWrongListenAddressIsRefusedWithItsCause(t *testing.T) {
	for address, cause := range map[string]string{
		"": "no address", "9641": "no address", "127.0.0.1": "no address", "::1:9641": "no address",
		"http://127.0.0.1:9641": "no address", "127.0.0.1:9641/metrics": "no address", `"127.0.0.1:9641"`: "no address",
		"127.0.0.1:": "no port", "127.0.0.1:http": "no port", "127.0.0.1:65536": "no port", "127.0.0.1:-1": "no port",
		"127.0.0.300:9641": "no IP address", "127.1:9641": "no IP address",
	} {
		got := call("metrics", "--listen", address)

		assert.Equal(t, exitUsage, got.code, address)
		assert.Contains(t, got.stderr, cause, address)
	}
	assert.Contains(t, call("metrics", "--listen", "127.0.0.1:0", "--watch").stderr, "neither --output nor --watch")
}

func TestListenAddressKeepsItsFamily(t *testing.T) {
	for text, want := range map[string]string{
		"0.0.0.0:9641": "tcp4", "[::]:9641": "tcp6", ":9641": "tcp", "localhost:9641": "tcp", "[fe80::1%eth0]:9641": "tcp",
	} {
		network, address, err := parseListenAddress(" " + text + "\r\n")

		require.NoError(t, err)
		assert.Equal(t, want, network, text)
		assert.Equal(t, text, address)
	}
}

func TestOnlyTheRemoteProgramHasPrometheusLibrary(t *testing.T) {
	assert.NotContains(t, testenv.Run(t, "go", "list", "-deps", "."), "prometheus")
}

func TestMetricsAreServedUntilSIGTERM(t *testing.T) {
	testenv.Need(t, "promtool")
	dir := t.TempDir()
	program := filepath.Join(dir, "ovndb-ocf-remote")
	testenv.Run(t, "sh", "-c", `cd ../.. && scripts/build test "$0"`, program)
	listen := func(address string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, "metrics", "--listen", address)
		cmd.Env = []string{"PATH=" + dir, "OVN_DBDIR=" + dir, "OVN_RUNDIR=" + dir, "OVN_LOGDIR=" + dir}
		return cmd
	}
	server := listen("127.0.0.1:0")
	stdout, err := server.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)

	var response *http.Response
	// The first look at a busy machine may outlast a scrape.
	for range 30 {
		response, err = http.Get(strings.Fields(line)[1])
		require.NoError(t, err)
		defer response.Body.Close()
		if response.StatusCode == http.StatusOK {
			break
		}
	}
	metrics, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(metrics), "\novndb_pacemaker_up 0\n")
	check := exec.Command("promtool", "check", "metrics")
	check.Stdin = strings.NewReader(string(metrics))
	assert.NoError(t, check.Run())

	out, err := listen(net.JoinHostPort("127.0.0.1", response.Request.URL.Port())).CombinedOutput()
	assert.EqualError(t, err, "exit status 1")
	assert.Contains(t, string(out), "address already in use")
	require.NoError(t, server.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, server.Wait())
}
