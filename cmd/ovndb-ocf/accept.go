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
		Usage: "allow one promotion of a copy that the guard holds back, or say that a loss was meant",
		Description: "Says what would be lost, and asks. The acceptance names the exact copy on NODE, and its\n" +
			"promotion uses it up. The other nodes save their copies before they follow.\n\n" +
			"With --loss it ends a loss's alarm on every node, and the brake's hold if that is for the loss.\n" +
			"A snapshot that holds lost writes may then be pruned.\n\n" +
			"Example: ovndb-ocf accept controller-1",
		Flags: append(
			consentFlags(), resourceFlag(),
			&cli.StringFlag{Name: "loss", Usage: "accept the loss with this `ID`, as status and losses give it"},
		),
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
	id := lossID(c.String("loss"))
	plan, err := node.PlanLossAcceptance(c.Context, h.AllLosses(), h.Brake(), id)
	if err != nil {
		return err
	}
	if !plan.IsOpen() {
		w.printf("The loss %s is no longer open.\n", id)
		return nil
	}
	question := printLoss(w, plan)
	if plan.IsHeld {
		w.printf("The brake holds for it.\n")
		return releaseBrake(c, w, h)
	}
	agreed, err := w.consent(c, question)
	if !agreed {
		return err
	}
	if err := plan.CarryOut(c.Context); err != nil {
		return err
	}
	w.printf("Dismissed.\n")
	return nil
}

func printLoss(w world, plan node.LossAcceptance) (question string) {
	if writes := plan.Writes; writes != nil {
		w.printf("Loss %s: %s.\n", writes.ID, writes.String())
		return "Do without those writes, and let that snapshot be pruned?"
	}
	record := plan.Record
	at := record.Time.Local().Format(exactTime)
	w.printf("Loss %s: %v lost %s at %s, which reaches %d ports.\n", record.ID, plan.DB, record.Deleted(), at, record.Ports)
	return "Was it meant?"
}

func accept(c *cli.Context, w world, h node.Host) error {
	name, err := h.FindPeer(c.Args().First())
	if err != nil {
		return usageError("%v", err)
	}
	plan, err := h.Acceptor().Plan(c.Context, name)
	if err != nil {
		return err
	}
	printCopies(w, plan.View, plan.Verdicts)
	if !plan.IsNeeded() {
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
	err = h.Acceptor().Accept(c.Context, plan)
	if err == nil {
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
