// Package daemon starts, asks and steers ovsdb-server and northd.
package daemon

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Server is one ovsdb-server, in either mode, as its sockets and files locate it.
type Server struct {
	DB            ovn.DB `json:"db"`
	Socket        string `json:"socket"`
	ControlSocket string `json:"control"`
	PidFile       string `json:"pid_file"`
	LogFile       string `json:"log_file"`
}

// ServerIn returns a server with the paths that ovn-ctl would give it.
func ServerIn(l ovn.Layout, db ovn.DB) Server {
	run := filepath.Join(l.RunDir, db.Stem()+".")
	return Server{db, run + "sock", run + "ctl", run + "pid", filepath.Join(l.LogDir, "ovsdb-server-"+db.Short()+".log")}
}

// ServerOf returns one that runs, perhaps in a container, with paths that reach it from here. Those that it was not given are empty.
func ServerOf(id process.ID, db ovn.DB) Server {
	s := Server{DB: db}
	for option, path := range map[string]*string{"--unixctl": &s.ControlSocket, "--pidfile": &s.PidFile, "--log-file": &s.LogFile} {
		*path = id.Reach(id.Option(option))
	}
	for _, argument := range id.Arguments() {
		if socket, found := strings.CutPrefix(argument, "--remote=punix:"); found {
			s.Socket = id.Reach(socket)
		}
	}
	return s
}

// Started returns when the server began to answer, or the zero time if it does not run.
func (s Server) Started() time.Time {
	if !s.Runs() {
		return time.Time{}
	}
	return writtenAt(s.ControlSocket)
}

// Process finds the server by its socket, or by the lock on its pid file while
// it is still loading. The number in that file may belong to a stranger.
func (s Server) Process() process.ID {
	if id := process.Listener(s.ControlSocket); id != (process.ID{}) {
		return id
	}
	return process.LockHolder(s.PidFile)
}

// Runs is also true of a server in another container, which Process cannot identify.
func (s Server) Runs() bool { return process.IsLocked(s.PidFile) || s.Process().IsAlive() }

// Control runs a command on the control socket.
func (s Server) Control(ctx context.Context, command string, args ...string) (string, error) {
	return control(ctx, s.ControlSocket, command, args...)
}

// Do runs one of the commands that begin with "ovsdb-server/".
func (s Server) Do(ctx context.Context, command string, args ...string) error {
	if _, err := s.Control(ctx, "ovsdb-server/"+command, args...); err != nil {
		return fmt.Errorf("%s: %w", command, err)
	}
	return nil
}

// Transact runs one transaction on the database's socket.
func (s Server) Transact(ctx context.Context, operations ...ovsdb.Operation) ([]ovsdb.Result, error) {
	return Inquire(ctx, s.Socket, func(conn *ovsdb.Conn, ctx context.Context) ([]ovsdb.Result, error) {
		return conn.Transact(ctx, s.DB.Name(), operations...)
	})
}

// Listeners lists the server's remotes on the network.
func (s Server) Listeners(ctx context.Context) ([]string, error) {
	return Inquire(ctx, s.ControlSocket, (*ovsdb.Conn).NetworkRemotes)
}

// Command readies the node for the server, and returns the command line that starts it with no
// listener but its socket. More holds the options of its mode, and then its file.
func (s Server) Command(ctx context.Context, l ovn.Layout, credentials Endpoint, schema *ovsdb.Schema, more ...string) ([]string, error) {
	raiseFileLimit()
	common := []string{
		l.Program("ovsdb-server"), "-vconsole:err", "-vfile:info", "--log-file=" + s.LogFile,
		"--remote=punix:" + s.Socket, "--unixctl=" + s.ControlSocket, "--pidfile=" + s.PidFile,
	}
	// A pid file that nobody has locked is a leftover, and an empty one stops the server.
	return slices.Concat(common, tlsOptions(ctx, l, s.DB, credentials, schema), more), statefile.Remove(s.PidFile)
}

// raiseFileLimit lets SB hold a connection to every hypervisor.
func raiseFileLimit() {
	const wanted = 8192
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		// Go has raised the soft limit for itself; only an explicit call passes it on to children.
		if syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: max(limit.Cur, wanted), Max: max(limit.Max, wanted)}) != nil {
			_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
		}
	}
}

// frozenAfter is how long a daemon may owe an answer while it does no work.
const frozenAfter = 3 * time.Second

// Session connects to a daemon's unix socket, and gives up on it if it is frozen.
func Session(ctx context.Context, socket string, use func(context.Context, *ovsdb.Conn) error) error {
	conn, err := ovsdb.Dial(ctx, "unix", socket, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := process.Watch(ctx, conn.PeerPID(), frozenAfter)
	defer cancel()
	return use(ctx, conn)
}

// Inquire is a Session for one question.
func Inquire[T any](ctx context.Context, socket string, question func(*ovsdb.Conn, context.Context) (T, error)) (answer T, err error) {
	err = Session(ctx, socket, func(ctx context.Context, conn *ovsdb.Conn) error {
		answer, err = question(conn, ctx)
		return err
	})
	return answer, err
}

func control(ctx context.Context, socket, command string, args ...string) (string, error) {
	return Inquire(ctx, socket, func(conn *ovsdb.Conn, ctx context.Context) (string, error) {
		return conn.Control(ctx, command, args...)
	})
}
