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
	"sync"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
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

var (
	// errJoinAgain ends a server so that the node decides anew what to run on, and errLeft one that was taken out of its cluster.
	errJoinAgain = errors.New("the server must join again")
	errLeft      = errors.New("the server has left its cluster")
)

// Service says how Run runs a node.
type Service struct {
	SnapshotInterval time.Duration
	// Output takes what the server prints.
	Output io.Writer
	// Watch runs beside the server until its context ends.
	Watch func(context.Context)
}

type runner struct {
	Node
	Service
	signals   chan os.Signal
	responder *peerResponder
	// joining says that the server has yet to be admitted, and obstacle why, if that is known.
	joining  bool
	obstacle string
	// logEnd is how much of the log a joining server has.
	logEnd int
	// unfit identifies a file that is sound, and of no more use.
	unfit string
	// provisional is set while the cluster takes no network client, and chosen says that peers may join it.
	provisional *provision
	chosen      bool
	// began is when the node began to look for a file to run on.
	began    time.Time
	reminded map[string]time.Time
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
	if n.Runs() || n.file().IsInUse() {
		return fmt.Errorf("an ovsdb-server serves %v already; stop it first", n.DB)
	}
	if err := statefile.WriteVolatile(configPath, RunState{n.Config, n.Stores}); err != nil {
		return err
	}
	r := &runner{Node: n, Service: service, reminded: map[string]time.Time{}, signals: make(chan os.Signal, 4)}
	// These reach the server as they are. SIGINT and SIGTERM end the context, which stops it.
	signal.Notify(r.signals, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(r.signals)
	defer func() { r.responder.close() }()
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	var watch sync.WaitGroup
	watch.Go(func() { service.Watch(watching) })
	defer watch.Wait()
	defer stopWatching()
	for err = errJoinAgain; errors.Is(err, errJoinAgain); {
		if err = r.obtainMemberFile(ctx); err == nil {
			err = r.serve(ctx)
		}
		if errors.Is(err, errLeft) {
			err = r.stayOut(ctx)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// stayOut lasts until the process is stopped or an operator replaces the file. If it ended, a service manager would start it anew.
func (r *runner) stayOut(ctx context.Context) error {
	const why = "it has left its cluster, and stays out until it is started anew"
	r.Log.Record(events.Override, nil, "%v: %s", r.DB, why)
	own := raftguard.Answer{Address: r.Address, Node: r.Name, Standing: raftguard.Waiting, Left: true, Note: why, PastCluster: "left a cluster"}
	if err := r.answerPeers(fixed(own)); err != nil {
		r.Log.Warnf("%v: peers cannot ask this node: %v", r.DB, err)
	}
	for file := dbfile.FileID(r.File); process.Sleep(ctx, slowestRound) == nil; {
		if now := dbfile.FileID(r.File); now != file && now != "" {
			return errJoinAgain
		}
	}
	return nil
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
	if verdict == nil && !byItself {
		r.mendAtStop(ctx)
	}
	if err := id.End(ctx, exitGrace); err != nil {
		return err
	}
	if err := <-exited; byItself && err != nil {
		return fmt.Errorf("ovsdb-server has failed (%w); see %s", err, r.LogFile)
	}
	// A snapshot would pass for the trace of a cluster that has served.
	if r.provisional != nil {
		return verdict
	} else if err := r.save(ctx, snapshot.AtStop); err != nil {
		r.Log.Warnf("%v: no snapshot at stop: %v", r.DB, err)
	}
	return verdict
}

// mendAtStop saves what only the server's memory holds.
func (r *runner) mendAtStop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastSnapshot/2)
	defer cancel()
	if fault := r.fileFault(ctx); fault != "" && r.mend(ctx, fault) != nil {
		if err := r.saveMemory(ctx); err != nil {
			r.Log.Warnf("%v: %v", r.DB, err)
		}
	}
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
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM, Credential: r.User}
	if err := r.handToUser(); err != nil {
		return nil, err
	}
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

// handToUser gives the server's user OVN's directories, as ovn-ctl does, and the files that it writes.
func (r *runner) handToUser() error {
	if r.User == nil {
		return nil
	}
	for _, path := range []string{r.Layout.DBDir, r.Layout.RunDir, r.Layout.LogDir, string(r.file()), r.file().Lock(), r.LogFile} {
		if info, err := os.Stat(path); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			if err := os.Chown(path, int(r.User.Uid), int(r.User.Gid)); err != nil {
				return err
			}
		}
	}
	return nil
}
