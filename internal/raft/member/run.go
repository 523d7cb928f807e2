package member

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Service says how Run runs a node.
type Service struct {
	SnapshotInterval time.Duration
	// Output takes what the server prints.
	Output io.Writer
	// Watch runs beside the server until its context ends.
	Watch func(context.Context)
	// FindSaved is Cloud.Saved.
	FindSaved func(context.Context) *guard.Saved
}

// Run is Runner.Run on this host.
func Run(ctx context.Context, n raft.Node, service Service) error {
	for _, path := range []string{n.File, n.Socket, n.ControlSocket, n.PidFile, n.LogFile, n.Layout.RunFile("")} {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
	}
	configPath, lockPath := raft.RunFile(n.Layout, n.DB)
	lock, err := process.HoldLock(lockPath)
	if err != nil {
		return fmt.Errorf("another ovndb-ocf runs %v here: %w", n.DB, err)
	}
	defer lock.Close()
	if n.Runs() || n.DBFile().IsInUse() {
		return fmt.Errorf("an ovsdb-server serves %v already; stop it first", n.DB)
	}
	if err := statefile.WriteVolatile(configPath, raft.RunState{Config: n.Config, Stores: n.Stores}); err != nil {
		return err
	}
	// These reach the server as they are. SIGINT and SIGTERM end the context, which stops it.
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(signals)
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	var watch sync.WaitGroup
	watch.Go(func() { service.Watch(watching) })
	defer watch.Wait()
	defer stopWatching()
	return runnerOn(n, service, signals).Run(ctx)
}

// runnerOn needs a service and signals only to Run.
func runnerOn(n raft.Node, service Service, signals <-chan os.Signal) *Runner {
	return &Runner{
		DB: n.DB, Address: n.Address, Name: n.Name,
		Bootstrap: n.Bootstrap, BootstrapWait: n.BootstrapWait, SnapshotInterval: service.SnapshotInterval, ElectionTimer: n.ElectionTimer,
		Disk:    hostDisk{n},
		Server:  &hostServer{Node: n, output: service.Output, signals: signals},
		Network: &hostNetwork{Config: n.Config},
		Cloud:   &hostCloud{Node: n, findSaved: service.FindSaved},
		Clock:   hostClock{},
		Log:     n.Log,
	}
}

type hostClock struct{}

func (hostClock) Now() time.Time { return time.Now() }

func (hostClock) Sleep(ctx context.Context, d time.Duration) error { return process.Sleep(ctx, d) }

func (hostClock) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, d)
}
