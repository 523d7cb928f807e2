package main

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
)

func slotFlags(more ...cli.Flag) []cli.Flag {
	root := &cli.StringFlag{Name: "ocf-root", Usage: "the `DIR` that holds resource.d (default: $OCF_ROOT, or /usr/lib/ocf)"}
	return append(append(consentFlags(), more...), root)
}

func slotOf(c *cli.Context, w world) install.Slot {
	return install.Slot{Root: cmp.Or(c.String("ocf-root"), w.env("OCF_ROOT"), install.DefaultRoot)}
}

func installCommand(w world) *cli.Command {
	refresh := &cli.BoolFlag{Name: "refresh", Usage: "do nothing unless it was installed before; packages run this after an upgrade"}
	return &cli.Command{
		Name:  "install",
		Usage: "make this program ocf:ovn:ovndb-servers, and keep the original",
		Description: "Nothing restarts and nothing is lost, so it does not ask. Run it on each node.\n" +
			"If the resource is in a bundle, use adopt instead.\n\n" +
			"Example: ovndb-ocf install",
		Flags:  slotFlags(refresh),
		Before: takes(0, "no operand"), Action: func(c *cli.Context) error {
			slot := slotOf(c, w)
			if c.Bool("refresh") && !slot.IsOurs() && !slot.HasOriginal() {
				return nil
			}
			w.printf("%s becomes ovndb-ocf %s.\n", slot.Path(), version)
			if slot.IsTaken() {
				w.printf("The agent that is there is kept as %s.\n", slot.Original())
			}
			if c.Bool("dry-run") {
				_, err := w.consent(c, "")
				return err
			}
			if err := slot.Install(); err != nil {
				return err
			}
			if !c.IsSet("ocf-root") && !c.Bool("refresh") && node.IsBundleHost() {
				w.printf("Installed on this host. The bundle's replicas run the agent in their image; " +
					"to change that, run: ovndb-ocf adopt\n")
				return nil
			}
			w.printf("Installed. It takes over at the next monitor; see: ovndb-ocf status\n")
			return nil
		},
	}
}
