package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/status"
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
	return raft.Node{Config: config, Layout: r.layout, Name: r.Node, Stores: r.keeper.Stores(), Log: r.Log, Pacemaker: &r.cluster}, err
}

// RunMember is "raft run" with the resource's parameters.
func (r *Replica) RunMember(ctx context.Context, db ovn.DB, output io.Writer) error {
	asking, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	var member raft.Node
	view, err := r.cluster.View(asking)
	if err == nil {
		member, err = r.raftNode(asking, db, view)
	}
	if err == nil {
		err = member.Run(ctx, raft.Service{SnapshotInterval: r.Config.SnapshotInterval, Output: output})
	}
	if err != nil {
		r.log.Errorf("%v: %v", db, err)
	}
	return err
}

// NewMember returns a member that runs in the foreground, without Pacemaker. Its snapshots are beside its file, unless a directory is given.
func NewMember(system System, config raft.Config, layout ovn.Layout, storeDir string) raft.Node {
	defaults, _ := agent.ParseConfig(func(string) string { return "" }) // only master_ip is missing
	name, stores := guard.Node(system.Env.Host()), snapshot.Stores{{Dir: cmp.Or(storeDir, storeBeside(config.File)), Retention: defaults.Retention}}
	return raft.Node{Config: config, Layout: layout, Name: name, Stores: stores, Log: decisionLog{streamLog{system.Stderr}, name, func() string { return stores[0].Dir }}}
}

func storeBeside(file string) string { return filepath.Join(filepath.Dir(file), snapshot.DirName) }

// RunsRaft reports whether this node's databases are under Raft. Under Pacemaker, the resource's mode decides.
func (h Host) RunsRaft() bool {
	if h.Resource.ID != "" {
		return h.Config.Raft != nil
	}
	layout := h.Replica().layout
	return slices.ContainsFunc(ovn.Both[:], func(db ovn.DB) bool {
		_, lock := raft.RunFile(layout, db)
		return process.LockHolder(lock).IsAlive() || ovsdb.IsClustered(layout.File(db))
	})
}

// RaftNodes finds this node's part in some databases, whatever started them. Configure, unless it
// is nil, has the last word; it gets the options file that applies, or "".
func (h Host) RaftNodes(ctx context.Context, dbs []ovn.DB, configure func(*raft.Config, string) error) (nodes []raft.Node, err error) {
	if configure == nil {
		configure = func(config *raft.Config, file string) error { return config.ApplyOptions(ctx, file, nil) }
	}
	r := h.Replica()
	for _, db := range dbs {
		member, optionsFile := raft.Node{Config: raft.DefaultConfig(db, r.layout), Layout: r.layout, Name: h.Name}, ""
		runFile, _ := raft.RunFile(r.layout, db)
		if h.Config.Raft != nil {
			member, err = r.raftNode(ctx, db, h.View())
		} else if left, missing := statefile.Read[raft.RunState](runFile); missing == nil {
			member.Config, member.Stores = left.Config, left.Stores
		} else {
			optionsFile = raft.UsualOptionsFile()
		}
		if err = cmp.Or(err, configure(&member.Config, optionsFile)); err != nil {
			return nil, err
		}
		if member.Stores == nil {
			member.Stores = snapshot.Stores{{Dir: storeBeside(member.File), Retention: h.Config.Retention}}
		}
		member.Log = decisionLog{quietLog, h.Name, func() string { return member.Stores[0].Dir }}
		nodes = append(nodes, member)
	}
	return nodes, nil
}

// AskRaft judges each database of which some node answers.
func AskRaft(ctx context.Context, nodes []raft.Node) (databases []status.Database) {
	for _, member := range nodes {
		if peers := member.PeerStates(ctx); len(peers.Answers) > 0 {
			databases = append(databases, status.Diagnose(peers))
		}
	}
	return databases
}
