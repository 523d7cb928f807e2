package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"
)

func isModeRaft(c *cli.Context, w world) bool {
	s, _ := findSiteOrDefaults(c, w) // no resource has no mode
	return s.config.Raft != nil
}

func uninstallCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "uninstall",
		Usage: "put the original ocf:ovn:ovndb-servers back",
		Description: "Nothing restarts, and the snapshots stay. The node is then unguarded.\n\n" +
			"Example: ovndb-ocf uninstall",
		Flags: slotFlags(),
		Action: func(c *cli.Context) error {
			slot, err := slotOf(c, w)
			switch {
			case err != nil:
				return err
			case !slot.IsOurs() && !slot.HasOriginal():
				w.printf("%s is not this program, so there is nothing to do.\n", slot.Path())
				return nil
			case !c.IsSet("ocf-root") && isModeRaft(c, w):
				return errors.New("the resource has mode=raft, which the shell agent cannot run; go back to active/backup first")
			case !slot.IsOurs():
				w.printf("Another agent is in place already. It stays, and package upgrades no longer replace it.\n")
			case exists(slot.Original()):
				w.printf("%s becomes the original again, which promotes any copy.\n", slot.Path())
			default:
				w.printf("There is no original that works, so the node is left with no agent, and a replica on it fails.\n")
			}
			if agreed, err := w.consent(c, "Uninstall?"); !agreed {
				return err
			}
			if err := slot.Uninstall(); err != nil {
				return fmt.Errorf("uninstall: %w", err)
			}
			w.printf("Uninstalled.\n")
			return nil
		},
	}
}
