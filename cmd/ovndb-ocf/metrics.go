package main

import (
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

func metricsCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "metrics",
		Usage: "print the status in Prometheus's text format",
		Description: "It is for node_exporter's textfile collector, and exits 0 whatever the cluster's state.\n\n" +
			"Example: ovndb-ocf metrics --output /var/lib/prometheus/node-exporter/ovndb.prom",
		Flags:  []cli.Flag{&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "replace `FILE` in one step, instead of printing"}, resourceFlag()},
		Before: takes(0, "its file from --output"), Action: func(c *cli.Context) error {
			now, err := gatherStatus(c, w, node.ByCounts)
			if err != nil {
				return err
			}
			write := func(out io.Writer) error {
				_, err := io.WriteString(out, now.Metrics(time.Now()))
				return err
			}
			if c.String("output") == "" {
				return write(w.stdout)
			}
			if dbfile.IsDatabase(c.String("output")) {
				return usageError("--output %s is a database", c.String("output"))
			}
			return statefile.Replace(c.String("output"), 0o644, write)
		},
	}
}
