package main

import (
	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
)

func historyCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "history", ArgsUsage: "FILE",
		Usage: "chart the counts over a file's log, and mark each wipe or collapse",
		Description: "The log reaches back to the file's last compaction. It takes no lock, so the file may be in use.\n\n" + fileForms +
			"Example: ovndb-ocf history /var/lib/ovn/ovnnb_db.db",
		Flags:  []cli.Flag{dbFlag(), jsonFlag(), resourceFlag()},
		Before: takes(1, "one FILE"), Action: w.do(showHistory),
	}
}

type historyResult struct {
	Database string          `json:"database"`
	Points   []history.Point `json:"points"`
	Marks    []history.Loss  `json:"marks"`
	Damage   *string         `json:"damage"`
}

func showHistory(c *cli.Context, w world) error {
	h, err := openHistory(c, w)
	if err != nil {
		return err
	}
	defer h.Close()
	if c.Bool("json") {
		return w.printJSON(historyResult{h.Schema.Name, h.Points, h.Losses, describe(h.Contents).Damage})
	}
	if len(h.Points) == 0 {
		w.printf("%s has no transaction in its log.\n", h.Schema.Name)
	} else {
		printChart(w, h)
	}
	for _, loss := range h.Losses {
		w.printLabelled(red, string(loss.Kind), "at %s, from %s to %s", loss.Time.Local().Format(exactTime), loss.Before.Brief(), loss.After.Brief())
		w.printf("    deleted: %s\n", loss.Deleted())
	}
	if h.Damage != nil {
		w.printLabelled(red, "damage", "%v; the log is shown up to there", h.Damage)
	}
	if len(h.Losses) > 0 || h.Damage != nil {
		w.printf("To get back what it had before:\n    ovndb-ocf recover %s --output recovered.db\n", historyOperand(c))
	} else {
		w.printf("There is no wipe or collapse since the file was created or compacted.\n")
	}
	return nil
}
