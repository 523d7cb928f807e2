package main

import (
	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update"
)

// The program starts these commands itself.

func sentryCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "sentry", Hidden: true, ArgsUsage: "AGENT",
		Action: func(c *cli.Context) error {
			if !w.env.IsPresent() || c.NArg() != 1 {
				return usageError("the sentry is for the resource agent to start")
			}
			return node.NewReplica(w.system()).RunSentry(c.Context, c.Args().First())
		},
	}
}

func memberCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "member", Hidden: true, ArgsUsage: "nb|sb",
		Action: func(c *cli.Context) error {
			db, err := parseDB(c.Args().First())
			r := node.NewReplica(w.system())
			if err != nil || r.Config.Raft == nil {
				return usageError("a member is for the resource agent to start")
			}
			return r.RunMember(c.Context, db, w.stderr)
		},
	}
}

// probeCommand is the half of preflight that runs inside the image.
func probeCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "probe", Hidden: true, ArgsUsage: "OVN_CTL",
		Action: func(c *cli.Context) error {
			if c.NArg() != 1 || !update.IsProbeContainer() {
				return usageError("the probe is for preflight to run")
			}
			return w.printJSON(update.Probe(c.Context, ovn.FindLayout(c.Args().First(), w.env)))
		},
	}
}
