package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/restore"
)

func restoreCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "restore", ArgsUsage: "[SNAPSHOT | FILE [FILE]]",
		Usage: "put NB and SB back as they were, from the journal, a snapshot, files or a backup",
		Description: "--from or --config names a backup. With no source it reads this node's journal.\n" +
			"Without --at it takes the source's last state, and stops at a\n" +
			"loss that is still open; of the journal it takes the state before that loss. It shows its plan, asks, and saves\n" +
			"what it replaces. Rows keep their UUIDs. Run it on the master, or on any node if there is none or under Raft.\n\n" +
			timeForms + fileForms + "Example: ovndb-ocf restore --at 14:03",
		Flags: slices.Concat(restoreFlags(), []cli.Flag{
			storeFlag(), &cli.StringFlag{Name: "db", Usage: "restore only this `DATABASE`: nb, sb, ic-nb or ic-sb; ic-nb is with its SB"},
		}),
		Before: takesUpTo(2, "one SNAPSHOT, or one or two files"),
		Action: w.do(func(c *cli.Context, w world) error {
			chosen, _ := chosenDBs(c) // takes has checked it
			return restoreState(c, w, past.WantOf(chosen))
		}),
	}
}

func restoreFlags() []cli.Flag {
	return slices.Concat(readingFlags(), []cli.Flag{
		&cli.StringFlag{Name: "at", Usage: "restore the state at `TIME` (default: the latest)"},
		&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write files into `DIR`, and leave the cluster alone"},
		&cli.StringFlag{Name: "node", Usage: "of a backup, use only what this `NODE` has shipped"},
		resourceFlag(),
	}, consentFlags(), accessFlags())
}

// restoreState restores onto this node's cluster, or into --output.
func restoreState(c *cli.Context, w world, want past.Want) error {
	request := restore.Request{Want: want, FindHost: func() (node.Host, error) { return w.findHost(c, node.FindOrAssume) }}
	if c.IsSet("output") {
		request.Output = new(c.String("output"))
	}
	target, want, err := request.Target()
	if err != nil {
		return err
	}
	plan, err := planRestore(c, w, want, target)
	if err != nil {
		return err
	}
	defer plan.close()
	printState(w, plan.State)
	if plan.State.Schema != "" && len(want.DBs) > 1 && plan.State.Paths[ovn.SB] == "" {
		w.printLabelled(yellow, "warning", "%s has no SB of that time; northd fills it from NB", plan.State.Name)
	}
	printPlan(w, plan.Plan)
	if !plan.IsHarmless || c.Bool("dry-run") {
		if agreed, err := w.consent(c, "Restore it?"); !agreed {
			return err
		}
	}
	done := w.progress("restoring")
	outcome, err := plan.Run(c.Context)
	done()
	w.printLines(outcome)
	return err
}

// restorePlan keeps its source open.
type restorePlan struct {
	restore.Plan
	closeSource func()
}

func (p restorePlan) close() {
	p.Close()
	p.closeSource()
}

func planRestore(c *cli.Context, w world, want past.Want, target restore.Target) (plan restorePlan, err error) {
	at, err := w.timeFlag(c, "at")
	if err != nil {
		return plan, err
	}
	want.At = at.instant()
	source, closeSource, err := w.sourceOf(c, want.DBs...)
	if err != nil {
		return plan, err
	}
	done := w.progress("planning")
	plan.Plan, err = restore.NewPlan(c.Context, source, want, target)
	done()
	if err != nil {
		closeSource()
		return plan, explainNoState(c, err)
	}
	plan.closeSource = closeSource
	return plan, nil
}

// explainNoState adds the time to give next.
func explainNoState(c *cli.Context, err error) error {
	if loss, isLoss := errors.AsType[history.LossError](err); isLoss {
		return fmt.Errorf("nothing was changed: %w\nFor the moment before, add: --at %s\nIf the deletion was meant, add: --at now",
			err, loss.Whole.Local().Format(exactTime))
	}
	if spoiled, isSpoiled := errors.AsType[backup.SpoiledError](err); isSpoiled {
		lastGood := spoiled.LastGood.Local().Format(exactTime)
		return fmt.Errorf("nothing was changed: %w\nFor the last good moment, add: --at %s", err, lastGood)
	}
	if errors.As(err, new(past.UnreadableError)) {
		return checkHistory(c, nil, err)
	}
	return fmt.Errorf("nothing was changed: %w", err)
}

// printState says which state was found, unless that is the files as they are.
func printState(w world, s past.State) {
	switch {
	case s.Lineage != "":
		w.printf("Cluster %v, as %s had it %s: %v\n", s.Lineage, s.Node, s.When(), s.Counts)
	case s.Schema != "":
		w.printf("The state in %s %s: %v\n", s.Name, s.When(), s.Counts)
	}
	printDoubts(w, s)
}

func printDoubts(w world, s past.State) {
	for _, fault := range s.Faults {
		w.printLabelled(red, "fault", "%v", &fault)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Unencrypted)) {
		const format = "%d of the segments from %s are not encrypted; check that its backup.conf has a recipient"
		w.printLabelled(yellow, "warning", format, s.Unencrypted[name], name)
	}
	if s.Choice.Gap != nil {
		w.printGaps([]history.Gap{*s.Choice.Gap})
	}
	w.printCandidates("--at", s.Choice.Candidates)
	for _, loss := range s.OpenLosses {
		w.printf("It had %s before the %s at %s; for that state, add: --at %s\n",
			loss.Before.Brief(), loss.Kind, loss.Time.Local().Format(exactTime), loss.Whole.Local().Format(exactTime))
	}
}

func printPlan(w world, plan restore.Plan) {
	if plan.Present != "" {
		w.printf("Now %s\n", plan.Present)
	}
	if plan.Wanted != "" {
		w.printf("From %s: %s\n\n", plan.State.Name, plan.Wanted)
		printEffects(w, plan.Effects)
		w.printf("\n")
	}
	w.printLines(plan.Remarks)
}

func printEffects(w world, effects restore.Effects) {
	rows := [][]string{{"DATABASE", "TABLE", "COMES BACK", "CHANGES", "IS DELETED"}}
	for _, e := range effects {
		deleted, joint := fmt.Sprint(e.Deleted), ", such as "
		for _, name := range e.Examples {
			if len(deleted) < 50 {
				deleted, joint = fmt.Sprintf("%s%s%.50s", deleted, joint, name), ", "
			}
		}
		rows = append(rows, []string{e.DB.String(), e.Table, fmt.Sprint(e.ComesBack), fmt.Sprint(e.Changes), deleted})
	}
	if len(effects) == 0 {
		rows = [][]string{{"No row differs."}}
	}
	w.printTable(rows)
}
