package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/restore"
	"github.com/ovndb-ocf/ovndb-ocf/internal/undo"
)

func undoCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "undo",
		Usage: "bring deleted rows back into the live NB, and keep all else",
		Description: "With no time, it undoes the last loss. It shows its plan, asks, saves a snapshot, and applies one\n" +
			"transaction. Rows get their old UUIDs and places. It releases the brake. Run it on any node.\n\n" + timeForms +
			"Example: ovndb-ocf undo --since \"10m ago\" --only neutron-4f7c1a52",
		Flags: slices.Concat(windowFlags("undo"), consentFlags(), pastFlags(), []cli.Flag{
			&cli.StringFlag{Name: "db", Usage: "the `DATABASE`, nb or ic-nb (default: nb)"},
			&cli.BoolFlag{Name: "json", Usage: "print the plan as JSON; needs --dry-run"},
		}),
		Before: takes(0, "what it undoes from --since and --only"), Action: w.onHost(node.FindOrAssume, undoDeletions),
	}
}

func undoDeletions(c *cli.Context, w world, h node.Host) error {
	db := pastDB(c)
	if db.Side() != ovn.NB {
		return usageError("--db takes nb or ic-nb; northd fills SB from NB")
	} else if c.Bool("json") && !c.Bool("dry-run") {
		return usageError("--json needs --dry-run")
	}
	filter, err := w.filterOf(c)
	if err != nil {
		return err
	}
	source, closeSource, err := w.pastLog(c, db)
	if err != nil {
		return err
	}
	defer closeSource()
	done := w.progress("planning")
	plan, err := restore.PlanUndo(c.Context, h, db, source, undo.Window{Since: filter.Since, Until: filter.Until}, filter.Only)
	if done(); err != nil {
		return err
	} else if c.Bool("json") {
		return w.printJSON(plan)
	}
	if printUndo(w, plan); plan.Rows == 0 && !plan.Releases {
		if len(plan.Conflicts) > 0 {
			return errors.New("nothing was changed: no row can come back")
		}
		return nil
	} else if agreed, err := w.consent(c, "Undo it?"); !agreed {
		return err
	}
	done = w.progress("undoing")
	saved, err := plan.Run(c.Context, h)
	if done(); err != nil {
		return err
	}
	if w.printf("Undone: %d rows are back.", plan.Rows); saved.ID != "" {
		w.printf(" The snapshot %s has the state before.", saved.ID)
	}
	if w.printf("\n"); plan.Releases {
		w.printf("The brake is released, and stays on.\n")
	}
	if db == ovn.NB {
		w.printf("If the rows were deleted behind Neutron's back, as its sync tool does, Neutron's database needs nothing.\n" +
			"If they were deleted through Neutron's API, restore that database too; its sync tool would delete them again.\n" +
			"To compare the two, run neutron-ovn-db-sync-util with --ovn-neutron_sync_mode log.\n")
	}
	return nil
}

func printUndo(w world, plan restore.Undo) {
	what, until := "The deletions", "on"
	if plan.Loss != nil {
		what = "The " + string(plan.Loss.Kind)
	}
	if !plan.Until.IsZero() {
		until = "to " + plan.Until.Local().Format(exactTime)
	}
	w.printf("%s from %s %s:\n\n", what, plan.Since.Local().Format(exactTime), until)
	rows := [][]string{{"TABLE", "COMES BACK", "CANNOT", "STAYS", "OF THOSE NEWER"}}
	for _, t := range plan.Tables {
		rows = append(rows, []string{t.Table, fmt.Sprint(t.ComesBack), fmt.Sprint(t.Cannot), fmt.Sprint(t.Stays), fmt.Sprint(t.Newer)})
	}
	if len(plan.Tables) == 0 {
		w.printf("No such row is missing, so there is nothing to undo.\n")
	} else {
		w.printTable(rows)
		w.printf("\nRows that stay get %d references back, such as a port's place in its group. Nothing else in them changes.\n", plan.Links)
	}
	printUndoRows(w, yellow, "replaced", plan.Replaced)
	if len(plan.Replaced) > 0 && plan.Rows > 0 {
		w.printf("The newer rows stay, and get what the deleted ones held.\n")
	}
	printUndoRows(w, red, "cannot", plan.Conflicts)
	if !plan.Began.IsZero() {
		w.printLabelled(yellow, "warning", "the journal begins at %s; for earlier deletions, try another node or a backup", plan.Began.Local().Format(exactTime))
	}
	w.printGaps(plan.Gaps)
	w.printWindowCandidates(plan.Candidates)
	if plan.Held && !plan.Releases {
		w.printf("The brake goes on holding, since not all that it holds for comes back. To end that, run: ovndb-ocf brake release\n")
	} else if plan.Held {
		w.printf("The brake's hold on northd then ends.\n")
	}
}

func printUndoRows(w world, colour, label string, rows []undo.Row) {
	for _, row := range rows[:min(len(rows), shownRows)] {
		w.printLabelled(colour, label, "%s %s: %s", row.Table, rowName(row.Name, row.UUID), row.Why)
	}
	if len(rows) > shownRows {
		w.printf("  and %d more; --dry-run --json lists all\n", len(rows)-shownRows)
	}
}
