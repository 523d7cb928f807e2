package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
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

const chartWidth, chartHeight = 60, 8

// printChart gives each change the same width, since a wipe takes no time. A
// column that stands for several shows the lowest, so that no loss is hidden.
func printChart(w world, h *history.History) {
	label, value := "ports", func(c guard.Counts) int { return c.Ports }
	if db, _ := ovn.Named(h.Schema.Name); db == ovn.ICNB {
		label, value = "transit switches", func(c guard.Counts) int { return c.Switches }
	} else if db.Side() == ovn.SB {
		label, value = "port bindings", func(c guard.Counts) int { return c.Bindings }
	}
	top, columns, marks := 1, make([]int, chartWidth), []byte(strings.Repeat(" ", chartWidth))
	for i, point := range h.Points {
		top = max(top, value(point.Counts))
		from := i * chartWidth / len(h.Points)
		for x := from; x < max((i+1)*chartWidth/len(h.Points), from+1); x++ {
			if isShared := i > 0 && x == (i-1)*chartWidth/len(h.Points); !isShared || value(point.Counts) < columns[x] {
				columns[x] = value(point.Counts)
			}
		}
		for _, loss := range h.Losses {
			if h.Starts(i, loss) {
				marks[from] = '^'
			}
		}
	}
	w.printf("%s: %s after each of %d changes\n", h.Schema.Name, label, len(h.Points))
	for y := chartHeight; y > 0; y-- {
		line := []byte(strings.Repeat(" ", chartWidth))
		for x, count := range columns {
			if count*chartHeight > top*(y-1) {
				line[x] = '#'
			}
		}
		w.printf("%7s |%s\n", map[int]string{chartHeight: fmt.Sprint(top)}[y], strings.TrimRight(string(line), " "))
	}
	w.printf("%7d +%s\n", 0, strings.Repeat("-", chartWidth))
	if len(h.Losses) > 0 {
		w.printf("%9s%s\n", "", strings.TrimRight(string(marks), " "))
	}
	date := func(t time.Time) string {
		if t.IsZero() {
			return "undated"
		}
		return t.Local().Format(time.RFC3339)
	}
	w.printf("%9s%-30s%30s\n", "", date(h.Points[0].Time), date(h.End()))
	w.printf("Now: %s.\n", h.Points[len(h.Points)-1].Counts.Brief())
}
