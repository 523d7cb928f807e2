package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

// memberCommand is "raft run" with the resource's parameters.
func memberCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "member", Hidden: true, ArgsUsage: "nb|sb",
		Action: func(c *cli.Context) error {
			db, err := parseDB(c.Args().First())
			r := newReplica(w, w.env)
			if err != nil || r.Config.Raft == nil {
				return usageError("a member is for the resource agent to start")
			}
			if err = r.runMember(c.Context, w, db); err != nil {
				r.log.Errorf("%v: %v", db, err)
			}
			return err
		},
	}
}

func (r *replica) runMember(ctx context.Context, w world, db ovn.DB) error {
	asking, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	view, err := r.cluster.View(asking)
	if err != nil {
		return err
	}
	node, err := r.raftNode(asking, db, view)
	if err != nil {
		return err
	}
	return serveMember(ctx, w, node, r.Config.SnapshotInterval)
}
