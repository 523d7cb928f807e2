package member

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/lost"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// exitGrace is how long the server has between SIGTERM and SIGKILL.
const exitGrace = 5 * time.Second

// recentOptions are those of ovsdb-server that an older one lacks, and exits on.
var recentOptions = []string{raft.NoDiffs, "--ssl-ciphersuites", "--ssl-server-name"}

// hostServer is the real Server, and a child of this process.
type hostServer struct {
	raft.Node
	output  io.Writer
	signals <-chan os.Signal

	child       process.ID
	exited      chan error
	upkeep      *upkeep
	plainRemote daemon.PlainRemote
	// swept is when it last looked for rows that former members have lent.
	swept time.Time
}

// Start opens no listener, since a server that joins replays the cluster's history from an empty database, which no client may see.
func (h *hostServer) Start(ctx context.Context) (context.Context, error) {
	schema, err := ovsdb.ReadSchema(h.Schema)
	if err != nil {
		return nil, err
	}
	// The server exits if an option names a column that the cluster's schema, which may be older, lacks.
	if table := schema.Tables["SSL"]; table != nil {
		delete(table.Columns, "ssl_ciphersuites")
	}
	cmd, err := h.Command(ctx, h.Layout, h.Credentials(), schema, append(h.knownOptions(ctx), h.File)...)
	if err != nil {
		return nil, err
	}
	server := exec.Command(cmd[0], cmd[1:]...)
	server.Stdout, server.Stderr = h.output, h.output
	// Its own group keeps a terminal's signal from reaching it twice.
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM, Credential: h.User}
	if err := h.handToUser(); err != nil {
		return nil, err
	}
	if err := server.Start(); err != nil {
		return nil, err
	}
	running, stopRunning := context.WithCancel(ctx)
	exited := make(chan error, 1)
	h.child, h.exited, h.upkeep = process.Identify(server.Process.Pid), exited, nil
	go func() {
		exited <- server.Wait()
		stopRunning()
	}()
	go h.passSignals(running, h.child)
	if h.DB == ovn.SB {
		go h.DropStalledNorthd(running, h.Paths)
	}
	return running, nil
}

// knownOptions leaves out those that the installed server is too old for, as ovn-ctl does.
func (h *hostServer) knownOptions(ctx context.Context) []string {
	return slices.DeleteFunc(slices.Clone(h.ServerOptions), func(option string) bool {
		name, _, _ := strings.Cut(option, "=")
		if !slices.Contains(recentOptions, name) {
			return false
		}
		help, err := process.Run(ctx, h.Layout.Program("ovsdb-server"), "--help")
		if err != nil || strings.Contains(string(help), name) {
			return false
		}
		h.Log.Warnf("%v: the installed ovsdb-server has no %s, and runs without it", h.DB, name)
		return true
	})
}

// handToUser gives the server's user OVN's directories, as ovn-ctl does, and the files that it writes.
func (h *hostServer) handToUser() error {
	if h.User == nil {
		return nil
	}
	for _, path := range []string{h.Layout.DBDir, h.Layout.RunDir, h.Layout.LogDir, string(h.DBFile()), h.DBFile().Lock(), h.LogFile} {
		if info, err := os.Stat(path); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			if err := os.Chown(path, int(h.User.Uid), int(h.User.Gid)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *hostServer) passSignals(ctx context.Context, server process.ID) {
	for {
		select {
		case signal := <-h.signals:
			server.Signal(signal.(syscall.Signal))
		case <-ctx.Done():
			return
		}
	}
}

func (h *hostServer) MendAtStop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastSnapshot/2)
	defer cancel()
	if fault := h.FileFault(ctx); fault != "" && h.Mend(ctx, fault) != nil {
		if err := h.SaveMemory(ctx); err != nil {
			h.Log.Warnf("%v: %v", h.DB, err)
		}
	}
}

func (h *hostServer) Stop(ctx context.Context) (failure, err error) {
	if err := h.child.End(ctx, exitGrace); err != nil {
		return nil, err
	}
	exit := <-h.exited
	if exit == nil || isTerminated(exit) {
		return nil, nil
	}
	return fmt.Errorf("ovsdb-server has failed (%w); see %s", exit, h.LogFile), nil
}

// isTerminated reports whether a process was asked to stop with SIGTERM, which is no failure of its own.
// ovn-ctl sends that to a server that it finds in the pid file just after it has stopped one.
func isTerminated(exit error) bool {
	ended, hasEnded := errors.AsType[*exec.ExitError](exit)
	return hasEnded && ended.Sys().(syscall.WaitStatus).Signal() == syscall.SIGTERM
}

func (h *hostServer) Answer(ctx context.Context) raftguard.Answer { return h.AskServer(ctx) }

func (h *hostServer) LeaderKeys(ctx context.Context) (LeaderKeys, error) {
	known, err := h.GlobalKeys(ctx)
	return LeaderKeys{Listing: known.Listing(), History: known.History()}, err
}

// CreateGlobalRow does what "ovn-nbctl init" does under ovn-ctl.
func (h *hostServer) CreateGlobalRow(ctx context.Context) {
	results, err := h.Transact(ctx, ovsdb.Select(h.DB.Global(), "_uuid"))
	if err != nil || len(results[0].Rows) > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, raft.WriteTimeout)
	defer cancel()
	_, _ = h.Transact(ctx, ovsdb.Insert(h.DB.Global(), "global", ovsdb.Columns{})) // a client may have come first
}

// PublishMembers also drops the faults of those that are gone.
func (h *hostServer) PublishMembers(ctx context.Context, listing raftguard.Listing) error {
	known, err := h.GlobalKeys(ctx)
	if err != nil {
		return err
	}
	for _, id := range known.Listing().IDs {
		if known.Fault(id) != nil && !slices.Contains(listing.IDs, id) {
			_ = h.SetGlobalKey(ctx, raft.FaultKey+id, "") // nobody reads it any more
		}
	}
	return h.SetGlobalKey(ctx, raft.MembersKey, versioned.Encode(listing))
}

func (h *hostServer) PublishHistory(ctx context.Context, history raftguard.History) error {
	return h.SetGlobalKey(ctx, raft.HistoryKey, versioned.Encode(history))
}

func (h *hostServer) PublishLosses(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, raft.WriteTimeout)
	defer cancel()
	database := lost.Database{DB: h.DB, Transact: h.Transact}
	published, err := database.Published(ctx)
	if err != nil {
		return err
	}
	return database.Publish(ctx, map[guard.Node][]guard.LostWrites{h.Name: lost.Open(h.OwnSnapshots(), published)})
}

func (h *hostServer) Kick(ctx context.Context, id string) error {
	_, err := h.Control(ctx, "cluster/kick", h.DB.Name(), id)
	return err
}
