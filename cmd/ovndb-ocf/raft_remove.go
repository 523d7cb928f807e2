package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/admin"
)

func raftRemoveCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "remove", ArgsUsage: "MEMBER",
		Usage: "drop a dead member",
		Description: "Run it on a live member. MEMBER is an address, a name or a server ID. It refuses a member that\n" +
			"still runs, and one without which there would be no quorum.\n\n" +
			"Example: ovndb-ocf raft remove 192.0.2.1",
		Flags:  changeFlags(),
		Before: takes(1, "one MEMBER"), Action: w.onHost(node.FindOrAssume, raftRemove),
	}
}

func raftRemove(c *cli.Context, w world, h node.Host) error {
	id, peer, err := admin.ParseMemberName(c.Args().First())
	if err != nil {
		return usageError("%v", err)
	}
	nodes, err := presentNodes(c, h)
	if err != nil {
		return err
	}
	plans, err := admin.PlanRemoval(c.Context, nodes, id, peer)
	if err != nil {
		return err
	}
	if len(plans) == 0 {
		return fmt.Errorf("no member is %q; see: ovndb-ocf raft status", c.Args().First())
	}
	for _, plan := range plans {
		w.printf("%v: member %s at %v goes, and %d members stay.\n", plan.Node.DB, plan.Member.ID, plan.Member.Address, plan.Left)
	}
	if agreed, err := w.consent(c, "Remove it?"); !agreed {
		return err
	}
	ctx, cancel := changeContext(c)
	defer cancel()
	return admin.CarryOutRemovals(ctx, plans, func(plan admin.Removal) { w.printf("%v: removed %s.\n", plan.Node.DB, plan.Member.ID) })
}
