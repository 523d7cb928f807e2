package main

import (
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
)

func eventsCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "events",
		Usage: "show this node's promotions, refusals, heals and overrides",
		Description: "The oldest come first. With --json, each has the evidence that it went by.\n\n" +
			"Example: ovndb-ocf events --since 2h",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "since", Usage: "leave out those before `TIME`, such as \"2026-01-01 12:00\" or 2h"},
			jsonFlag(), resourceFlag(), storeFlag(),
		},
		Before: takes(0, "no operand"), Action: w.onHost(node.FindOrAssume, showEvents),
	}
}

func showEvents(c *cli.Context, w world, h node.Host) error {
	since, err := w.timeFlag(c, "since")
	if err != nil {
		return err
	}
	all, err := h.Events().Read()
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(e events.Event) bool { return e.Time.Before(since.first) })
	if c.Bool("json") {
		return w.printJSON(all)
	}
	if len(all) == 0 {
		w.printf("There are no such events in %s.\n", h.Stores()[0].Dir)
	}
	for _, event := range all {
		w.printf("%s  %-9s  %s\n", event.Time.Local().Format(time.RFC3339), event.Kind, oneLine(event.Message))
	}
	return nil
}
