package main

import (
	"context"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/restore"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update"
)

func updateFlags(more ...cli.Flag) []cli.Flag {
	return append(append(consentFlags(), more...), resourceFlag(),
		&cli.BoolFlag{Name: "force", Usage: "go on although preflight has failed"},
		durationFlag("timeout", 10*time.Minute, "how long to wait for a master, and for its followers, such as 5m"))
}

func updateImageCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "update-image", ArgsUsage: "IMAGE",
		Usage: "change the bundle's image, and prove that the data survived",
		Description: "Runs preflight, takes a snapshot, restarts every replica on the image, and waits for a master\n" +
			"and its followers. With --this-node it moves the master away and restarts one replica. If the\n" +
			"databases do not come back, it returns to the old image and exits 1.\n\n" +
			"Example: ovndb-ocf update-image --this-node registry.example/ovn-northd:16.2.6",
		Flags: updateFlags(&cli.BoolFlag{
			Name:  "this-node",
			Usage: "move the bundle's floating tag to IMAGE on this node, and restart only this replica",
		}),
		Action: w.do(updateImage),
	}
}

func updateImage(c *cli.Context, w world) error {
	if c.NArg() != 1 || c.Duration("timeout") <= 0 {
		return usageError("update-image takes one IMAGE, and a positive --timeout; see: ovndb-ocf update-image --help")
	}
	image, thisNode := strings.TrimSpace(c.Args().First()), c.Bool("this-node")
	if err := container.CheckImageName(image); err != nil {
		return usageError("%v", err)
	}
	h, host, err := findUpdater(c, w)
	if err != nil {
		return err
	}
	if thisNode {
		if err := host.MayMoveTag(image); err != nil {
			return err
		}
	}
	change, err := planUpdate(c, w, h, host, image)
	if err != nil {
		return err
	}
	scope := change.Scope(c.Context, thisNode)
	printUpdate(w, change, scope)
	if scope == update.Nothing {
		return nil
	}
	if agreed, err := w.consent(c, "Update?"); !agreed {
		return err
	}
	defer w.progress("updating")()
	return change.CarryOut(c.Context, scope)
}

func printUpdate(w world, change update.Update, scope update.Scope) {
	bundle, image := change.Container.Bundle, change.Image
	switch scope {
	case update.Nothing:
		w.printf("\n%s already has that image on %s.\n", bundle.Name, change.Node)
		return
	case update.ThisNode:
		w.printf("\nOn %s, %s becomes %s, and this replica restarts. Writes stop only while the master moves away.\n",
			change.Node, bundle.Image, image)
		return
	case update.MovedTag:
		w.printf("\n%s is now another image than the one that %s runs. Writes stop while its replicas restart.\n", image, bundle.Name)
	case update.NewName:
		w.printf("\n%s goes from %s to %s. Writes stop while its replicas restart.\n", bundle.Name, bundle.Image, image)
		if container.IsFloating(bundle.Image) {
			w.printf("Warning: TripleO would put the floating tag back, and restart every replica again. --this-node keeps the tag.\n")
		}
	}
	if change.Carries {
		w.printf("The new containers will not find the data, so this command carries it. Do not interrupt it.\n")
	}
}

// planUpdate runs and prints the preflight, and returns the update if that allows one.
func planUpdate(c *cli.Context, w world, h node.Host, host update.Host, image string) (update.Update, error) {
	checks, err := preflight(c, w, host, image)
	if err != nil {
		return update.Update{}, err
	}
	printChecks(w, checks)
	carries, err := checks.Allow(c.Bool("force"), h.View().Hosts[h.Name])
	return update.Update{
		Host: host, Image: image, Patience: c.Duration("timeout"), Carries: carries,
		Say: w.say,
		Restore: func(ctx context.Context, from snapshot.Snapshot) error {
			// The replica's number may have changed with the restart.
			now, err := w.findHost(c, node.Find)
			if err == nil {
				_, err = restore.Load(ctx, now, from)
			}
			return err
		},
	}, err
}
