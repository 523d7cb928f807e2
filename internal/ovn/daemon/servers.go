package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Servers is a node's two ovsdb-servers and their files. Every change starts
// from what it observes, so it can be repeated after an action was killed.
type Servers struct {
	dbfile.Files
	Network
}

func (s *Servers) server(db ovn.DB) server {
	return server{ServerIn(s.Layout, db), s.Layout, s.Endpoints[db]}
}

// Processes identifies the servers that run.
func (s *Servers) Processes() ovn.Pair[process.ID] {
	return ovn.Pair[process.ID]{s.server(ovn.NB).Process(), s.server(ovn.SB).Process()}
}

// AreRunning reports whether two servers that were identified before still run, without waking them.
func (*Servers) AreRunning(known ovn.Pair[process.ID]) bool {
	return known[ovn.NB].IsAlive() && known[ovn.SB].IsAlive()
}

// Stop returns once both servers have exited.
func (s *Servers) Stop(ctx context.Context) error {
	return ovn.OnBoth(func(db ovn.DB) error { return s.server(db).stop(ctx) })
}

// Kill ends one server at once.
func (s *Servers) Kill(ctx context.Context, db ovn.DB) error {
	id := s.server(db).Process()
	id.Supervisor().Signal(syscall.SIGKILL)
	id.Signal(syscall.SIGKILL)
	return s.server(db).stop(ctx)
}

func (s *Servers) onRunning(step func(server) error) error {
	return ovn.OnBoth(func(db ovn.DB) error {
		if s.server(db).Process() == (process.ID{}) {
			return nil
		}
		return step(s.server(db))
	})
}

// Park leaves the servers that run read-only, following nothing, with no listener.
func (s *Servers) Park(ctx context.Context) error {
	return s.onRunning(func(server server) error {
		s.noteParked(server.DB)
		return server.park(ctx)
	})
}

// Follow makes the chosen servers replicate from a master, which overwrites their files.
func (s *Servers) Follow(ctx context.Context, master netip.Addr, chosen ovn.Pair[bool]) error {
	return ovn.OnChosen(chosen, func(db ovn.DB) error {
		server := s.server(db)
		server.forgetListener()
		if err := server.closeListeners(ctx); err != nil {
			return err
		}
		s.noteBackup(db)
		if err := server.follow(ctx, server.Remote(master)); err != nil {
			return err
		}
		// OVS before 2.13 has no such command, and probes every 5 s.
		err := server.Do(ctx, "set-active-ovsdb-server-probe-interval", strconv.Itoa(s.FollowerProbe))
		if ovsdb.IsRefusal(err) {
			return nil
		}
		return err
	})
}

// Activate makes both servers writable. It opens no listener.
func (s *Servers) Activate(ctx context.Context) error {
	return ovn.OnBoth(func(db ovn.DB) error {
		s.noteMaster(db)
		return s.server(db).activate(ctx)
	})
}

// Listen opens the listeners for clients and followers. One on a VIP that has yet
// to arrive opens when it does.
func (s *Servers) Listen(ctx context.Context) error {
	return s.onRunning(func(server server) error {
		if err := server.openListeners(ctx); err != nil {
			return err
		}
		// ovsdb-server only logs a port that is taken.
		address := netip.AddrPortFrom(s.clientAddress(), server.Port)
		if isTaken(address) && !server.Process().ListensOn(address.Port()) {
			return fmt.Errorf("another process listens on %v", address)
		}
		return nil
	})
}

func isTaken(address netip.AddrPort) bool {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err == nil {
		listener.Close()
	}
	return errors.Is(err, syscall.EADDRINUSE)
}

// HandOver gives unpromoted servers the listeners that the shell agent expects
// them to have: its promote adds none. Behind a load balancer it restarts them instead.
// A follower goes back to master_ip, because the master will not listen on its own address for long.
func (s *Servers) HandOver(ctx context.Context) error {
	if !s.MasterIPOnly {
		return nil
	}
	return s.onRunning(func(server server) error {
		status, err := server.syncStatus(ctx)
		if err == nil {
			err = server.handOverListener(ctx, status.Active)
		}
		if err == nil && !status.Active && status.SyncFrom != parkedSource {
			err = server.follow(ctx, server.Remote(s.MasterIP))
		}
		return errors.Join(err, server.openListeners(ctx))
	})
}

// Nudge wakes the servers, which otherwise retry a listener only every 2.5 s.
func (s *Servers) Nudge(ctx context.Context) {
	for _, db := range ovn.Both {
		_, _ = s.server(db).Control(ctx, "version") // the question is all that matters
	}
}

// RewriteFile writes a database that was deleted under its server out again from memory.
func (s *Servers) RewriteFile(ctx context.Context, db ovn.DB) error {
	if err := os.MkdirAll(s.Layout.DBDir, 0o755); err != nil {
		return err
	}
	return s.server(db).Do(ctx, "compact")
}

// ovn-ctl keeps a backup's source in ovn?b-active.conf, and removes the file on the
// master. TripleO's upgrade from OSP13 stops the cluster, and takes its data from a node
// whose file does not name the VIP. So every file names it, even on a parked node, except
// from a node's promotion until the next one. A file that cannot be written fails no action.

func (s *Servers) noteMaster(db ovn.DB) { _ = os.Remove(s.Layout.ActiveConf(db)) }

func (s *Servers) noteBackup(db ovn.DB) { s.noteSyncFrom(db, s.Endpoints[db].Remote(s.MasterIP)) }

// noteParked leaves a master that steps down marked as the last one.
func (s *Servers) noteParked(db ovn.DB) {
	if !statefile.Exists(s.Layout.ActiveConf(db)) {
		s.noteSyncFrom(db, parkedSource)
	}
}

// NoteNextPromotion ends a demoted node's time as the last master.
func (s *Servers) NoteNextPromotion() {
	for _, db := range ovn.Both {
		if statefile.Exists(s.Layout.ActiveConf(db)) {
			s.noteBackup(db)
		}
	}
}

func (s *Servers) noteSyncFrom(db ovn.DB, source string) {
	_ = statefile.ReplaceVolatile(s.Layout.ActiveConf(db), 0o644, []byte(source+"\n"))
}
