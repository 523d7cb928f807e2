package main

import (
	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/admin"
)

func raftLeaveCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "leave",
		Usage: "take this node out of the cluster, unless that would cost quorum",
		Description: "It takes a snapshot first. The node stays out until it is started anew, so stop it afterwards.\n\n" +
			"Example: ovndb-ocf raft leave",
		Flags:  changeFlags(),
		Before: takes(0, "no operand"), Action: w.onHost(node.FindOrAssume, raftLeave),
	}
}

func raftLeave(c *cli.Context, w world, h node.Host) error {
	nodes, err := presentNodes(c, h)
	if err != nil {
		return err
	}
	plans, err := admin.PlanLeave(c.Context, nodes)
	if err != nil {
		return err
	} else if len(plans) == 0 {
		w.printf("This node has left already.\n")
		return nil
	}
	for _, plan := range plans {
		w.printf("%v: member %s at %v leaves, and %d members stay.\n", plan.Node.DB, plan.Member.ID, plan.Member.Address, plan.Left)
	}
	if agreed, err := w.consent(c, "Leave?"); !agreed {
		return err
	}
	ctx, cancel := changeContext(c)
	defer cancel()
	err = admin.CarryOutLeaving(ctx, plans, func(plan admin.Removal) { w.printf("%v: this node has left.\n", plan.Node.DB) })
	if err != nil {
		return err
	}
	w.printf("Now stop it and keep it from starting. If it starts again, it joins again.\n")
	return nil
}
