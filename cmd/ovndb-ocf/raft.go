package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/admin"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/ovnctl"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/restore"
)

func raftCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "raft", Usage: "run, examine and mend the members of a Raft cluster", Action: unknownCommand,
		Description: "Example: ovndb-ocf raft status",
		Subcommands: []*cli.Command{
			raftRunCommand(w), raftStatusCommand(w), raftReadyCommand(w), raftRepairCommand(w), raftRemoveCommand(w), raftLeaveCommand(w),
			raftRecoverCommand(w), raftElectionTimerCommand(w), raftCompactCommand(w),
		},
	}
}

// memberFlags say where a node and its peers are.
func memberFlags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		&cli.StringFlag{Name: "db", Usage: "the `DATABASE`: nb, sb, ic-nb or ic-sb"},
		&cli.StringFlag{Name: "address", Usage: "this node's `IP` or name, if not exactly one of the peers is local"},
		&cli.StringSliceFlag{Name: "peers", Usage: "a `LIST` of the nodes: addresses, names, or tcp:IP:PORT remotes"},
		&cli.StringFlag{Name: "port", Usage: "the `PORT` for clients (default: 6641 or 6642)"},
		&cli.StringFlag{Name: "raft-port", Usage: "the `PORT` for members (default: 6643 or 6644)"},
		&cli.StringFlag{Name: "private-key", Usage: "use TLS, with the key in `FILE`"},
		&cli.StringFlag{Name: "certificate", Usage: "the certificate's `FILE`, for TLS"},
		&cli.StringFlag{Name: "ca-cert", Usage: "the CA certificate's `FILE`, for TLS"},
		&cli.StringFlag{Name: "options-file", Usage: "read ovn-ctl's options from `FILE`, such as " + ovnctl.Files[0]},
	}, more...)
}

// configure applies an options file, then ovn-ctl's options, then the flags.
func configure(c *cli.Context, config *raft.Config, optionsFile string, options ovnctl.Options) error {
	if err := ovnctl.Configure(c.Context, config, optionsFile, options); err != nil {
		return usageError("%v", err)
	}
	if c.IsSet("private-key") {
		config.Client.TLS, config.Raft.TLS = true, true
	}
	config.SetCredentials(c.String("private-key"), c.String("certificate"), c.String("ca-cert"))
	for _, flag := range []struct {
		name string
		set  func(string) error
	}{
		{"address", func(text string) error { return config.SetAddress(c.Context, text) }},
		{"port", func(text string) (err error) { config.Client.Port, err = raft.ParsePort(text); return err }},
		{"raft-port", func(text string) (err error) { config.Raft.Port, err = raft.ParsePort(text); return err }},
		{"election-timer", config.SetElectionTimer},
		{"peers", func(string) error {
			config.Peers = nil
			return config.AddPeers(strings.Join(c.StringSlice("peers"), ","))
		}},
	} {
		if c.IsSet(flag.name) {
			if err := flag.set(c.String(flag.name)); err != nil {
				return usageError("--%s: %v", flag.name, err)
			}
		}
	}
	return nil
}

// raftNodes finds this node's part in the chosen databases, whatever started them.
func raftNodes(c *cli.Context, h node.Host) ([]raft.Node, error) {
	chosen, err := chosenDBs(c)
	switch {
	case err != nil:
		return nil, err
	case chosen == nil && (c.IsSet("port") || c.IsSet("raft-port")):
		return nil, usageError("a port is one database's; add --db nb or --db sb")
	}
	return h.Members().Nodes(c.Context, chosen, func(config *raft.Config, optionsFile string) error {
		return configure(c, config, cmp.Or(c.String("options-file"), optionsFile), nil)
	})
}

// presentNodes is raftNodes for a command that changes this node. Without --db it
// passes over a database that this node has no part in.
func presentNodes(c *cli.Context, h node.Host) ([]raft.Node, error) {
	nodes, err := raftNodes(c, h)
	nodes = admin.Present(c.Context, nodes, c.IsSet("snapshot"))
	if err == nil && len(nodes) == 0 {
		err = usageError("no member runs here, and no file names one; run this in the member's container, or give --address and --peers")
	}
	return nodes, err
}

// changeContext lets a swap finish once it has begun.
func changeContext(c *cli.Context) (context.Context, context.CancelFunc) {
	timeout := c.Duration("timeout")
	return context.WithTimeoutCause(context.WithoutCancel(c.Context), timeout, fmt.Errorf("the timeout of %v is up", timeout))
}

func changeFlags(more ...cli.Flag) []cli.Flag {
	return memberFlags(slices.Concat(more, consentFlags(), waitFlags())...)
}

func waitFlags() []cli.Flag {
	return []cli.Flag{resourceFlag(), durationFlag("timeout", restore.Timeout, "how long to wait for the cluster, such as 2m")}
}

// planProgress shows each database's turn under a verb, and what became of its file.
func (w world) planProgress(verb string) admin.Progress {
	return admin.Progress{
		Begin:    func(db ovn.DB) func() { return w.progress(fmt.Sprintf("%s %v", verb, db)) },
		Replaced: func(db ovn.DB, replaced admin.Replaced) { w.printLines(replaced.Sentences(db)) },
	}
}

// onEachMember runs a step for each of this node's databases, within --timeout.
func onEachMember(c *cli.Context, h node.Host, step func(context.Context, raft.Node) error) error {
	nodes, err := presentNodes(c, h)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(c.Context, c.Duration("timeout"), fmt.Errorf("the timeout of %v is up", c.Duration("timeout")))
	defer cancel()
	for _, n := range nodes {
		if fault := step(ctx, n); fault != nil {
			err = errors.Join(err, fmt.Errorf("%v: %w", n.DB, fault))
		}
	}
	return err
}
