package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
)

// Uninstaller takes a node's resource back to the shell agent.
type Uninstaller struct {
	// Obstacle says what still needs this program, or is nil.
	Obstacle error
	// IsRunning says that there is a cluster to Leave.
	IsRunning bool

	handOver  func(context.Context) error
	client    pacemaker.Client
	view      pacemaker.View
	databases Databases
}

// Uninstaller returns that of this host.
func (h Host) Uninstaller(ctx context.Context) Uninstaller {
	u := Uninstaller{
		IsRunning: h.Fault == nil && h.Resource.ID != "",
		handOver:  h.handOver, client: h.Pacemaker, view: h.View(), databases: h.Databases(),
	}
	var state brake.State
	if u.IsRunning {
		state, _ = h.Brake().State(ctx) // a hold needs an SB that answers
	}
	switch {
	case state.Hold != nil:
		u.Obstacle = errors.New("the brake holds northd; first run ovndb-ocf undo, or ovndb-ocf brake release")
	case h.Config.Raft != nil:
		u.Obstacle = errors.New("the resource has mode=raft, which the shell agent cannot run; go back to active/backup first")
	case h.cib.HasImageResource(h.Resource):
		u.Obstacle = fmt.Errorf("the resource %s needs this program; first run: pcs resource delete %[1]s", h.Resource.ImageResource())
	}
	return u
}

func (h Host) handOver(ctx context.Context) error {
	if _, onHost := h.Bundle(); onHost {
		return h.Pacemaker.UnmarkImageHost(ctx, h.Name)
	}
	r := h.Replica()
	if !r.servers.AreRunning(r.servers.Processes()) {
		return nil
	}
	// The sentry does this too, if there is one.
	return r.Exclusively(ctx, func() error { return r.handOver(ctx) })
}

// Leave removes what only this agent needs from a running cluster, and reports whether no other node runs it.
func (u Uninstaller) Leave(ctx context.Context) (isLast bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	if err := u.handOver(ctx); err != nil {
		return false, fmt.Errorf("hand the replica over: %w", err)
	}
	if len(u.client.WithReports(ctx, u.view).Reports) > 0 {
		return false, nil
	}
	for _, db := range ovn.Both {
		if err := u.removeFollowersRow(ctx, db); err != nil {
			return true, fmt.Errorf("the followers' Connection row stays in %v, because no master took the change: %w", db, err)
		}
	}
	return true, nil
}

func (u Uninstaller) removeFollowersRow(ctx context.Context, db ovn.DB) error {
	master, err := u.databases.dialToWrite(ctx, db)
	if err != nil {
		return err
	}
	defer master.Close()
	return daemon.RemoveFollowersRow(ctx, master, db)
}
