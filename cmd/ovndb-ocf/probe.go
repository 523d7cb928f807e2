package main

import (
	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update"
)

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
