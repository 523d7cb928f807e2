package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// raftAction runs an action in mode=raft.
func raftAction(ctx context.Context, name string, r *replica) (ocf.Code, error) {
	switch name {
	case "start":
		if err := r.validate(); err != nil {
			return 0, err
		}
		return ocf.Success, r.inRaft().Start(ctx)
	case "stop":
		return ocf.Success, errors.Join(r.dismissSentry(ctx), r.inRaft().Stop(ctx))
	case "monitor", "status":
		return r.inRaft().Monitor(ctx)
	case "notify":
		return ocf.Success, nil
	}
	return ocf.ErrUnimplemented, fmt.Errorf("there is no %s in mode=raft; make the resource a plain clone", name)
}

func (r *replica) inRaft() agent.Raft {
	return agent.Raft{Agent: r.Agent, Layout: r.layout, Spawn: func(db ovn.DB) error {
		return process.Spawn("/proc/self/exe", []string{"ovndb-ocf", "member", db.Short()}, os.Environ())
	}}
}

func (r *replica) raftNode(ctx context.Context, db ovn.DB, view pacemaker.View) (raft.Node, error) {
	config, err := r.Config.Member(ctx, db, r.layout, r.Node, view)
	return raft.Node{
		Config: config, Layout: r.layout, Name: r.Node, Stores: r.vault.Stores(), Log: r.Log,
		Witness: func(ctx context.Context) (*guard.Witness, guard.Node, error) {
			ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
			defer cancel()
			view, err := r.cluster.View(ctx)
			if err == nil {
				err = view.WitnessFault
			}
			return view.Witness, view.LastMaster, err
		},
	}, err
}
