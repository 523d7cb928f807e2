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
		Name: "accept", ArgsUsage: "NODE",
		Usage: "allow one promotion of a copy that the guard holds back",
		Description: "Says what would be lost, and asks. The acceptance names the exact copy on NODE, and its\n" +
			"promotion uses it up. The other nodes save their copies before they follow.\n\n" +
			"Example: ovndb-ocf accept controller-1",
		Flags:  append(consentFlags(), resourceFlag()),
		Before: takes(1, "one NODE"), Action: w.onHost(node.Find, accept),
	}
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
