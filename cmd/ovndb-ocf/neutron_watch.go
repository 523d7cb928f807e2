package main

import (
	"context"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/mend"
)

// neutronWatcherCommand is started beside NB's journal, on a host that is connected.
func neutronWatcherCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "neutron-watcher", Hidden: true, Flags: []cli.Flag{resourceFlag()},
		Action: w.onHost(node.FindOrAssume, func(c *cli.Context, w world, h node.Host) error {
			watcher := mend.Watcher{
				FindHost: func(context.Context) (node.Host, error) { return w.findHost(c, node.FindOrAssume) },
				Setting:  func() (neutron.Setting, error) { return neutron.LoadSetting(neutron.SettingPath(w.env)) },
				Open:     func(setting neutron.Setting) (neutron.Reader, error) { return reachNeutron(setting) },
				Log:      h.RelayedLog(), Second: time.Second,
			}
			return watcher.Run(c.Context)
		}),
	}
}
