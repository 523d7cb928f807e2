package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/admin"
)

func raftElectionTimerCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "election-timer", ArgsUsage: "MILLISECONDS",
		Usage: "change the cluster's election timer",
		Description: "Run it on any member. The timer rises by the doublings that the server allows, and stays\n" +
			"through restarts, joins and \"raft recover\".\n\n" +
			"Example: ovndb-ocf raft election-timer --db sb 16000",
		Flags:  memberFlags(waitFlags()...),
		Before: takes(1, "one time in MILLISECONDS"), Action: w.onHost(node.FindOrAssume, raftElectionTimer),
	}
}

func raftElectionTimer(c *cli.Context, w world, h node.Host) error {
	var wanted raft.Config
	if err := wanted.SetElectionTimer(c.Args().First()); err != nil {
		return usageError("%q: %v", c.Args().First(), err)
	}
	return onEachMember(c, h, func(ctx context.Context, n raft.Node) error {
		err := admin.StepElectionTimer(ctx, n, int64(wanted.ElectionTimer), func(now int64) { w.printf("%v: %d ms\n", n.DB, now) })
		if err == nil {
			w.printf("%v: the election timer is %d ms.\n", n.DB, wanted.ElectionTimer)
		}
		return err
	})
}
