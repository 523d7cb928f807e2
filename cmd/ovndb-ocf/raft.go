package main

import (
	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

func raftCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "raft", Usage: "run, examine and mend the members of a Raft cluster", Action: unknownCommand,
		Description: "Example: ovndb-ocf raft status",
		Subcommands: []*cli.Command{raftRunCommand(w), raftStatusCommand(w), raftRepairCommand(w), raftRemoveCommand(w), raftRecoverCommand(w)},
	}
}

// memberFlags say where a node and its peers are.
func memberFlags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		&cli.StringFlag{Name: "db", Usage: "the `DATABASE`, nb or sb"},
		&cli.StringFlag{Name: "address", Usage: "this node's `IP` or name, if not exactly one of the peers is local"},
		&cli.StringSliceFlag{Name: "peers", Usage: "a `LIST` of the nodes: addresses, names, or tcp:IP:PORT remotes"},
		&cli.StringFlag{Name: "port", Usage: "the `PORT` for clients (default: 6641 or 6642)"},
		&cli.StringFlag{Name: "raft-port", Usage: "the `PORT` for members (default: 6643 or 6644)"},
		&cli.StringFlag{Name: "private-key", Usage: "use TLS, with the key in `FILE`"},
		&cli.StringFlag{Name: "certificate", Usage: "the certificate's `FILE`, for TLS"},
		&cli.StringFlag{Name: "ca-cert", Usage: "the CA certificate's `FILE`, for TLS"},
		&cli.StringFlag{Name: "options-file", Usage: "read ovn-ctl's options from `FILE`, such as " + raft.OptionsFiles[0]},
	}, more...)
}
