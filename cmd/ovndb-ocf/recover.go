package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/status"
)

func recoverCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "recover", ArgsUsage: "[FILE]",
		Usage: "write the state before the last wipe, or at a time, to a new file",
		Description: "With no FILE it reads this node's journal. It never overwrites a file. From a damaged one it\n" +
			"salvages what precedes the damage. The result is a standalone file with the same row UUIDs.\n\n" + timeForms + fileForms +
			"Example: ovndb-ocf recover --at 14:03:05 --output nb.db",
		Flags: append(pastFlags(),
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "the new `FILE`"},
			&cli.StringFlag{Name: "at", Usage: "the `TIME` (default: before the last loss)"},
			dbFlag(),
		),
		Before: takesUpTo(1, "at most one FILE"), Action: w.do(recoverFile),
	}
}

func recoverFile(c *cli.Context, w world) error {
	output := c.String("output")
	at, err := w.timeFlag(c, "at")
	if err != nil {
		return err
	} else if output == "" {
		return usageError("--output FILE is missing; see: ovndb-ocf recover --help")
	} else if _, err := os.Lstat(output); !errors.Is(err, fs.ErrNotExist) {
		return usageError("%s exists, and is never overwritten; choose another --output", output)
	}
	source, closeSource, err := w.sourceOf(c)
	if err != nil {
		return err
	}
	defer closeSource()
	done := w.progress("reading")
	h, err := history.OpenFor(c.Context, source, at.instant())
	done()
	if err := checkHistory(c, h, err); err != nil {
		return err
	}
	defer h.Close()
	choice, err := h.Choose(at.instant())
	if err != nil {
		return err
	}
	what := "at " + at.first.Local().Format(exactTime)
	if choice.Loss != nil {
		what = fmt.Sprintf("before the %s at %s", choice.Loss.Kind, choice.Loss.Time.Local().Format(exactTime))
	} else if choice.IsSalvage {
		what = fmt.Sprintf("before the damage at byte %d", h.Intact)
	}
	done = w.progress("writing " + output)
	state, err := h.Write(c.Context, choice, output)
	if done(); err != nil {
		return fmt.Errorf("nothing was written of the state %s: %w", what, err)
	}
	w.printf("Wrote %s: %s as it was %s, with %s.\n", output, state.Schema.Name, what, ovn.CountsIn(state.Database).Brief())
	if choice.Gap != nil {
		w.printGaps([]history.Gap{*choice.Gap})
	}
	w.printCandidates("--at", choice.Candidates)
	for _, loss := range h.Losses {
		if loss.IsMissingFrom(state.Database) {
			w.printf("It had %s before the %s at %s; for that state, add: --at %s\n",
				loss.Before.Brief(), loss.Kind, loss.Time.Local().Format(exactTime), loss.Whole.Local().Format(exactTime))
		}
	}
	w.printf("To load it, with its row UUIDs, on the master or with the resource disabled:\n    ovndb-ocf snapshot restore %s\n", status.Word(output))
	return nil
}
