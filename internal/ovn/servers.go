package ovn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

// Servers is a node's two ovsdb-servers and their files. Every change starts
// from what it observes, so it can be repeated after an action was killed.
type Servers struct {
	Files
	Network
}

func (s *Servers) server(db DB) server { return server{db, s.Layout, s.Endpoints[db]} }

// Processes identifies the servers that run.
func (s *Servers) Processes() Pair[process.ID] {
	return Pair[process.ID]{s.server(NB).process(), s.server(SB).process()}
}

// AreRunning reports whether two servers that were identified before still run, without waking them.
func (*Servers) AreRunning(known Pair[process.ID]) bool {
	return known[NB].IsAlive() && known[SB].IsAlive()
}

// Start starts, parked, the servers that do not run.
func (s *Servers) Start(ctx context.Context, save Saver) error {
	survey, err := s.Survey(ctx)
	if err != nil {
		return err
	}
	// OVS before 2.15 would open a file with diffs as empty, and then truncate it.
	var journal replacement
	for db, file := range survey.Files {
		journal.Replace[db] = file.HasDiffs && !file.Damaged && s.Processes()[db] == process.ID{}
	}
	if journal.Replace != (Pair[bool]{}) && !s.Layout.ReadsDiffs(ctx) {
		err := s.replace(ctx, journal, save, func(db DB) error {
			original, err := ReadFile(ctx, s.path(db), ovsdb.KeepAll)
			if err != nil {
				return err
			}
			return s.stageRewrite(ctx, db, original.Database, original.Schema)
		})
		if err != nil {
			return fmt.Errorf("rewrite the files for an OVS older than 2.15: %w", err)
		}
	}
	return s.launch(ctx)
}

// ReadsDiffs reports whether the installed OVS reads "_is_diff" records.
func (l Layout) ReadsDiffs(ctx context.Context) bool { return l.serverIsAtLeast(ctx, "2.15.0") }

func (l Layout) serverIsAtLeast(ctx context.Context, version ovsdb.Version) bool {
	banner, _ := process.Run(ctx, l.Program("ovsdb-server"), "--version") // what suits old versions suits all
	return isAtLeast(string(banner), version)
}

func (s *Servers) launch(ctx context.Context) error {
	for _, dir := range []string{s.Layout.DBDir, s.Layout.RunDir, s.Layout.LogDir, s.Layout.EtcDir} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	survey, err := s.Survey(ctx)
	if err != nil {
		return err
	}
	RaiseFileLimit()
	return onBoth(func(db DB) error {
		if s.server(db).process() != (process.ID{}) {
			return nil
		}
		file, err := s.fileToOpen(db, survey.Files[db])
		if err != nil {
			return err
		}
		schema, err := SchemaAt(file)
		if err != nil {
			return err
		}
		s.noteSource(db, parkedSource)
		return s.server(db).start(ctx, file, schema)
	})
}

// fileToOpen creates a missing file, and keeps the server off a damaged one,
// which it would serve in part and truncate at the first write.
func (s *Servers) fileToOpen(db DB, file FileSurvey) (string, error) {
	if !file.Missing && !file.Damaged {
		return s.path(db), nil
	}
	schema, err := ovsdb.ReadSchema(s.Layout.Schema(db))
	if err != nil {
		return "", err
	}
	path := s.path(db)
	if file.Damaged {
		path = s.Layout.standIn(db)
	}
	return path, statefile.Replace(path, 0o640, ovsdb.NewDatabase(schema).Write)
}

// RaiseFileLimit lets SB hold a connection to every hypervisor.
func RaiseFileLimit() {
	const wanted = 8192
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		// Go has raised the soft limit for itself; only an explicit call passes it on to children.
		if syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: max(limit.Cur, wanted), Max: max(limit.Max, wanted)}) != nil {
			_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
		}
	}
}

// noteSource keeps ovn?b-active.conf as ovn-ctl does: present on a backup and
// absent on the master. TripleO's upgrade reads it; the agent never does.
func (s *Servers) noteSource(db DB, source string) {
	if source == "" {
		_ = os.Remove(s.Layout.activeConf(db))
	} else {
		_ = statefile.ReplaceVolatile(s.Layout.activeConf(db), 0o644, []byte(source+"\n"))
	}
}

// Stop returns once both servers have exited.
func (s *Servers) Stop(ctx context.Context) error {
	return onBoth(func(db DB) error { return s.server(db).stop(ctx) })
}

// Kill ends one server at once.
func (s *Servers) Kill(ctx context.Context, db DB) error {
	id := s.server(db).process()
	id.Supervisor().Signal(syscall.SIGKILL)
	id.Signal(syscall.SIGKILL)
	return s.server(db).stop(ctx)
}

func (s *Servers) onRunning(step func(server) error) error {
	return onBoth(func(db DB) error {
		if s.server(db).process() == (process.ID{}) {
			return nil
		}
		return step(s.server(db))
	})
}

// Park leaves the servers that run read-only, following nothing, with no listener.
func (s *Servers) Park(ctx context.Context) error {
	return s.onRunning(func(server server) error {
		s.noteSource(server.db, parkedSource)
		return server.park(ctx)
	})
}

// Follow makes both servers replicate from a master, which overwrites the copy.
func (s *Servers) Follow(ctx context.Context, master netip.Addr) error {
	return onBoth(func(db DB) error {
		server := s.server(db)
		if err := server.closeListeners(ctx); err != nil {
			return err
		}
		s.noteSource(db, server.Remote(s.MasterIP))
		if err := server.follow(ctx, server.Remote(master)); err != nil {
			return err
		}
		// OVS before 2.13 has no such command, and probes every 5 s.
		err := server.do(ctx, "set-active-ovsdb-server-probe-interval", strconv.Itoa(s.FollowerProbe))
		if errors.As(err, new(ovsdb.ServerError)) {
			return nil
		}
		return err
	})
}

// Activate makes both servers writable. It opens no listener.
func (s *Servers) Activate(ctx context.Context) error {
	return onBoth(func(db DB) error {
		s.noteSource(db, "")
		return s.server(db).activate(ctx)
	})
}

// Listen opens the listeners of the Connection rows. One on a VIP that has yet
// to arrive opens when it does.
func (s *Servers) Listen(ctx context.Context) error {
	return s.onRunning(func(server server) error {
		if err := server.openListeners(ctx); err != nil {
			return err
		}
		// ovsdb-server only logs a port that is taken.
		address := netip.AddrPortFrom(s.clientAddress(), server.Port)
		if isTaken(address) && !server.process().ListensOn(address.Port()) {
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
func (s *Servers) HandOver(ctx context.Context) error {
	if !s.MasterIPOnly {
		return nil
	}
	return s.onRunning(func(server server) error { return server.openListeners(ctx) })
}

// Nudge wakes the servers, which otherwise retry a listener only every 2.5 s.
func (s *Servers) Nudge(ctx context.Context) {
	for _, db := range Both {
		_, _ = s.server(db).control(ctx, "version") // the question is all that matters
	}
}

// RewriteFile writes a database that was deleted under its server out again from memory.
func (s *Servers) RewriteFile(ctx context.Context, db DB) error {
	if err := os.MkdirAll(s.Layout.DBDir, 0o755); err != nil {
		return err
	}
	return s.server(db).do(ctx, "compact")
}
