package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parameters"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/watch"
)

func watchCommand(w world) *cli.Command {
	dir := &cli.StringFlag{Name: "dir", Usage: "keep the journal and the events in `DIR` (default: with the snapshots)"}
	return &cli.Command{
		Name:  "watch",
		Usage: "record the journal and work the brake, beside the shell agent or ovn-ctl",
		Description: "It runs in the foreground, and also compares NB with Neutron on a connected host. It writes to the\n" +
			"databases only to record a loss, work the brake and mend. This agent and \"raft run\" do the same\n" +
			"by themselves; beside those it stands by.\n\nExample: ovndb-ocf watch --journal-days 14",
		Flags:  append(journalFlags(), resourceFlag(), dir),
		Before: takes(0, "no operand"), Action: w.onHost(node.FindOrAssume, func(c *cli.Context, _ world, h node.Host) error {
			err := setRetention(c, &h.Config.Journal)
			if err == nil {
				watch.Watch(c.Context, h.Watched(true)...)
			}
			return err
		}),
	}
}

func journalFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "journal-days", Usage: "keep this many `DAYS` of changes; 0 records none (default: 7)"},
		&cli.StringFlag{Name: "journal-max-mb", Usage: "keep at most this many `MEGABYTES` of each database's journal (default: 1024)"},
	}
}

// setRetention reads those flags as the resource's parameters of the same names.
func setRetention(c *cli.Context, retention *journal.Retention) error {
	config := parameters.Config{Journal: *retention}
	for _, parameter := range parameters.All {
		if name := strings.ReplaceAll(parameter.Name, "_", "-"); strings.HasPrefix(name, "journal-") && c.IsSet(name) {
			if err := parameter.Set(&config, strings.TrimSpace(c.String(name))); err != nil {
				return usageError("--%s: %v", name, err)
			}
		}
	}
	*retention = config.Journal
	return nil
}
