package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// shownTransactions is how many of the latest are listed, unless all are asked for.
const shownTransactions = 100

func historyCommand(w world) *cli.Command {
	allUsage := fmt.Sprintf("list every transaction and row, not the last %d with %d rows of each table", shownTransactions, shownRows)
	return &cli.Command{
		Name: "history", ArgsUsage: "[FILE]",
		Usage: "chart the counts and mark each loss, or list what was done to some rows and by whom",
		Description: "With no FILE it reads this node's journal, and charts the last day. A file's log reaches back to\n" +
			"its last compaction. --since, --until and --only also list each transaction with its comment.\n\n" + timeForms + fileForms +
			"Example: ovndb-ocf history --only 6c1a3f0e --since \"2h ago\"",
		Flags: slices.Concat(windowFlags("list"), pastFlags(), []cli.Flag{
			dbFlag(), jsonFlag(), &cli.BoolFlag{Name: "all", Usage: allUsage},
		}),
		Before: takesUpTo(1, "at most one FILE"), Action: w.do(showHistory),
	}
}

type historyResult struct {
	Database string          `json:"database"`
	Points   []history.Point `json:"points"`
	Marks    []history.Loss  `json:"marks"`
	Damage   *string         `json:"damage"`
	Gaps     []history.Gap   `json:"gaps"`
	// Candidates are there if the clock went back over --since or --until.
	Candidates history.Candidates `json:"candidates,omitzero"`
	// Transactions are there if a filter is given.
	Transactions []history.Transaction `json:"transactions,omitzero"`
}

func showHistory(c *cli.Context, w world) error {
	filter, err := w.filterOf(c)
	if err != nil {
		return err
	}
	openLogs, closeSource, err := w.sourceLog(c)
	if err != nil {
		return err
	}
	defer closeSource()
	var result historyResult
	if c.IsSet("since") || c.IsSet("until") || c.IsSet("only") {
		result, err = listTransactions(c, w, openLogs, filter)
		if err != nil {
			return err
		}
	} else if c.NArg() == 0 {
		filter.Since = time.Now().Add(-24 * time.Hour)
	}
	if !c.IsSet("only") {
		done := w.progress("reading")
		h, err := history.Open(c.Context, openLogs, filter.Since, filter.Until)
		done()
		if err := checkHistory(c, h, err); err != nil {
			return err
		}
		defer h.Close()
		h.Narrow(filter.Since, filter.Until)
		result.Database, result.Points, result.Marks = h.Schema.Name, h.Points, h.Losses
		result.Damage, result.Gaps = describe(h.Contents).Damage, h.Gaps
		if !c.Bool("json") {
			printHistory(c, w, h, filter.Until)
		}
	}
	return w.finish(c, result, true, func() {
		w.printGaps(result.Gaps)
		w.printWindowCandidates(result.Candidates)
	})
}

func listTransactions(c *cli.Context, w world, openLogs history.Opener, filter history.Filter) (result historyResult, err error) {
	if !c.Bool("all") && !c.Bool("json") {
		filter.Most = shownTransactions
	}
	done := w.progress("reading")
	listing, err := history.List(c.Context, openLogs, filter)
	done()
	if err != nil {
		return result, checkHistory(c, nil, err)
	}
	result = historyResult{Database: listing.Database, Gaps: listing.Gaps, Candidates: listing.Candidates}
	result.Transactions = append([]history.Transaction{}, listing.Transactions...)
	if listing.Damage != nil {
		result.Damage = new(listing.Damage.Error())
		w.warnf("the file is damaged %v, and is read up to there", listing.Damage)
	}
	if c.Bool("json") {
		return result, nil
	}
	if listing.Omitted > 0 {
		w.printf("%d earlier transactions are left out; --all lists them.\n", listing.Omitted)
	} else if len(listing.Transactions) == 0 {
		w.printf("No such transaction is on record. What was read begins at %s.\n", listing.Began.Local().Format(exactTime))
	}
	for _, t := range listing.Transactions {
		comment := cmp.Or(t.Comment, "(no comment)")
		if t.Sum != "" {
			comment = "(the sum of a " + t.Sum + ")"
		}
		w.printf("%s  %.300s\n", t.Time.Local().Format(exactTime), oneLine(comment))
		printRows(w, t.Tables, c.Bool("all"))
		w.printf("\n")
	}
	return result, nil
}

func printHistory(c *cli.Context, w world, h *history.History, until time.Time) {
	switch {
	case len(h.Points) == 0:
		w.printf("%s has no transaction in its log.\n", h.Schema.Name)
	case c.NArg() == 0:
		printChart(w, h, cmp.Or(until, time.Now()))
	default:
		printChart(w, h, cmp.Or(until, h.End()))
	}
	for _, loss := range h.Losses {
		at := loss.Time.Local().Format(exactTime)
		w.printLabelled(red, string(loss.Kind), "at %s, from %s to %s", at, loss.Before.Brief(), loss.After.Brief())
		w.printf("    deleted: %s\n", loss.Deleted())
	}
	if h.Damage != nil {
		w.printLabelled(red, "damage", "%v; the log is shown up to there", h.Damage)
	}
	switch {
	case len(h.Losses) > 0 && c.NArg() == 0 && pastDB(c).Side() == ovn.NB:
		w.printf("To bring back what the last one took:\n    ovndb-ocf undo%s\n", sourceWords(c))
	case len(h.Losses) > 0 || h.Damage != nil:
		w.printf("To get back what it had before:\n    ovndb-ocf recover%s --output recovered.db\n", sourceWords(c))
	default:
		w.printf("There is no wipe or collapse in that time.\n")
	}
}
