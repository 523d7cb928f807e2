package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// peerWait is how long start waits for a node that is waiting for its peers.
// Pacemaker may start them only once it has returned.
const peerWait = 8 * time.Second

// Raft is the agent in mode=raft: a plain clone that keeps what "raft run" does
// running for each database.
type Raft struct {
	*Agent
	Layout ovn.Layout
	// Spawn starts the process that runs one database.
	Spawn func(ovn.DB) error
}

func (r Raft) runner(db ovn.DB) process.ID {
	_, lock := raft.RunFile(r.Layout, db)
	return process.LockHolder(lock)
}

func (r Raft) members(ctx context.Context) (members ovn.Pair[raft.Config], view pacemaker.View, err error) {
	if view, err = r.Cluster.View(ctx); err != nil {
		return members, view, err
	}
	for _, db := range ovn.Both {
		if members[db], err = r.Config.Member(ctx, db, r.Layout, r.Node, view); err != nil {
			return members, view, &ocf.Error{Code: ocf.ErrArgs, Err: err}
		}
	}
	return members, view, nil
}

// Start succeeds although the node is still waiting: a failed start would ban it
// for good, whereas a failed monitor has it try again.
func (r Raft) Start(ctx context.Context) error {
	members, _, err := r.members(ctx)
	if err != nil {
		return err
	}
	for _, db := range ovn.Both {
		if r.runner(db).IsAlive() {
			continue
		}
		if err := errors.Join(r.Servers.Kill(ctx, db), r.Spawn(db)); err != nil {
			return err
		}
	}
	waiting, cancel := share(ctx, 0.8)
	defer cancel()
	began := r.Clock.Now()
	r.await(waiting, time.Hour, func() bool {
		return !slices.ContainsFunc(members[:], func(m raft.Config) bool {
			if status, err := m.Status(waiting); err == nil && !status.Joining {
				return false
			}
			// A restart would only begin a load, a join or a creation anew.
			return !r.isDue(began, peerWait) || m.Process().IsAlive() || m.AskSelf(waiting).Claims
		})
	})
	if !r.runner(ovn.NB).IsAlive() || !r.runner(ovn.SB).IsAlive() {
		return errors.New("a member ended at once; see the log")
	}
	_, err = r.Monitor(ctx)
	r.warn("not ready", err)
	return nil
}

// Stop returns once every daemon has exited.
func (r Raft) Stop(ctx context.Context) error {
	return errors.Join(r.StopMembers(ctx), r.stopDaemons(ctx))
}

// StopMembers ends the processes that run the members, with time for their last snapshots.
func (r Raft) StopMembers(ctx context.Context) (err error) {
	for _, db := range ovn.Both {
		if runner := r.runner(db); runner.IsAlive() {
			err = errors.Join(err, runner.End(ctx, time.Hour))
		}
	}
	return err
}
