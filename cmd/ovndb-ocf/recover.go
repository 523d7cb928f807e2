package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/status"
)

func recoverCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "recover", ArgsUsage: "FILE",
		Usage: "write the state before the last wipe, or at a time, to a new file",
		Description: "It never touches FILE, and never overwrites another. From a damaged file it salvages what\n" +
			"precedes the damage. The result is a standalone file with the same row UUIDs.\n\n" + fileForms +
			"Example: ovndb-ocf recover ovnnb_db.db --output nb.db --at \"2026-01-31 12:00:05\"",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "the new `FILE`"},
			&cli.StringFlag{Name: "at", Usage: "the `TIME`: a date with its year first, an age such as 2h, or now"},
			dbFlag(), resourceFlag(),
		},
		Before: takes(1, "one FILE"), Action: w.do(recoverFile),
	}
}

func recoverFile(c *cli.Context, w world) error {
	output := c.String("output")
	at, err := timeFlag(c, "at")
	if err != nil {
		return err
	} else if output == "" {
		return usageError("--output FILE is missing; see: ovndb-ocf recover --help")
	} else if _, err := os.Lstat(output); !errors.Is(err, fs.ErrNotExist) {
		return usageError("%s exists, and is never overwritten; choose another --output", output)
	}
	h, err := openHistory(c, w)
	if err != nil {
		return err
	}
	defer h.Close()
	choice, err := h.Choose(at.last)
	if err != nil {
		return err
	}
	what := "at " + at.first.Local().Format(exactTime)
	if choice.Loss != nil {
		what = fmt.Sprintf("before the %s at %s", choice.Loss.Kind, choice.Loss.Time.Local().Format(exactTime))
	} else if choice.IsSalvage {
		what = fmt.Sprintf("before the damage at byte %d", choice.Offset)
	}
	done := w.progress("writing " + output)
	state, err := h.Write(c.Context, choice, output)
	if done(); err != nil {
		return fmt.Errorf("nothing was written of the state %s: %w", what, err)
	}
	w.printf("Wrote %s: %s as it was %s, with %s.\n", output, state.Schema.Name, what, ovn.CountsIn(state).Brief())
	for _, loss := range h.Losses {
		if loss.IsMissingFrom(state) {
			w.printf("It had %s before the %s at %s; for that state, add: --at %s\n",
				loss.Before.Brief(), loss.Kind, loss.Time.Local().Format(exactTime), loss.Whole.Local().Format(exactTime))
		}
	}
	w.printf("To load it, with its row UUIDs, on the master or with the resource disabled:\n    ovndb-ocf snapshot restore %s\n", status.Word(output))
	return nil
}
