package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/undo"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/resources"
)

func undoCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "undo", ArgsUsage: "[ID]",
		Usage: "take a loss back in the live NB, and keep all else",
		Description: "With no ID and no time, it undoes the last open loss. --since takes the deletions and the losses of a\n" +
			"time. It shows its plan, asks, saves a snapshot, and applies one transaction. Whatever has been\n" +
			"written since stays. It releases the brake. Run it on any node, or for lost writes on the one\n" +
			"that keeps them.\n\n" + timeForms +
			"Example: ovndb-ocf undo --since \"10m ago\" --only neutron-4f7c1a52",
		Flags: slices.Concat(windowFlags("undo"), consentFlags(), pastFlags(), []cli.Flag{
			nbFlag(), &cli.BoolFlag{Name: "json", Usage: "print the plan as JSON; needs --dry-run"},
			&cli.BoolFlag{Name: "ignore-neutron", Usage: "also bring back the rows that Neutron no longer has"},
		}),
		Before: takesUpTo(1, "one ID of a loss"), Action: w.onHost(node.FindOrAssume, undoLoss),
	}
}

func undoRequest(c *cli.Context, w world) (request undo.Request, err error) {
	request.DB, err = chosenNB(c)
	if err != nil {
		return request, err
	}
	request.ID = lossID(c.Args().First())
	switch {
	case c.Bool("json") && !c.Bool("dry-run"):
		return request, usageError("--json needs --dry-run")
	case c.NArg() > 0 && (len(request.ID) != 8 || strings.Trim(string(request.ID), "0123456789abcdef") != ""):
		return request, usageError("%q is no ID of a loss; see ovndb-ocf losses, or use --since and --only", c.Args().First())
	case c.NArg() > 0 && c.IsSet("since"):
		return request, usageError("undo takes an ID or --since, not both")
	}
	// This may start the command anew in the other program, so it comes before filterOf prints.
	if !c.Bool("ignore-neutron") {
		request.Neutron = w.connectedNeutron()
	}
	filter, err := w.filterOf(c)
	request.Window, request.Only = undo.Window{Since: filter.Since, Until: filter.Until}, filter.Only
	return request, err
}

// undoMemory is about what the undo of a wipe of 220,000 ports holds while it saves its snapshot.
const undoMemory = 340 << 20

func undoLoss(c *cli.Context, w world, h node.Host) error {
	resources.AimBelow(undoMemory)
	request, err := undoRequest(c, w)
	if err != nil {
		return err
	}
	openLogs, closeSource, err := w.pastLog(c, request.DB)
	if err != nil {
		return err
	}
	defer closeSource()
	request.OpenLogs = openLogs
	done := w.progress("planning")
	plan, err := undo.Prepare(c.Context, h, request)
	done()
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return w.printJSON(plan)
	}
	printUndo(w, plan, request.DB)
	if plan.IsIdle() {
		if len(plan.Conflicts) > 0 {
			return errors.New("nothing was changed: no row can come back")
		}
		return nil
	}
	if agreed, err := w.consent(c, "Undo it?"); !agreed {
		return err
	}
	done = w.progress("undoing")
	outcome, err := plan.Run(c.Context)
	done()
	if err != nil {
		return err
	}
	printOutcome(w, plan, outcome)
	return nil
}

func printOutcome(w world, plan *undo.Undo, outcome undo.Outcome) {
	w.printf("Undone: %d rows are back", plan.Rows)
	if others := len(plan.Changes) - plan.Rows; others > 0 {
		w.printf(", and %d others were written", others)
	}
	w.printf(".")
	if outcome.Saved.ID != "" {
		w.printf(" The snapshot %s has the state before.", outcome.Saved.ID)
	}
	w.printf("\n")
	if outcome.Unsaved != nil {
		w.printLabelled(yellow, "warning", "no snapshot has the state before: %v", outcome.Unsaved)
	}
	if outcome.Released {
		w.printf("The brake is released, and stays on.\n")
	}
}

func printUndo(w world, plan *undo.Undo, db ovn.DB) {
	printUndoTitle(w, plan)
	var leftOut []undo.Row
	if plan.Neutron != nil {
		leftOut = plan.Neutron.LeftOut
	}
	if len(plan.Changes)+len(plan.Conflicts)+len(leftOut) == 0 {
		w.printf("Nothing of that is missing, so there is nothing to undo.\n")
	} else {
		printUndoTables(w, plan.Plan)
	}
	printUndoRows(w, yellow, "left out", leftOut)
	if len(leftOut) > 0 {
		w.printf("To bring those back too, add --ignore-neutron.\n")
	}
	printUndoRows(w, yellow, "replaced", plan.Replaced)
	if len(plan.Replaced) > 0 && len(plan.Changes) > 0 {
		w.printf("The newer rows stay, and get what the deleted ones held.\n")
	}
	printUndoRows(w, red, "cannot", plan.Conflicts)
	printUndoWarnings(w, plan, db)
}

func printUndoTitle(w world, plan *undo.Undo) {
	if writes := plan.LostWrites; writes != nil {
		w.printf("Loss %s: %s.\n\n", writes.ID, writes.String())
		return
	}
	what, until, id := "The deletions", "on", ""
	if plan.Loss != nil {
		what, id = "The "+string(plan.Loss.Kind), ", loss "+string(plan.Loss.ID)
	}
	if !plan.Until.IsZero() {
		until = "to " + plan.Until.Local().Format(exactTime)
	}
	w.printf("%s from %s %s%s:\n\n", what, plan.Since.Local().Format(exactTime), until, id)
}

func printUndoTables(w world, plan undo.Plan) {
	rows := [][]string{{"TABLE", "COMES BACK", "CANNOT", "STAYS", "OF THOSE NEWER"}}
	writesOthers := slices.ContainsFunc(plan.Tables, func(t undo.Table) bool { return t.Changed+t.Deleted > 0 })
	if writesOthers {
		rows[0] = append(rows[0], "CHANGED", "DELETED")
	}
	for _, t := range plan.Tables {
		row := []string{t.Table}
		for _, count := range []int{t.ComesBack, t.Cannot, t.Stays, t.Newer, t.Changed, t.Deleted} {
			row = append(row, fmt.Sprint(count))
		}
		rows = append(rows, row[:len(rows[0])])
	}
	if len(rows) > 1 {
		w.printTable(rows)
		w.printf("\n")
	}
	for _, table := range distinct(plan.Changes, func(row undo.Row) string { return row.Table }) {
		ofTable := slices.DeleteFunc(slices.Clone(plan.Changes), func(row undo.Row) bool { return row.Table != table })
		printList(w, table, distinct(ofTable, undoRowName))
	}
	printList(w, "Projects", distinct(plan.Changes, func(row undo.Row) string { return row.Project }))
	printList(w, "Instances", distinct(plan.Changes, func(row undo.Row) string { return row.Instance }))
	if plan.Links > 0 {
		w.printf("Rows that stay get %d references back, such as a port's place in its group.\n", plan.Links)
	}
}

// distinct returns the sorted texts of some rows, without the empty one.
func distinct(rows []undo.Row, textOf func(undo.Row) string) (texts []string) {
	for _, row := range rows {
		if text := textOf(row); text != "" {
			texts = append(texts, text)
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

func printList(w world, label string, texts []string) {
	const shown = 5
	if len(texts) > shown {
		w.printf("%s: %s and %d more\n", label, strings.Join(texts[:shown], ", "), len(texts)-shown)
	} else if len(texts) > 0 {
		w.printf("%s: %s\n", label, strings.Join(texts, ", "))
	}
}

func undoRowName(row undo.Row) string {
	if row.NeutronsName != "" {
		return fmt.Sprintf("%s [%s]", rowName(row.Name, row.UUID), row.NeutronsName)
	}
	return rowName(row.Name, row.UUID)
}

func printUndoRows(w world, colour, label string, rows []undo.Row) {
	for _, row := range rows[:min(len(rows), shownRows)] {
		w.printLabelled(colour, label, "%s %s: %s", row.Table, undoRowName(row), row.Why)
	}
	if len(rows) > shownRows {
		w.printf("  and %d more; --dry-run --json lists all\n", len(rows)-shownRows)
	}
}

func printUndoWarnings(w world, plan *undo.Undo, db ovn.DB) {
	warn := func(format string, args ...any) { w.printLabelled(yellow, "warning", format, args...) }
	if !plan.Began.IsZero() {
		warn("the journal begins at %s; for earlier deletions, try another node or a backup", plan.Began.Local().Format(exactTime))
	}
	w.printGaps(plan.Gaps)
	w.printWindowCandidates(plan.Candidates)
	if plan.Unsaved != "" {
		warn("no snapshot can be saved first: %s", plan.Unsaved)
	}
	isConfirmed := plan.Neutron != nil && plan.Neutron.Doubt == ""
	if isConfirmed && plan.Neutron.Contested > 0 {
		warn("those writes delete or spoil %d rows that Neutron still has, so some of them were a fault", plan.Neutron.Contested)
	}
	if plan.Neutron != nil && !isConfirmed {
		warn("what tenants have deleted since is not left out: %s", plan.Neutron.Doubt)
	}
	switch {
	case db != ovn.NB || len(plan.Changes) == 0:
	case plan.LostWrites != nil && plan.LostWrites.AtMost:
		warn("it is not known where that copy forked, so some of its rows may be ones that were deleted on purpose since")
	case isConfirmed:
	case plan.LostWrites == nil && (plan.Loss == nil || !plan.Loss.IsCertain):
		warn("what was deleted through Neutron's API comes back in NB alone; " +
			"unless you restore Neutron's database too, tenants cannot see or delete it")
	default:
		warn("Neutron may have tried to change these rows meanwhile; afterwards, run: ovndb-ocf neutron check")
	}
	if plan.Held && !plan.Releases {
		w.printf("The brake goes on holding, since not all that it holds for comes back. " +
			"See ovndb-ocf losses, or to end the hold: ovndb-ocf brake release\n")
	} else if plan.Held {
		w.printf("The brake's hold on northd then ends.\n")
	}
}
