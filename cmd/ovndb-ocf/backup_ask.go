package main

import (
	"context"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// deploymentPause is the time between the shipper's looks at a node that has no databases yet.
const deploymentPause = 2 * time.Second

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

// awaitDeployment tells the agent of the cloud in the place. The service then waits for the databases, which show where to find them.
func awaitDeployment(c *cli.Context, w world, b backup.Backup) (h node.Host, finding backup.Finding, err error) {
	for isFirst := true; ; isFirst = false {
		h, err = w.findHost(c, node.FindOrAssume)
		if err != nil {
			return h, finding, err
		}
		finding, err = h.Shipper().LearnOfBackup(c.Context, b, isFirst)
		if err != nil && isFirst {
			w.warnf("the agent cannot be told what the place holds: %v", err)
		}
		evidence := finding.Evidence(time.Now())
		if evidence.Exists() && isFirst {
			w.printf("%s has no networks, and creates no empty cluster while there is %v.\n", h.Name, evidence)
		}
		if c.Bool("once") || h.Shipper().HasDatabases() && (evidence == nil || evidence.Exists()) {
			return h, finding, nil
		}
		if err := process.Sleep(c.Context, deploymentPause); err != nil {
			return h, finding, err
		}
	}
}
