package ovn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

const (
	// parkedSource is what a parked server follows. Nothing can ever listen there.
	parkedSource = "unix:/dev/null/parked"
	// exitGrace is how long a daemon has between SIGTERM and SIGKILL. Its
	// writes are in the file already, so nothing is lost by the second.
	exitGrace = 2 * time.Second
)

// server is one ovsdb-server.
type server struct {
	db DB
	Layout
	Endpoint
}

// process finds the server by its socket, or by the lock on its pid file while
// it is still loading. The number in that file may belong to a stranger.
func (s server) process() process.ID {
	if id := process.Listener(s.DaemonFile(s.db, "ctl")); id != (process.ID{}) {
		return id
	}
	return process.LockHolder(s.DaemonFile(s.db, "pid"))
}

func (s server) control(ctx context.Context, command string, args ...string) (string, error) {
	return Control(ctx, s.DaemonFile(s.db, "ctl"), command, args...)
}

func (s server) do(ctx context.Context, command string, args ...string) error {
	if _, err := s.control(ctx, "ovsdb-server/"+command, args...); err != nil {
		return fmt.Errorf("%s: %w", command, err)
	}
	return nil
}

func (s server) transact(ctx context.Context, operations ...ovsdb.Operation) ([]ovsdb.Result, error) {
	return Transact(ctx, s.DaemonFile(s.db, "sock"), s.db, operations...)
}

func (s server) syncStatus(ctx context.Context) (ovsdb.SyncStatus, error) {
	return Inquire(ctx, s.DaemonFile(s.db, "ctl"), (*ovsdb.Conn).SyncStatus)
}

func (s server) listeners(ctx context.Context) ([]string, error) {
	return Inquire(ctx, s.DaemonFile(s.db, "ctl"), (*ovsdb.Conn).NetworkRemotes)
}

func (s server) openListeners(ctx context.Context) error {
	if err := s.do(ctx, "add-remote", s.db.ConnectionsRemote()); err != nil {
		return err
	}
	// The server binds after it has answered, and before it answers again.
	_, err := s.listeners(ctx)
	return err
}

func (s server) closeListeners(ctx context.Context) error {
	remotes, err := s.listeners(ctx)
	for _, remote := range remotes {
		err = errors.Join(err, s.do(ctx, "remove-remote", remote))
	}
	return err
}

// follow makes the server a backup of source.
func (s server) follow(ctx context.Context, source string) error {
	for _, steps := range [][][]string{
		{{"set-active-ovsdb-server", source}, {"connect-active-ovsdb-server"}},
		// Since OVS 3.3 a backup keeps its old source unless it is made active first.
		{{"disconnect-active-ovsdb-server"}, {"set-active-ovsdb-server", source}, {"connect-active-ovsdb-server"}},
		nil,
	} {
		if status, err := s.syncStatus(ctx); err != nil || !status.Active && status.Source == source {
			return err
		}
		for _, step := range steps {
			if err := s.do(ctx, step[0], step[1:]...); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("the server will not follow %s", source)
}

func (s server) park(ctx context.Context) error {
	status, err := s.syncStatus(ctx)
	if err == nil {
		err = s.closeListeners(ctx)
	}
	if err == nil {
		err = s.follow(ctx, parkedSource)
	}
	if err == nil && status.Active {
		err = s.dropClients(ctx)
	}
	return err
}

func (s server) activate(ctx context.Context) error {
	if status, err := s.syncStatus(ctx); err != nil || status.Active {
		return err
	}
	if err := s.do(ctx, "disconnect-active-ovsdb-server"); err != nil {
		return err
	}
	return s.dropClients(ctx)
}

// dropClients follows a role change, through which OVS 2.11 leaves some clients
// in their old mode.
func (s server) dropClients(ctx context.Context) error { return s.do(ctx, "reconnect") }

// start runs the server parked, without OVS's monitor, which would bring a
// crashed master back as master with no check.
func (s server) start(ctx context.Context, file string, schema *ovsdb.Schema) error {
	// A pid file that nobody has locked is a leftover, and an empty one stops the server.
	if err := removeFiles(s.DaemonFile(s.db, "pid")); err != nil {
		return err
	}
	args := []string{
		"-vconsole:err", "-vfile:info", "--log-file=" + s.LogFile(s.db),
		"--remote=punix:" + s.DaemonFile(s.db, "sock"), "--unixctl=" + s.DaemonFile(s.db, "ctl"),
		"--pidfile=" + s.DaemonFile(s.db, "pid"), "--detach", "--sync-from=" + parkedSource,
	}
	return process.Launch(ctx, s.Program("ovsdb-server"), slices.Concat(args, s.TLSOptions(ctx, s.db, s.Endpoint, schema), []string{file})...)
}

func (s server) stop(ctx context.Context) error {
	if err := stopDaemon(ctx, s.process, exitGrace); err != nil {
		return err
	}
	// Best effort: these do no harm, and a read-only disk must not fail a stop.
	_ = removeFiles(s.DaemonFile(s.db, "pid"), s.DaemonFile(s.db, "ctl"), s.DaemonFile(s.db, "sock"), s.standIn(s.db))
	return nil
}

// stopDaemon returns once find finds nothing.
func stopDaemon(ctx context.Context, find func() process.ID, grace time.Duration) error {
	for id := find(); id != (process.ID{}); id = find() {
		supervisor := id.Supervisor()
		supervisor.Signal(syscall.SIGKILL)
		if err := errors.Join(id.End(ctx, grace), supervisor.Wait(ctx)); err != nil {
			return err
		}
	}
	return nil
}
