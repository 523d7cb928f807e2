package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

// timeForms ends the description of a command that takes times.
const timeForms = "A TIME is 14:03, \"10m ago\", now, a date with its year first, RFC 3339, or Unix seconds.\n\n"

func windowFlags(verb string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "since", Usage: verb + " what was done from `TIME` on"},
		&cli.StringFlag{Name: "until", Usage: "leave out what was done after `TIME`"},
		&cli.StringSliceFlag{
			Name:  "only",
			Usage: verb + " only `ROWS`: a name, a UUID, Neutron's ID, a project, an instance, an IP address or a table",
		},
	}
}

// pastFlags say where a command finds the past, if it is given no file.
func pastFlags() []cli.Flag { return append(readingFlags(), resourceFlag(), storeFlag()) }

func (w world) filterOf(c *cli.Context) (filter history.Filter, err error) {
	since, err := w.timeFlag(c, "since")
	if err != nil {
		return filter, err
	}
	until, err := w.timeFlag(c, "until")
	filter.Since, filter.Until = since.first, until.first
	if err == nil && c.IsSet("until") && filter.Until.Before(filter.Since) {
		err = usageError("--until is before --since")
	}
	for _, word := range c.StringSlice("only") {
		word = strings.TrimSpace(word)
		filter.Only = append(filter.Only, word)
		if word == "" {
			err = usageError("--only takes a name, a UUID or a table")
		}
	}
	return filter, err
}

func pastDB(c *cli.Context) ovn.DB {
	db, _ := ovn.Named(c.String("db")) // takes has checked it, and the default is NB
	return db
}

// checkHistory makes a wrong call of a source that cannot be read, and a failure of one that has no rows.
func checkHistory(c *cli.Context, h *history.History, err error) error {
	switch {
	case errors.Is(err, journal.ErrNothing):
		return usageError("%v; give a FILE, or see: %s --help", err, c.Command.HelpName)
	case err != nil:
		return usageError("%v", err)
	case h.Database == nil:
		h.Close()
		return fmt.Errorf("%s is damaged before its first row: %w", cmp.Or(c.Args().First(), "the file"), h.Damage)
	}
	return nil
}

// sourceWords name the same database to another command.
func sourceWords(c *cli.Context) (words string) {
	if c.NArg() > 0 {
		words = " " + status.Word(c.Args().First())
	}
	for _, name := range []string{"db", "dir", "from", "config", "cluster"} {
		if c.IsSet(name) {
			words += " --" + name + " " + status.Word(c.String(name))
		}
	}
	for _, path := range c.StringSlice("identity") {
		words += " --identity " + status.Word(path)
	}
	return words
}

func (w world) printGaps(gaps []history.Gap) {
	for _, gap := range gaps {
		from, to := gap.From.Local().Format(exactTime), gap.To.Local().Format(exactTime)
		if gap.Damaged == "" {
			w.printLabelled(yellow, "gap", "from %s to %s nothing was recorded, so only the sum of those changes is known", from, to)
		} else {
			w.printLabelled(yellow, "gap", "from %s to %s only the sum of the changes is known, because %s is damaged",
				from, to, gap.Damaged)
		}
	}
}

// printCandidates gives for each position the time that names it alone, which is a record's own date.
func (w world) printCandidates(flag string, candidates []history.Candidate) {
	if len(candidates) == 0 {
		return
	}
	w.printLabelled(yellow, "warning", "the clock went back over that time, so it could mean any of these, oldest first:")
	for _, c := range candidates {
		name, where := c.Last, "after the write of that date"
		if flag == "--since" {
			name, where = c.Next, "before the write of that date"
		}
		text := strings.TrimSpace(flag+" "+name.Local().Format(exactTime)) + "  " + where
		if name.IsZero() && c.Last.IsZero() {
			text = "before the first record that was read"
		} else if name.IsZero() {
			text = "after the last record"
		}
		if c.IsChosen {
			text += " (taken)"
		}
		w.printf("    %s\n", text)
	}
}

func (w world) printWindowCandidates(candidates history.Candidates) {
	w.printCandidates("--since", candidates.Since)
	w.printCandidates("--until", candidates.Until)
}
