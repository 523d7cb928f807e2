package daemon

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

const (
	// parkedSource is what a parked server follows. Nothing can ever listen there.
	parkedSource = "unix:/dev/null/parked"
	// exitGrace is how long a daemon has between SIGTERM and SIGKILL. Its
	// writes are in the file already, so nothing is lost by the second.
	exitGrace = 2 * time.Second
)

// server is one ovsdb-server of an active/backup pair.
type server struct {
	Server
	Layout ovn.Layout
	Endpoint
}

func (s server) syncStatus(ctx context.Context) (ovsdb.SyncStatus, error) {
	return Inquire(ctx, s.ControlSocket, (*ovsdb.Conn).SyncStatus)
}

func (s server) openListeners(ctx context.Context) error {
	if err := s.Do(ctx, "add-remote", s.DB.ConnectionsRemote()); err != nil {
		return err
	}
	if err := s.openFollowersListener(ctx); err != nil {
		return err
	}
	// The server binds after it has answered, and before it answers again.
	_, err := s.Listeners(ctx)
	return err
}

// closeListeners looks twice, because the sentry may be opening the followers' listener.
func (s server) closeListeners(ctx context.Context) error {
	for range 2 {
		remotes, err := s.Listeners(ctx)
		for _, remote := range remotes {
			err = errors.Join(err, s.removeRemote(ctx, remote))
		}
		if err != nil || len(remotes) == 0 {
			return err
		}
	}
	return nil
}

// follow makes the server a backup of source.
func (s server) follow(ctx context.Context, source string) error {
	for _, steps := range [][][]string{
		{{"set-active-ovsdb-server", source}, {"connect-active-ovsdb-server"}},
		// Since OVS 3.3 a backup keeps its old source unless it is made active first.
		{{"disconnect-active-ovsdb-server"}, {"set-active-ovsdb-server", source}, {"connect-active-ovsdb-server"}},
		nil,
	} {
		if status, err := s.syncStatus(ctx); err != nil || !status.Active && status.SyncFrom == source {
			return err
		}
		for _, step := range steps {
			if err := s.Do(ctx, step[0], step[1:]...); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("the server will not follow %s", source)
}

func (s server) park(ctx context.Context) error {
	s.forgetListener()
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
	if err := s.Do(ctx, "disconnect-active-ovsdb-server"); err != nil {
		return err
	}
	// A client that stays need not read the database again, and the brake keeps northd's lock.
	if version, err := s.Control(ctx, "version"); err == nil && changesClientsMode(version) {
		return nil
	}
	return s.dropClients(ctx)
}

// changesClientsMode tells from a server's answer to "version" whether its clients take part in a role change.
func changesClientsMode(version string) bool { return ovn.IsAtLeast(version, "2.13.0") }

// dropClients follows a role change, through which OVS 2.11 leaves some clients
// in their old mode.
func (s server) dropClients(ctx context.Context) error { return s.Do(ctx, "reconnect") }

// start runs the server parked, without OVS's monitor, which would bring a
// crashed master back as master with no check.
func (s server) start(ctx context.Context, file string, schema *ovsdb.Schema) error {
	s.forgetListener()
	cmd, err := s.Command(ctx, s.Layout, s.Endpoint, schema, "--detach", "--sync-from="+parkedSource, file)
	if err != nil {
		return err
	}
	return process.Launch(ctx, cmd[0], cmd[1:]...)
}

func (s server) stop(ctx context.Context) error {
	if err := stopDaemon(ctx, s.Process, exitGrace); err != nil {
		return err
	}
	// Best effort: these do no harm, and a read-only disk must not fail a stop.
	_ = statefile.Remove(s.PidFile, s.ControlSocket, s.Socket, s.Layout.StandIn(s.DB), s.listenerFile())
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
