// Package placetest runs a real server of each kind of place for a test.
package placetest

import (
	"cmp"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// Options say where a server runs. The zero value is a free port on loopback.
type Options struct {
	Host      string   // the IP address to listen on
	Port      uint16   // 0 picks one
	Prefix    []string // a command that runs the server, such as nsenter; it must see the same files
	Dir       string   // an existing directory for the objects, instead of a temporary one
	PlainHTTP bool     // S3 without TLS
}

// Server is a place that lasts until the test ends.
type Server struct {
	Config place.Config
	// Objects is the directory in which each object is a plain file, for a test
	// to damage. The first Put creates it.
	Objects string

	t       testing.TB
	options Options
	address netip.AddrPort
	private string // keys, settings and the log
	command []string
	running *exec.Cmd
	exited  chan struct{}
}

// Kinds lists what Start accepts.
var Kinds = []place.Kind{place.Dir, place.S3, place.SFTP}

// Start returns an empty place. A directory has no process, so Stop and Pause do nothing to it.
func Start(t testing.TB, kind place.Kind, options Options) *Server {
	t.Helper()
	if options.Dir == "" {
		options.Dir = testenv.Dir(t)
	}
	s := &Server{
		Objects: filepath.Join(options.Dir, "ovn"),
		t:       t,
		options: options,
		address: netip.AddrPortFrom(netip.MustParseAddr(cmp.Or(options.Host, "127.0.0.1")), cmp.Or(options.Port, testenv.FreePort(t))),
		private: testenv.Dir(t),
	}
	switch kind {
	case place.Dir:
		s.Config = place.Config{Kind: place.Dir, Path: s.Objects}
	case place.S3:
		s.prepareS3()
	case place.SFTP:
		s.prepareSFTP()
	}
	require.NotZero(t, s.Config, "%q is not a kind of place", kind)
	t.Cleanup(s.Stop)
	s.Restart()
	return s
}

// Restart runs the server again, with the same address, keys and objects.
func (s *Server) Restart() {
	s.t.Helper()
	if s.command == nil {
		return
	}
	testenv.Need(s.t, "ss", "pgrep")
	s.Stop()
	log, err := os.Create(s.file("log"))
	require.NoError(s.t, err)
	defer log.Close()
	server := s.prefixed(s.command...)
	// The environment could give the server other listeners, or somewhere to report to.
	server.Env = []string{"PATH=" + os.Getenv("PATH")}
	server.Stdout, server.Stderr = log, log
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// That signal comes when this thread ends, which another goroutine could bring about.
		runtime.LockOSThread()
		started <- server.Start()
		_ = server.Wait()
		close(exited)
	}()
	require.NoError(s.t, <-started)
	s.running, s.exited = server, exited
	for deadline := time.Now().Add(time.Minute); !s.isListening(); time.Sleep(20 * time.Millisecond) {
		require.True(s.t, time.Now().Before(deadline), "%s does not listen: %s", s.command[0], testenv.ReadFile(s.t, log.Name()))
	}
}

// isListening does not connect, as the test may have no route to the server.
func (s *Server) isListening() bool {
	ss, _ := process.Find("ss")
	sockets, _ := s.prefixed(ss, "-Hltn", "src", s.address.String()).Output()
	return len(sockets) > 0
}

// Stop kills the server and its sessions.
func (s *Server) Stop() {
	if s.running != nil {
		signalTree(s.running.Process.Pid, syscall.SIGKILL)
		<-s.exited
		s.running = nil
	}
}

// Pause makes the server hang, with its connections open, until resume is called.
func (s *Server) Pause() (resume func()) {
	if s.running == nil {
		return func() {}
	}
	pid := s.running.Process.Pid
	signalTree(pid, syscall.SIGSTOP)
	return func() { signalTree(pid, syscall.SIGCONT) }
}

// signalTree follows children, since each session of sshd leaves the process group.
func signalTree(pid int, signal syscall.Signal) {
	children, _ := exec.Command("pgrep", "-P", strconv.Itoa(pid)).Output() // it fails if there are none
	_ = syscall.Kill(pid, signal)
	for child := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil {
			signalTree(pid, signal)
		}
	}
}

func (s *Server) prefixed(command ...string) *exec.Cmd {
	command = slices.Concat(s.options.Prefix, command)
	return exec.Command(command[0], command[1:]...)
}

func (s *Server) file(name string) string { return filepath.Join(s.private, name) }

func (s *Server) write(name, contents string) string {
	return testenv.WriteFile(s.t, s.file(name), contents)
}
