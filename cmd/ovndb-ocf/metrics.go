package main

import (
	"context"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// metricsInterval is the longest time between two rounds of --watch.
const metricsInterval = time.Minute

func metricsCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "metrics",
		Usage: "print the status in Prometheus's text format",
		Description: "With --listen, Prometheus scrapes it. With --output, it writes for node_exporter's textfile collector.\n" +
			"It exits 0 whatever the cluster's state.\n\nExample: ovndb-ocf metrics --listen 192.0.2.1:9641",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "listen", Usage: "serve /metrics over HTTP at `HOST:PORT`, instead of printing"},
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "replace `FILE` in one step, instead of printing"},
			&cli.BoolFlag{Name: "watch", Usage: "do so again every minute, and at once after each of this node's events"}, resourceFlag(),
		},
		Before: takes(0, "its file from --output"), Action: func(c *cli.Context) error {
			if c.IsSet("listen") {
				return listenForScrapes(c, w)
			}
			return w.onHost(node.FindOrAssume, showMetrics)(c)
		},
	}
}

func showMetrics(c *cli.Context, w world, h node.Host) error {
	if dbfile.IsDatabase(c.String("output")) {
		return usageError("--output %s is a database", c.String("output"))
	} else if !c.Bool("watch") {
		return writeMetrics(c, w, h)
	}
	await, stop := h.Events().Watch()
	defer stop()
	for {
		err := writeMetrics(c, w, h)
		if err == nil && await(c.Context, metricsInterval) == nil {
			h, err = w.findHost(c, node.FindOrAssume)
		}
		if c.Err() != nil {
			return nil // an interrupt is how --watch ends
		} else if err != nil {
			return err
		}
	}
}

func writeMetrics(c *cli.Context, w world, h node.Host) error {
	text, err := metricsOf(c.Context, h)
	if err != nil {
		return err
	}
	write := func(out io.Writer) error {
		_, err := io.WriteString(out, text)
		return err
	}
	if c.String("output") == "" {
		return write(w.stdout)
	}
	return statefile.Replace(c.String("output"), 0o644, write)
}

func metricsOf(ctx context.Context, h node.Host) (string, error) {
	now, err := h.Observer().Status(ctx, node.ByCounts)
	if err != nil {
		return "", err
	}
	return now.Metrics(time.Now()), nil
}
