package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/admin"
)

func raftRepairCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "repair",
		Usage: "take this node out of a stray cluster, and into the true one",
		Description: "Run it on each stray node. It picks the true cluster by its data, shows what was written only\n" +
			"to the stray one, and asks. The stray file is kept. The server is not restarted.\n\n" +
			"Example: ovndb-ocf raft repair --peers 192.0.2.1,192.0.2.2,192.0.2.3",
		Flags:  changeFlags(&cli.StringSliceFlag{Name: "keep", Usage: "the true cluster's `ID`, where the data does not tell"}),
		Before: takes(0, "no operand"), Action: w.onHost(node.FindOrAssume, raftRepair),
	}
}

func raftRepair(c *cli.Context, w world, h node.Host) error {
	nodes, err := presentNodes(c, h)
	if err != nil {
		return err
	}
	keep := strings.Fields(strings.ToLower(strings.Join(c.StringSlice("keep"), " ")))
	plans, err := admin.PlanRepair(c.Context, nodes, keep)
	for _, plan := range plans {
		printRepair(w, plan.Node.DB, plan)
	}
	if err != nil {
		return err
	}
	var elsewhere error
	if slices.ContainsFunc(plans, admin.Repair.LeavesStrays) {
		elsewhere = errors.New("a stray cluster remains; run this on its other nodes too")
	}
	if !slices.ContainsFunc(plans, admin.Repair.HasWorkHere) {
		w.printf("There is nothing to repair on this node.\n")
		return elsewhere
	}
	if agreed, err := w.consent(c, "Repair?"); !agreed {
		return err
	}
	ctx, cancel := changeContext(c)
	defer cancel()
	if err := admin.CarryOutRepairs(ctx, plans, w.planProgress("joining")); err != nil {
		return err
	}
	if elsewhere != nil {
		w.warnf("%v", elsewhere)
	}
	return nil
}

func printRepair(w world, db ovn.DB, plan admin.Repair) {
	w.printf("%v: the true cluster is %v: %s.\n", db, plan.True, plan.Why)
	for _, stray := range plan.Strays {
		w.printf("%v: cluster %v is a stray.\n", db, stray)
	}
	if plan.Overrides {
		w.printf("%v: the witness names another cluster, and is changed to this one.\n", db)
	}
	if plan.Rejoins {
		w.printf("%v: this node saves its file and joins. The true cluster lacks %d of its rows.\n", db, len(plan.OnlyHere))
		printRows(w, dbfile.ByTable(db.Name(), plan.OnlyHere), false)
	}
}
