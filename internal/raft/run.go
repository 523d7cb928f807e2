package raft

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

const (
	tick = 100 * time.Millisecond
	// exitGrace is how long the server has between SIGTERM and SIGKILL, and
	// lastSnapshot how long the snapshot after it may take.
	exitGrace, lastSnapshot = 5 * time.Second, time.Minute
)

// errJoinAgain ends a server whose file has become useless.
var errJoinAgain = errors.New("the server must join again")

// Service says how Run runs a node.
type Service struct {
	SnapshotInterval time.Duration
	// Output takes what the server prints.
	Output io.Writer
}

type runner struct {
	Node
	Service
	signals   chan os.Signal
	responder *peerResponder
	// joining says that the server has yet to be admitted, and abandoned names a
	// cluster that it was joining and that another has replaced.
	joining   bool
	abandoned guard.ClusterID
	reminded  map[string]time.Time
}

// RunState is what a running node leaves for an operator's commands.
type RunState struct {
	Config Config          `json:"config"`
	Stores snapshot.Stores `json:"stores"`
}

// RunFile returns the path of the RunState, and of the lock that shows that the node runs.
func RunFile(layout ovn.Layout, db ovn.DB) (config, lock string) {
	return layout.RunFile("raft-" + db.Short()), layout.RunFile("raft-" + db.Short() + ".pid")
}

// Run starts, joins, waits or creates a cluster, and then looks after the server. It
// returns when the context ends, which stops the server, or when the server exits.
func (n Node) Run(ctx context.Context, service Service) error {
	for _, path := range []string{n.File, n.Socket, n.ControlSocket, n.PidFile, n.LogFile, n.Layout.RunFile("")} {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
	}
	configPath, lockPath := RunFile(n.Layout, n.DB)
	lock, err := process.HoldLock(lockPath)
	if err != nil {
		return fmt.Errorf("another ovndb-ocf runs %v here: %w", n.DB, err)
	}
	defer lock.Close()
	if server := n.Process(); server.IsAlive() {
		return fmt.Errorf("process %d serves %v already; stop it first", server.PID, n.DB)
	}
	if err := statefile.WriteVolatile(configPath, RunState{n.Config, n.Stores}); err != nil {
		return err
	}
	r := &runner{Node: n, Service: service, reminded: map[string]time.Time{}, signals: make(chan os.Signal, 4)}
	// These reach the server as they are. SIGINT and SIGTERM end the context, which stops it.
	signal.Notify(r.signals, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(r.signals)
	defer func() { r.responder.close() }()
	for err = errJoinAgain; errors.Is(err, errJoinAgain); {
		if err = r.obtainMemberFile(ctx); err == nil {
			err = r.serve(ctx)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// serve runs the server until it exits, the context ends, or it must join again.
func (r *runner) serve(ctx context.Context) error {
	server, err := r.start(ctx)
	if err != nil {
		return err
	}
	id, exited := process.Identify(server.Process.Pid), make(chan error, 1)
	running, stopRunning := context.WithCancel(ctx)
	defer stopRunning()
	go func() {
		exited <- server.Wait()
		stopRunning()
	}()
	go r.passSignals(running, id)
	verdict := (&maintainer{runner: r}).maintain(running)
	byItself := verdict == nil && ctx.Err() == nil

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSnapshot)
	defer cancel()
	if err := id.End(ctx, exitGrace); err != nil {
		return err
	}
	if err := <-exited; byItself && err != nil {
		return fmt.Errorf("ovsdb-server has failed (%w); see %s", err, r.LogFile)
	}
	if err := r.save(ctx, snapshot.AtStop); err != nil {
		r.Log.Warnf("%v: no snapshot at stop: %v", r.DB, err)
	}
	return verdict
}

func (r *runner) passSignals(ctx context.Context, server process.ID) {
	for {
		select {
		case signal := <-r.signals:
			server.Signal(signal.(syscall.Signal))
		case <-ctx.Done():
			return
		}
	}
}

// start gives the server no listener but its socket. One that joins replays the
// cluster's history from an empty database, which no client may see.
func (r *runner) start(ctx context.Context) (*exec.Cmd, error) {
	schema, err := ovsdb.ReadSchema(r.Schema)
	if err != nil {
		return nil, err
	}
	// The server exits if an option names a column that the cluster's schema, which may be older, lacks.
	if table := schema.Tables["SSL"]; table != nil {
		delete(table.Columns, "ssl_ciphersuites")
	}
	if r.NoDiffs && r.Layout.ReadsDiffs(ctx) {
		r.ServerOptions, r.NoDiffs = append(r.ServerOptions, "--disable-file-column-diff"), false
	}
	cmd, err := r.Command(ctx, r.Layout, r.credentials(), schema, append(slices.Clone(r.ServerOptions), r.File)...)
	if err != nil {
		return nil, err
	}
	server := exec.Command(cmd[0], cmd[1:]...)
	server.Stdout, server.Stderr = r.Output, r.Output
	// Its own group keeps a terminal's signal from reaching it twice.
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	return server, server.Start()
}

// remind logs a warning unless it has within an interval.
func (r *runner) remind(interval time.Duration, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	for old, at := range r.reminded {
		if time.Since(at) > time.Hour {
			delete(r.reminded, old)
		}
	}
	if last, said := r.reminded[text]; !said || time.Since(last) >= interval {
		r.reminded[text] = time.Now()
		r.Log.Warnf("%s", text)
	}
}
