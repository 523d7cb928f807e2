package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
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
		Action: func(c *cli.Context) error { return recoverFile(c, w) },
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
	offset, what, err := chooseState(h, at)
	if err != nil {
		return err
	}
	done := w.progress("writing " + output)
	state, err := h.Before(c.Context, offset)
	switch {
	case err != nil:
	case state.Database == nil || state.IsEmpty():
		err = fmt.Errorf("nothing was written: the database had no rows %s", what)
	case state.Damage != nil:
		err = fmt.Errorf("nothing was written: the database was not sound %s: %w", what, state.Damage)
	default:
		err = dbfile.WriteNew(c.Context, output, state.Database)
	}
	if done(); err != nil {
		return err
	}
	w.printf("Wrote %s: %s as it was %s, with %s.\n", output, state.Schema.Name, what, ovn.CountsIn(state.Database).Brief())
	for _, loss := range h.Losses {
		if loss.IsMissingFrom(state.Database) {
			w.printf("It had %s before the %s at %s; for that state, add: --at %s\n",
				loss.Before.Brief(), loss.Kind, loss.Time.Local().Format(exactTime), loss.Whole.Local().Format(exactTime))
		}
	}
	w.printf("To load it, with its row UUIDs, on the master or with the resource disabled:\n    ovndb-ocf snapshot restore %s\n", status.Word(output))
	return nil
}

// chooseState returns the offset of the first record to leave out.
func chooseState(h *history.History, at moment) (offset int64, what string, err error) {
	if !at.last.IsZero() {
		offset, reaches := h.OffsetAfter(at.last)
		if !reaches {
			return 0, "", fmt.Errorf("the log begins at %s, when the file was created or compacted; try another node's file, or a snapshot",
				h.Points[0].Time.Local().Format(exactTime))
		} else if h.Damage != nil && offset == h.Intact {
			return offset, fmt.Sprintf("before the damage at byte %d", offset), nil
		}
		return offset, "at " + at.first.Local().Format(exactTime), nil
	}
	loss, unhealed := h.Unhealed()
	switch {
	case unhealed:
	case h.Damage != nil:
		return h.Intact, fmt.Sprintf("before the damage at byte %d", h.Intact), nil //nolint:nilerr // damage is what is being salvaged from
	case len(h.Losses) == 0:
		return 0, "", errors.New("the log shows no wipe, collapse or damage; try another node's file, or choose a time with --at")
	default:
		loss = h.Losses[len(h.Losses)-1]
	}
	return loss.Offset, fmt.Sprintf("before the %s at %s", loss.Kind, loss.Time.Local().Format(exactTime)), nil
}
