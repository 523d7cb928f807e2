package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

func raftRepairCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "repair",
		Usage: "take this node out of a stray cluster, and into the true one",
		Description: "Run it on each stray node. It picks the true cluster by its data, shows what was written only\n" +
			"to the stray one, and asks. The stray file is kept. The server is not restarted.\n\n" +
			"Example: ovndb-ocf raft repair --peers 192.0.2.1,192.0.2.2,192.0.2.3",
		Flags:  mendFlags(&cli.StringSliceFlag{Name: "keep", Usage: "the true cluster's `ID`, where the data does not tell"}),
		Action: func(c *cli.Context) error { return raftRepair(c, w) },
	}
}

func raftRepair(c *cli.Context, w world) error {
	if c.Args().Present() {
		return usageError("raft repair takes no operand")
	}
	keep := strings.Fields(strings.ToLower(strings.Join(c.StringSlice("keep"), " ")))
	s, nodes, err := mendingNodes(c, w)
	if err != nil {
		return err
	}
	plans := make([]raft.Repair, len(nodes))
	var trusted raftguard.Cluster
	var rejoins bool
	var elsewhere error
	for i := range nodes {
		if plans[i], err = nodes[i].PlanRepair(c.Context, keep, trusted); err != nil {
			return fmt.Errorf("nothing was changed: %v: %w", nodes[i].DB, err)
		}
		plan := plans[i]
		w.printf("%v: the true cluster is %v: %s.\n", nodes[i].DB, plan.True, plan.Why)
		for _, stray := range plan.Strays {
			w.printf("%v: cluster %v is a stray.\n", nodes[i].DB, stray)
			trusted = plan.True
			if len(stray) > 1 || !stray.Has(nodes[i].Address) {
				elsewhere = errors.New("a stray cluster remains; run this on its other nodes too")
			}
		}
		if plan.Overrides {
			w.printf("%v: the witness names another cluster, and is changed to this one.\n", nodes[i].DB)
		}
		if rejoins = rejoins || plan.Rejoins || plan.Overrides; plan.Rejoins {
			w.printf("%v: this node saves its file and joins. The true cluster lacks %d of its rows.\n", nodes[i].DB, len(plan.OnlyHere))
			printRows(w, byTable(nodes[i].DB.Name(), plan.OnlyHere), false)
		}
	}
	if !rejoins {
		w.printf("There is nothing to repair on this node.\n")
		return elsewhere
	}
	if agreed, err := w.consent(c, "Repair?"); !agreed {
		return err
	}
	ctx, cancel := mendContext(c)
	defer cancel()
	for i, node := range nodes {
		if plans[i].Overrides {
			if err := s.recordCluster(ctx, node.DB, plans[i].True.ID()); err != nil {
				return err
			}
		}
		if !plans[i].Rejoins {
			continue
		}
		done := w.progress(fmt.Sprintf("joining %v", node.DB))
		mended, err := node.Rejoin(ctx, plans[i].True)
		if done(); err != nil {
			return fmt.Errorf("%v: %w", node.DB, err)
		}
		printMended(w, node, mended, plans[i].True.ID())
	}
	if elsewhere != nil {
		w.warnf("%v", elsewhere)
	}
	return nil
}
