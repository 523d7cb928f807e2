package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parameters"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/member"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/resources"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/usage"
)

// raftAction runs an action in mode=raft.
func raftAction(ctx context.Context, name string, r *Replica) (ocf.Code, error) {
	switch name {
	case "start":
		if err := r.validate(); err != nil {
			return 0, err
		}
		return ocf.Success, r.inRaft().Start(ctx)
	case "stop":
		return ocf.Success, errors.Join(r.stopSentry(ctx), r.inRaft().Stop(ctx))
	case "monitor", "status":
		resources.UseOneThread()
		return r.inRaft().Monitor(ctx)
	case "notify":
		return ocf.Success, nil
	}
	return ocf.ErrUnimplemented, fmt.Errorf("there is no %s in mode=raft; make the resource a plain clone", name)
}

func (r *Replica) inRaft() agent.Raft {
	return agent.Raft{Agent: r.Agent, Layout: r.layout, Spawn: func(db ovn.DB) error {
		return process.Spawn("/proc/self/exe", []string{"ovndb-ocf", "member", db.Short()}, os.Environ())
	}}
}

// raftNode returns one member of mode=raft.
func (r *Replica) raftNode(ctx context.Context, db ovn.DB, view pacemaker.View) (raft.Node, error) {
	config, err := r.Config.Member(ctx, db, r.layout, r.Node, view)
	return raft.Node{Config: config, Layout: r.layout, Name: r.Node, Stores: r.snapshots.Stores(), Log: r.Log, Pacemaker: &r.client}, err
}

// RunMember is "raft run" with the resource's parameters. It waits for a CIB or a name server that does not answer.
func (r *Replica) RunMember(ctx context.Context, db ovn.DB, system System) error {
	// The lock is how the agent knows this process. Run takes it again, which a process may.
	_, lock := raft.RunFile(r.layout, db)
	if err := os.MkdirAll(r.layout.RunDir, 0o755); err != nil {
		return err
	}
	held, err := process.HoldLock(lock)
	if err != nil {
		return err
	}
	defer held.Close()
	n, err := r.askForMember(ctx, db)
	for pause := time.Second / 4; err != nil && process.Sleep(ctx, pause) == nil; pause = min(2*pause, ClusterTimeout/6) {
		r.log.Warnf("%v waits: %v", db, err)
		n, err = r.askForMember(ctx, db)
	}
	if err == nil {
		err = member.Run(ctx, n, member.Service{
			SnapshotInterval: r.Config.SnapshotInterval, Output: system.Stderr,
			Watch: WatcherOf(db, r.Config.Journal, system.Stderr), FindSaved: SavedFinder(system, n),
		})
	}
	if err != nil {
		r.log.Errorf("%v: %v", db, err)
	}
	return err
}

func (r *Replica) askForMember(ctx context.Context, db ovn.DB) (raft.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	view, err := r.client.View(ctx)
	if err != nil {
		return raft.Node{}, err
	}
	return r.raftNode(ctx, db, view)
}

// Foreground is a member that runs in the foreground, without Pacemaker.
type Foreground struct {
	Config  raft.Config
	Layout  ovn.Layout
	Journal journal.Retention
	// SnapshotDir is empty for snapshots beside the file.
	SnapshotDir      string
	SnapshotInterval time.Duration
}

// Run is "raft run".
func (f Foreground) Run(ctx context.Context, system System) error {
	// With no peers, a replaced bootstrap node could ask nobody, and would create a second cluster.
	if len(f.Config.Peers) == 0 {
		return usage.Errorf("the peers are missing: give --peers or --ovn-northd-nb-db, or an --options-file that lists them for northd")
	}
	if err := f.Config.Locate(ctx); err != nil {
		return usage.Errorf("%w; give --address", err)
	}
	if err := f.Config.Check(); err != nil {
		return usage.Errorf("%w", err)
	}
	name := guard.Node(system.Env.Host())
	dir := cmp.Or(f.SnapshotDir, snapshot.DirBeside(f.Config.File, f.Config.DB))
	n := raft.Node{
		Config: f.Config, Layout: f.Layout, Name: name,
		Stores: snapshot.Stores{{Dir: dir, Retention: parameters.Defaults().Retention}},
		Log:    decisionLog{streamLog{system.Stderr}, name, func() string { return dir }},
	}
	return member.Run(ctx, n, member.Service{
		SnapshotInterval: f.SnapshotInterval, Output: system.Stderr,
		Watch: WatcherOf(n.DB, f.Journal, system.Stderr), FindSaved: SavedFinder(system, n),
	})
}
