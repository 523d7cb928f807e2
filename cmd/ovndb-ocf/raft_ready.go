package main

import (
	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/admin"
)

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
	return admin.CheckReady(c.Context, nodes, c.Bool("or-provisional"), func(db ovn.DB) { w.printf("%v is ready.\n", db) })
}
