package testenv

import (
	"context"
	"crypto/sha1"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// The installed schemas.
const (
	NBSchema = "/usr/share/ovn/ovn-nb.ovsschema"
	SBSchema = "/usr/share/ovn/ovn-sb.ovsschema"
)

// NeedOVN leaves a test out unless OVN's daemons are installed.
func NeedOVN(t testing.TB) {
	t.Helper()
	Need(t, "ovsdb-server", "ovsdb-tool", "ovn-northd")
}

// Dir returns a temporary directory whose name is short enough for unix sockets.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "ovndb-")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// Run runs a program and returns its output.
func Run(t testing.TB, program string, args ...string) string {
	t.Helper()
	out, err := process.Run(t.Context(), program, args...)
	require.NoError(t, err)
	return string(out)
}

// givenPorts has those that FreePort has returned. The kernel may offer one again before its test has used it.
var givenPorts sync.Map

// FreePort returns a TCP port that nothing on loopback listens on.
func FreePort(t testing.TB) uint16 {
	t.Helper()
	for {
		port := unusedPort(t)
		if _, isGiven := givenPorts.LoadOrStore(port, true); !isGiven {
			return port
		}
	}
}

func unusedPort(t testing.TB) uint16 {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

// Serve runs ovsdb-server on a file until the test ends, and returns its two sockets.
func Serve(t testing.TB, file string, options ...string) (socket, control string) {
	t.Helper()
	dir := Dir(t)
	socket, control = filepath.Join(dir, "db.sock"), filepath.Join(dir, "db.ctl")
	program, _ := process.Find("ovsdb-server")
	ctx, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, append(options, "-vsyslog:off", "--remote=punix:"+socket, "--unixctl="+control, file)...)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait()
	})
	require.Eventually(t, func() bool { return process.Listener(control).IsAlive() }, time.Minute, 5*time.Millisecond)
	return socket, control
}

// Record frames JSON as a record of a standalone file.
func Record(json string) string {
	return fmt.Sprintf("OVSDB JSON %d %x\n%s\n", len(json)+1, sha1.Sum([]byte(json+"\n")), json)
}

// WriteFile writes a file and returns its path.
func WriteFile(t testing.TB, path, contents string) string {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

// ReadFile reads a file.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	contents, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(contents)
}

// Try runs a program that may fail.
func Try(t testing.TB, program string, args ...string) error {
	_, err := process.Run(t.Context(), program, args...)
	return err
}
