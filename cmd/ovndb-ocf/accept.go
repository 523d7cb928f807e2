package main

import (
	"context"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

func acceptCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "accept", ArgsUsage: "NODE",
		Usage: "allow one promotion of a copy that the guard holds back",
		Description: "Says what would be lost, and asks. The leave names the exact copy on NODE, and its\n" +
			"promotion uses it up. The other nodes save their copies before they follow.\n\n" +
			"Example: ovndb-ocf accept controller-1",
		Flags:  append(consentFlags(), resourceFlag()),
		Action: func(c *cli.Context) error { return accept(c, w) },
	}
}

func accept(c *cli.Context, w world) error {
	if c.NArg() != 1 {
		return usageError("accept takes one NODE; see: ovndb-ocf accept --help")
	}
	site, err := findSite(c, w)
	if err != nil {
		return err
	}
	view := site.cluster.WithReports(c.Context, site.view())
	node, err := findNode(view, c.Args().First())
	if err != nil {
		return err
	}
	if err := checkAcceptable(view, node); err != nil {
		return err
	}
	election := view.Election()
	election.Now, election.Policy, election.Acceptance = time.Now(), site.config.Policy, nil
	verdicts := election.Decide()
	printCopies(w, view, verdicts)
	if verdicts[node].Outcome == guard.Promote {
		w.printf("\nThe guard does not hold %s back, so there is nothing to accept. If it is not promoted, see: pcs constraint\n", node)
		return nil
	}
	w.printf("\nIf you accept %s:\n", node)
	for _, loss := range election.Losses(node) {
		w.printf("  - %s\n", loss)
	}
	if agreed, err := w.consent(c, fmt.Sprintf("Promote the copy on %s?", node)); !agreed {
		return err
	}
	ctx, cancel := context.WithTimeout(c.Context, clusterTimeout)
	defer cancel()
	// The cluster may have moved on while the operator was thinking.
	if now, err := site.cluster.View(ctx); err != nil {
		return err
	} else if now.Master() != "" {
		return fmt.Errorf("nothing was changed: %s has been promoted in the meantime", now.Master())
	}
	if err := agent.Accept(ctx, site.cluster, node, view.Reports[node].Copy); err != nil {
		return err
	}
	recorder := decisionLog{quietLog{}, site.node, func() string { return newShelf(site, "").stores[0].Dir }}
	recorder.Record(events.Override, view.Reports[node], "an operator accepted the copy on %s (stamp %v, %v)", node, view.Reports[node].Stamp, view.Reports[node].Counts)
	w.printf("Accepted. Pacemaker will now promote %s; see: ovndb-ocf status\n", node)
	return nil
}

func checkAcceptable(view pacemaker.View, node guard.Node) error {
	report, reported := view.Reports[node]
	switch {
	case view.Master() != "":
		return fmt.Errorf("%s is the master, so there is nothing to accept; to take it out of service: pcs node standby %[1]s", view.Master())
	case !view.Quorate && !view.IgnoresQuorum:
		return fmt.Errorf("this partition has no quorum, so nothing can be promoted; see: pcs quorum status")
	case view.WitnessFault != nil:
		return fmt.Errorf("the witness cannot be read: %w; upgrade the agent, or remove it with: crm_attribute -n ovndb-witness -D", view.WitnessFault)
	case !reported:
		return fmt.Errorf("%s has not reported a copy: its replica is stopped, or runs the shell agent; see: pcs status", node)
	case report.Unreadable:
		return fmt.Errorf("on %s, %s; mend that, or move the file away, and restart the resource", node, report.Damage)
	}
	return nil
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
