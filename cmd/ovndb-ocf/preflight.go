package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update"
)

func preflightCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "preflight",
		Usage: "check an image against the live data before an update",
		Description: "Run it on a controller. It changes nothing, and works under the shell agent too.\n" +
			"Exits 0 if no check failed, and 1 if one did.\n\n" +
			"Example: ovndb-ocf preflight --image registry.example/ovn-northd:16.2.6",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "image", Usage: "the `IMAGE` to check, which this node must have"},
			jsonFlag(), resourceFlag(),
		},
		Action: func(c *cli.Context) error {
			if !c.IsSet("image") || c.Args().Present() {
				return usageError("preflight takes its image from --image; see: ovndb-ocf preflight --help")
			}
			image := strings.TrimSpace(c.String("image"))
			if err := container.CheckImageName(image); err != nil {
				return usageError("%v", err)
			}
			_, host, err := findUpdater(c, w)
			if err != nil {
				return err
			}
			checks, err := preflight(c, w, host, image)
			if err != nil {
				return err
			}
			ok := len(checks.Failures()) == 0
			return w.finish(c, preflightResult{image, ok, checks}, ok, func() { printChecks(w, checks) })
		},
	}
}

type preflightResult struct {
	Image  string        `json:"image"`
	OK     bool          `json:"ok"`
	Checks update.Checks `json:"checks"`
}

// findUpdater needs a running cluster, and a host of its bundle.
func findUpdater(c *cli.Context, w world) (node.Host, update.Host, error) {
	h, err := w.findHost(c, node.Find)
	if err != nil {
		return h, update.Host{}, err
	}
	updater, err := h.Updater()
	return h, updater, err
}

func preflight(c *cli.Context, w world, host update.Host, image string) (update.Checks, error) {
	defer w.progress("trying the image")()
	return host.Preflight(c.Context, image)
}

func printChecks(w world, checks update.Checks) {
	for _, check := range checks {
		status := string(check.Status)
		if check.Status == update.Failed {
			status = strings.ToUpper(status)
		}
		w.printf("%-9s %-11s %s\n", status, check.Name, check.Message)
		if check.Mend != "" {
			w.printf("%21s -> %s\n", "", check.Mend)
		}
	}
}
