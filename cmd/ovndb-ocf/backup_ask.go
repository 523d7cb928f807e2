package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
)

// backupAskCommand is how the agent and a Raft member ask the place in the usual settings.
func backupAskCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "ask", Hidden: true, Flags: []cli.Flag{storeFlag()},
		Action: func(c *cli.Context) error {
			name := backup.PlaceIn(backup.SettingsFile)
			if name == "" || c.String("dir") == "" {
				return usageError("backup ask is for the resource agent to start")
			}
			keep := func(ask func(context.Context) (*guard.Saved, error)) error {
				_, err := node.AskPlace(c.Context, []string{c.String("dir")}, name, ask)
				return err
			}
			failure := w.onBackup(func(_ *cli.Context, _ world, b backup.Backup, _ settings) error { return keep(b.FindCloud) })(c)
			if failure == nil {
				return nil
			}
			return keep(func(context.Context) (*guard.Saved, error) { return nil, failure })
		},
	}
}
