package main

import (
	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/update"
)

func adoptCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "adopt",
		Usage: "put this agent into a bundle on this node, and keep it there",
		Description: "Run it on each host of the bundle, one at a time. It adds the agent to the bundle's image under\n" +
			"the same name, and restarts this replica as update-image --this-node does. A resource of\n" +
			"type ocf:ovn:ovndb-image then adds the agent again whenever an update moves that name.\n\n" +
			"Example: ovndb-ocf adopt",
		Flags:  updateFlags(),
		Action: w.do(adopt),
	}
}

func adopt(c *cli.Context, w world) error {
	if c.Args().Present() || c.Duration("timeout") <= 0 {
		return usageError("adopt takes no operand, and a positive --timeout; see: ovndb-ocf adopt --help")
	}
	h, host, err := findUpdater(c, w)
	if err != nil {
		return err
	}
	name := host.Container.Image
	if err := host.MayAdopt(); err != nil {
		return err
	}
	w.printf("On %s, %s gets ovndb-ocf %s and keeps its name. If that changes the image, this replica restarts.\n", h.Name, name, version)
	w.printf("The resource %s will add the agent to each image that takes that name.\n", h.Resource.ImageResource())
	if agreed, err := w.consent(c, "Adopt?"); !agreed {
		return err
	}
	done := w.progress("adding the agent to the image")
	image, err := host.ImageWithAgent(c.Context, version)
	done()
	if err != nil {
		return err
	}
	if !host.Runs(c.Context, image) {
		change, err := planUpdate(c, w, h, host, image)
		if err != nil {
			return err
		}
		done := w.progress("updating")
		err = change.CarryOut(c.Context, update.ThisNode)
		done()
		if err != nil {
			return err
		}
	}
	err = host.KeepAgentInImage(c.Context)
	if err == nil {
		w.printf("%s is guarded, and stays so through an update; see: ovndb-ocf status\n", h.Name)
	}
	return err
}
