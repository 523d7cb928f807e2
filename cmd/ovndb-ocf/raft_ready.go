package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/admin"
)

// readyTimeout is below that of most health checks.
const readyTimeout = 5 * time.Second

func raftReadyCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "ready",
		Usage: "exit 0 if this node's server takes clients, for a container's health check",
		Description: "It asks only the local server, and exits 1 unless that is a member that has a leader.\n\n" +
			"Example: ovndb-ocf raft ready --db nb",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "db", Usage: "the `DATABASE` (default: each that runs here)"}, resourceFlag(),
			&cli.BoolFlag{Name: "or-provisional", Usage: "also pass a provisional cluster, where its peers start only once it is ready"},
		},
		Before: takes(0, "no operand"), Action: w.onHost(node.FindOrAssume, raftReady),
	}
}

func raftReady(c *cli.Context, w world, h node.Host) error {
	nodes, err := raftNodes(c, h)
	if err != nil {
		return err
	}
	if here := slices.DeleteFunc(slices.Clone(nodes), func(n raft.Node) bool { return !n.IsHere() }); len(here) > 0 {
		nodes = here
	}
	ctx, cancel := context.WithTimeout(c.Context, readyTimeout)
	defer cancel()
	for _, n := range nodes {
		if err := admin.Ready(ctx, n, c.Bool("or-provisional")); err != nil {
			return fmt.Errorf("%v is not ready: %w; see: ovndb-ocf raft status", n.DB, err)
		}
		w.printf("%v is ready.\n", n.DB)
	}
	return nil
}
