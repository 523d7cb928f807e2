package main

import (
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parameters"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/ovnctl"
)

func raftRunCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "run", ArgsUsage: "[OVN-CTL OPTION...] [-- OVSDB-SERVER OPTION...]",
		Usage: "run one database in the foreground, in place of ovn-ctl run_nb_ovsdb",
		Description: "It starts on a member's file, joins the cluster that answers, creates one if every peer has\n" +
			"no data, and otherwise waits and says why. The same line is right on every node and at\n" +
			"every start. It also takes ovn-ctl's options, such as --db-nb-cluster-local-addr=IP.\n\n" +
			"Example: ovndb-ocf raft run --db nb --address 192.0.2.1 --peers 192.0.2.1,192.0.2.2,192.0.2.3",
		Flags: memberFlags(
			&cli.BoolFlag{
				Name:  "bootstrap",
				Usage: "while peers are silent, serve a provisional cluster on this node's socket, as a first deployment needs",
			},
			durationFlag("bootstrap-wait", 5*time.Second, "how long silent peers get before that, with --bootstrap"),
			&cli.StringFlag{Name: "election-timer", Usage: "a new cluster's election timer, in `MILLISECONDS` (default: OVS's 1000)"},
			&cli.StringFlag{Name: "snapshot-dir", Usage: "keep snapshots in `DIR` (default: beside the database)"},
			durationFlag("snapshot-interval", time.Hour, "the time between snapshots; 0 leaves those at start and stop"),
			journalFlags()[0], journalFlags()[1],
		),
		Action: w.do(raftRun),
	}
}

func raftRun(c *cli.Context, w world) error {
	options := ovnctl.Options(c.Args().Slice())
	db, known := options.DB()
	if c.IsSet("db") {
		var err error
		db, err = parseDB(c.String("db"))
		if err != nil {
			return err
		}
	} else if !known {
		return usageError("--db nb or --db sb is missing; see: ovndb-ocf raft run --help")
	}
	layout := ovn.FindLayout(ovn.DefaultCtl, w.env)
	config := raft.DefaultConfig(db, layout)
	optionsFile := options.FileFor(db, c.String("options-file"), c.IsSet("peers"))
	if err := configure(c, &config, optionsFile, options); err != nil {
		return err
	}
	if c.IsSet("bootstrap") {
		config.Bootstrap = c.Bool("bootstrap")
	}
	// The scripts that pass ovn-ctl's options use the socket at once, with no retry.
	if c.IsSet("bootstrap") || c.IsSet("bootstrap-wait") {
		config.BootstrapWait = c.Duration("bootstrap-wait")
	}
	foreground := node.Foreground{
		Config: config, Layout: layout, Journal: parameters.Defaults().Journal,
		SnapshotDir: c.String("snapshot-dir"), SnapshotInterval: c.Duration("snapshot-interval"),
	}
	if err := setRetention(c, &foreground.Journal); err != nil {
		return err
	}
	return foreground.Run(c.Context, w.system())
}
