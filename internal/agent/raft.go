package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// peerWait is how long an action waits for a node that is waiting for its peers.
// Pacemaker may start them only once start has returned.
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

// members goes by what each database's process has left, and so asks no name server.
func (r Raft) members() (members ovn.Pair[raft.Node], known bool) {
	for _, db := range ovn.Both {
		members[db], known = raft.Find(r.Layout, db, false, r.Config.Retention)
		if !known {
			break
		}
	}
	return members, known
}

// Start succeeds although the node still waits for its peers, the CIB or a name server:
// a failed start would ban it for good, whereas a failed monitor has it try again.
func (r Raft) Start(ctx context.Context) error {
	for _, db := range ovn.Both {
		if port := r.Config.Raft.Ports[db]; port == r.Config.Network.Endpoints[db].Port {
			return ocf.Errorf(ocf.ErrArgs, "the client port and the Raft port are both %d", port)
		} else if r.runner(db).IsAlive() {
			continue
		}
		left, _ := raft.RunFile(r.Layout, db)
		if err := errors.Join(r.Servers.Kill(ctx, db), statefile.Remove(left), r.Spawn(db)); err != nil {
			return err
		}
	}
	r.awaitMembers(ctx, 0.8)
	if !r.runner(ovn.NB).IsAlive() || !r.runner(ovn.SB).IsAlive() {
		return errors.New("a member ended at once; see the log")
	}
	_, err := r.judgeNode(ctx)
	r.warn("not ready", err)
	return nil
}

// awaitMembers spends up to a fraction of the action's time on a node that is on its way into the clusters.
func (r Raft) awaitMembers(ctx context.Context, fraction float64) {
	ctx, cancel := share(ctx, fraction)
	defer cancel()
	began := r.Clock.Now()
	r.await(ctx, time.Hour, func() bool {
		members, known := r.members()
		if !known {
			return r.isDue(began, peerWait)
		}
		return !slices.ContainsFunc(members[:], func(m raft.Node) bool {
			if status, err := m.Status(ctx); err == nil && !status.Joining {
				return false
			}
			// A restart would only begin a load, a join or a creation anew.
			return !r.isDue(began, peerWait) || m.Process().IsAlive() || m.AskSelf(ctx).Claims
		})
	})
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
