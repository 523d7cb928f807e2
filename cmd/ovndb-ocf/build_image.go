package main

import (
	"errors"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
)

func buildImageCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "build-image", ArgsUsage: "IMAGE NEW_IMAGE",
		Usage: "make a copy of an image that has this agent",
		Description: "Run it on a host of the bundle that has IMAGE. It builds what the packaged Containerfile does,\n" +
			"with the bundle's runtime, and restarts nothing.\n\n" +
			"Example: ovndb-ocf build-image registry.example/ovn-northd:16.2.6 registry.example/ovn-northd:16.2.6-ovndb",
		Flags:  []cli.Flag{resourceFlag()},
		Before: takes(2, "IMAGE and NEW_IMAGE"), Action: func(c *cli.Context) error {
			base, name := strings.TrimSpace(c.Args().Get(0)), strings.TrimSpace(c.Args().Get(1))
			if err := errors.Join(container.CheckImageName(base), container.CheckImageName(name)); err != nil {
				return usageError("%v", err)
			}
			_, host, err := findUpdater(c, w)
			if err != nil {
				return err
			}
			done := w.progress("adding the agent to the image")
			err = host.BuildImage(c.Context, base, name)
			done()
			if err == nil {
				w.printf("%s is %s with ovndb-ocf %s.\n", name, base, version)
			}
			return err
		},
	}
}
