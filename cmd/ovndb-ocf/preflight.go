package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update"
)

// preflightTimeout leaves room for the trial conversion of a very large SB.
const preflightTimeout = 15 * time.Minute

func preflightCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "preflight",
		Usage: "check an image against the live data before an update",
		Description: "Run it on a controller. It changes nothing, and works under the shell agent too.\n" +
			"Exits 0 if no check failed, and 1 if one did.\n\n" +
			"Example: ovndb-ocf preflight --image registry.example/ovn-northd:16.2.6",
		Flags: []cli.Flag{&cli.StringFlag{Name: "image", Usage: "the `IMAGE` to check, which this node must have"}, jsonFlag(), resourceFlag()},
		Action: func(c *cli.Context) error {
			if !c.IsSet("image") || c.Args().Present() {
				return usageError("preflight takes its image from --image; see: ovndb-ocf preflight --help")
			}
			image := strings.TrimSpace(c.String("image"))
			if err := container.CheckImageName(image); err != nil {
				return usageError("%v", err)
			}
			_, host, err := findHost(c, w)
			if err != nil {
				return err
			}
			checks, err := preflight(c, w, host, image)
			if err != nil {
				return err
			}
			ok := len(checks.Failures()) == 0
			if c.Bool("json") {
				err = w.printJSON(preflightResult{image, ok, checks})
			} else {
				printChecks(w, checks)
			}
			if err == nil && !ok {
				return cli.Exit("", exitFailure)
			}
			return err
		},
	}
}

type preflightResult struct {
	Image  string        `json:"image"`
	OK     bool          `json:"ok"`
	Checks update.Checks `json:"checks"`
}

// findHost needs a running cluster, and a host of its bundle.
func findHost(c *cli.Context, w world) (site, update.Host, error) {
	s, err := findSite(c, w)
	if err != nil {
		return s, update.Host{}, err
	}
	replica, onHost := s.bundle()
	if !onHost {
		return s, update.Host{}, fmt.Errorf("run this on the host of a podman or docker bundle; %s is not in one, or this is its container", s.resource.ID)
	}
	self, err := os.Executable()
	return s, update.Host{
		Node: s.node, Cluster: s.cluster, Replica: replica, Ctl: s.config.Ctl, Network: s.config.Network,
		Store: newShelf(s, "").stores[0], Self: self,
	}, err
}

func preflight(c *cli.Context, w world, host update.Host, image string) (update.Checks, error) {
	ctx, cancel := context.WithTimeout(c.Context, preflightTimeout)
	defer cancel()
	defer w.progress("trying the image")()
	return host.Preflight(ctx, image)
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
