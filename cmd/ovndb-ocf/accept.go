package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

func acceptCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "accept", ArgsUsage: "NODE | --loss ID",
		Usage: "allow one promotion of a copy that the guard holds back, or dismiss lost writes",
		Description: "Says what would be lost, and asks. The acceptance names the exact copy on NODE, and its\n" +
			"promotion uses it up. The other nodes save their copies before they follow.\n\n" +
			"With --loss it changes no network. It ends the alarm about writes that a failover has lost, on\n" +
			"every node, and the snapshot that holds them may then be pruned.\n\n" +
			"Example: ovndb-ocf accept controller-1",
		Flags: append(consentFlags(), resourceFlag(), &cli.StringFlag{Name: "loss", Usage: "dismiss the lost writes with this `ID`, as status gives it"}),
		Before: func(c *cli.Context) error {
			if c.IsSet("loss") {
				return takes(0, "no NODE with --loss")(c)
			}
			return takes(1, "one NODE")(c)
		},
		Action: func(c *cli.Context) error {
			if c.IsSet("loss") {
				return w.onHost(node.FindOrAssume, acceptLoss)(c)
			}
			return w.onHost(node.Find, accept)(c)
		},
	}
}

func acceptLoss(c *cli.Context, w world, h node.Host) error {
	loss, err := h.FindLoss(c.Context, c.String("loss"))
	if err != nil {
		return err
	}
	w.printf("Loss %s: %s.\n", loss.ID, loss.String())
	agreed, err := w.consent(c, "Do without those writes, and let that snapshot be pruned?")
	if !agreed {
		return err
	}
	if err := h.DismissLoss(c.Context, loss); err != nil {
		return err
	}
	w.printf("Dismissed.\n")
	return nil
}

func accept(c *cli.Context, w world, h node.Host) error {
	name, err := h.FindPeer(c.Args().First())
	if err != nil {
		return usageError("%v", err)
	}
	plan, err := h.PlanAccept(c.Context, name)
	if err != nil {
		return err
	}
	printCopies(w, plan.View, plan.Verdicts)
	if plan.Verdicts[name].Outcome == guard.Promote {
		w.printf("\nThe guard does not hold %s back, so there is nothing to accept. If it is not promoted, see: pcs constraint\n", name)
		return nil
	}
	w.printf("\nIf you accept %s:\n", name)
	for _, loss := range plan.Losses {
		w.printf("  - %s\n", loss)
	}
	if agreed, err := w.consent(c, fmt.Sprintf("Promote the copy on %s?", name)); !agreed {
		return err
	}
	if err = h.Accept(c.Context, plan); err == nil {
		w.printf("Accepted. Pacemaker will now promote %s; see: ovndb-ocf status\n", name)
	}
	return err
}

func printCopies(w world, view pacemaker.View, verdicts map[guard.Node]guard.Verdict) {
	if witness := view.Witness; witness != nil {
		w.printf("The cluster last had, on %s in term %d: %v\n", witness.Master, witness.Term, witness.Counts)
	} else if view.LastMaster != "" {
		w.printf("The last master was %s; the shell agent left no record of its size.\n", view.LastMaster)
	}
	for _, node := range view.Nodes() {
		report, reported := view.Reports[node]
		if !reported {
			if view.Hosts[node].MayRun {
				w.printf("%s: no report\n", node)
			}
			continue
		}
		w.printf("%s: stamp %v, %v\n", node, report.Stamp, report.Counts)
		for _, reason := range verdicts[node].Reasons {
			w.printf("    %s (%s): %s\n", verdicts[node].Outcome, reason.Code, reason.Message)
		}
	}
}
