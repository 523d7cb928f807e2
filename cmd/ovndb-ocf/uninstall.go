package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

func uninstallCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "uninstall",
		Usage: "put the original ocf:ovn:ovndb-servers back",
		Description: "Nothing restarts, and the snapshots stay. The node is then unguarded. On the last guarded node\n" +
			"it also removes the Connection row that the followers used.\n\n" +
			"Example: ovndb-ocf uninstall",
		Flags:  slotFlags(),
		Before: takes(0, "no operand"), Action: w.do(uninstall),
	}
}

func uninstall(c *cli.Context, w world) error {
	slot := slotOf(c, w)
	// An agent under another root is not the cluster's.
	var u node.Uninstaller
	if !c.IsSet("ocf-root") {
		h, err := w.findHost(c, node.FindOrAssume)
		if err == nil { // without a resource there is only the file to put back
			u = h.Uninstaller(c.Context)
		}
	}
	switch {
	case !slot.IsOurs() && !slot.HasOriginal() && !slot.HasImageAgent():
		w.printf("%s is not this program, so there is nothing to do.\n", slot.Path())
		return nil
	case u.Obstacle != nil:
		return u.Obstacle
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
	if !u.IsRunning {
		return nil
	}
	isLast, err := u.Leave(c.Context)
	if err == nil && isLast {
		w.printf("The followers' Connection row is gone.\n")
	} else if err == nil {
		w.printf("The followers' Connection row stays until the last replica has left this agent.\n")
	}
	return err
}
