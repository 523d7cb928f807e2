package main

import (
	"context"
	"errors"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update"
)

func updateImageCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "update-image", ArgsUsage: "IMAGE",
		Usage: "change the bundle's image, and prove that the data survived",
		Description: "Runs preflight, takes a snapshot, changes the image and waits for a master. If none\n" +
			"comes back, it returns to the old image and exits 1.\n\n" +
			"Example: ovndb-ocf update-image registry.example/ovn-northd:16.2.6",
		Flags: append(consentFlags(), resourceFlag(),
			&cli.BoolFlag{Name: "force", Usage: "go on although preflight has failed"},
			&cli.DurationFlag{Name: "timeout", Value: 10 * time.Minute, Usage: "how long to wait for a master, such as 5m"}),
		Action: func(c *cli.Context) error { return updateImage(c, w) },
	}
}

func updateImage(c *cli.Context, w world) error {
	if c.NArg() != 1 || c.Duration("timeout") <= 0 {
		return usageError("update-image takes one IMAGE, and a positive --timeout; see: ovndb-ocf update-image --help")
	}
	image := strings.TrimSpace(c.Args().First())
	s, host, checks, err := preflight(c, w, image)
	if err != nil {
		return err
	}
	printChecks(w, checks)
	blockers, carries := checks.Blockers()
	switch {
	case len(blockers) > 0 && !c.Bool("force"):
		return errors.New("nothing was changed: preflight has failed; mend that, or pass --force")
	case image == host.Replica.Image:
		w.printf("\n%s already has that image.\n", host.Replica.Name)
		return nil
	case s.view().Hosts[s.node].Unmanaged:
		return errors.New("nothing was changed: the bundle is unmanaged or in maintenance, so Pacemaker would not restart it")
	}
	w.printf("\n%s goes from %s to %s. Writes stop while its replicas restart.\n", host.Replica.Name, host.Replica.Image, image)
	if carries {
		w.printf("The new containers will not find the data, so this command carries it. Do not interrupt it.\n")
	}
	if agreed, err := w.consent(c, "Update?"); !agreed {
		return err
	}
	// A lost terminal must not end the process that holds the last writes.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	return update.Update{
		Host: host, Image: image, Patience: c.Duration("timeout"), Carries: carries,
		Say: func(format string, args ...any) { w.printf(format+"\n", args...) },
		Restore: func(ctx context.Context, from snapshot.Snapshot) error {
			// The replica's number may have changed with the restart.
			now, err := findSite(c, w)
			if err == nil {
				_, err = newShelf(now, "").restore(ctx, from)
			}
			return err
		},
	}.Run(c.Context)
}
