package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

func uninstallCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "uninstall",
		Usage: "put the original ocf:ovn:ovndb-servers back",
		Description: "Nothing restarts, and the snapshots stay. The node is then unguarded. On the last guarded node\n" +
			"it also removes the Connection row that the followers used.\n\n" +
			"Example: ovndb-ocf uninstall",
		Flags:  slotFlags(),
		Action: func(c *cli.Context) error { return uninstall(c, w) },
	}
}

func uninstall(c *cli.Context, w world) error {
	slot, err := slotOf(c, w)
	if err != nil {
		return err
	}
	// An agent under another root is not the cluster's.
	s := site{fault: errors.ErrUnsupported}
	if !c.IsSet("ocf-root") {
		s, _ = findSiteOrDefaults(c, w) // without a resource there is only the file to put back
	}
	switch {
	case !slot.IsOurs() && !slot.HasOriginal() && !slot.HasImageAgent():
		w.printf("%s is not this program, so there is nothing to do.\n", slot.Path())
		return nil
	case s.config.Raft != nil:
		return errors.New("the resource has mode=raft, which the shell agent cannot run; go back to active/backup first")
	case s.cib != nil && s.cib.HasImageResource(s.resource):
		return fmt.Errorf("the resource %s needs this program; first run: pcs resource delete %[1]s", s.resource.ImageResource())
	case !slot.IsOurs():
		w.printf("Another agent is in place already. It stays, and package upgrades no longer replace it.\n")
	case statefile.Exists(slot.Original()):
		w.printf("%s becomes the original again, which promotes any copy.\n", slot.Path())
	default:
		w.printf("There is no original that works, so the node is left with no agent, and a replica outside a bundle fails.\n")
	}
	if agreed, err := w.consent(c, "Uninstall?"); !agreed {
		return err
	}
	if err := slot.Uninstall(); err != nil {
		return fmt.Errorf("uninstall: %w", err)
	}
	w.printf("Uninstalled.\n")
	if s.fault != nil || s.cib == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.Context, clusterTimeout)
	defer cancel()
	return s.leaveCluster(ctx)
}

// leaveCluster removes what only this agent needs from a running cluster.
func (s site) leaveCluster(ctx context.Context) (err error) {
	if _, onHost := s.bundle(); onHost {
		err = s.cluster.UnmarkImageHost(ctx, s.node)
	} else if r := s.replica(); r.servers.AreRunning(r.servers.Processes()) {
		// The sentry does this too, if there is one.
		err = r.exclusively(ctx, func() error { return r.handOver(ctx) })
	}
	if err != nil {
		return fmt.Errorf("hand the replica over: %w", err)
	}
	view := s.cluster.WithReports(ctx, s.view())
	if len(view.Reports) > 0 {
		s.world.printf("The followers' Connection row stays until the last replica has left this agent.\n")
		return nil
	}
	for _, db := range ovn.Both {
		if err := s.config.Network.RemoveFollowersRow(ctx, db); err != nil {
			return fmt.Errorf("the followers' Connection row stays in %v, because no master took the change: %w", db, err)
		}
	}
	s.world.printf("The followers' Connection row is gone.\n")
	return nil
}
