package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

func raftCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "raft", Usage: "run, examine and mend the members of a Raft cluster", Action: unknownCommand,
		Description: "Example: ovndb-ocf raft status",
		Subcommands: []*cli.Command{raftRunCommand(w), raftStatusCommand(w), raftRepairCommand(w), raftRemoveCommand(w), raftRecoverCommand(w)},
	}
}

// memberFlags say where a node and its peers are.
func memberFlags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		&cli.StringFlag{Name: "db", Usage: "the `DATABASE`, nb or sb"},
		&cli.StringFlag{Name: "address", Usage: "this node's `IP` or name, if not exactly one of the peers is local"},
		&cli.StringSliceFlag{Name: "peers", Usage: "a `LIST` of the nodes: addresses, names, or tcp:IP:PORT remotes"},
		&cli.StringFlag{Name: "port", Usage: "the `PORT` for clients (default: 6641 or 6642)"},
		&cli.StringFlag{Name: "raft-port", Usage: "the `PORT` for members (default: 6643 or 6644)"},
		&cli.StringFlag{Name: "private-key", Usage: "use TLS, with the key in `FILE`"},
		&cli.StringFlag{Name: "certificate", Usage: "the certificate's `FILE`, for TLS"},
		&cli.StringFlag{Name: "ca-cert", Usage: "the CA certificate's `FILE`, for TLS"},
		&cli.StringFlag{Name: "options-file", Usage: "read ovn-ctl's options from `FILE`, such as " + raft.OptionsFiles[0]},
	}, more...)
}

func parseDB(text string) (ovn.DB, error) {
	for _, db := range ovn.Both {
		if name := strings.TrimSpace(text); strings.EqualFold(name, db.Short()) || strings.EqualFold(name, db.Name()) {
			return db, nil
		}
	}
	return 0, usageError("--db is %q; want nb or sb", text)
}

// configure applies an options file, then ovn-ctl's options, then the flags.
func configure(c *cli.Context, config *raft.Config, optionsFile string, options raft.CtlOptions) error {
	if optionsFile != "" {
		text, err := os.ReadFile(optionsFile)
		if err != nil {
			return usageError("%v", err)
		}
		inFile, err := raft.ParseOptionsFile(string(text), config.DB)
		if err != nil {
			return usageError("%s: %v", optionsFile, err)
		}
		options = append(inFile, options...)
	}
	if err := options.Apply(c.Context, config); err != nil {
		return usageError("%v", err)
	}
	if c.IsSet("private-key") {
		config.Client.TLS, config.Raft.TLS = true, true
	}
	config.SetCredentials(c.String("private-key"), c.String("certificate"), c.String("ca-cert"))
	for _, flag := range []struct {
		name string
		set  func(string) error
	}{
		{"address", func(text string) error { return config.SetAddress(c.Context, text) }},
		{"port", func(text string) (err error) { config.Client.Port, err = raft.ParsePort(text); return err }},
		{"raft-port", func(text string) (err error) { config.Raft.Port, err = raft.ParsePort(text); return err }},
		{"election-timer", config.SetElectionTimer},
		{"peers", func(string) error {
			config.Peers = nil
			return config.AddPeers(strings.Join(c.StringSlice("peers"), ","))
		}},
	} {
		if c.IsSet(flag.name) {
			if err := flag.set(c.String(flag.name)); err != nil {
				return usageError("--%s: %v", flag.name, err)
			}
		}
	}
	return nil
}

func usualOptionsFile() string {
	if i := slices.IndexFunc(raft.OptionsFiles, exists); i >= 0 {
		return raft.OptionsFiles[i]
	}
	return ""
}

func storeBeside(file string) string { return filepath.Join(filepath.Dir(file), snapshot.DirName) }

// runsRaft reports whether this node's databases are under Raft. Under Pacemaker, the resource's mode decides.
func (s site) runsRaft() bool {
	if s.resource.ID != "" {
		return s.config.Raft != nil
	}
	layout := s.replica().layout
	return slices.ContainsFunc(ovn.Both[:], func(db ovn.DB) bool {
		_, lock := raft.RunFile(layout, db)
		return process.LockHolder(lock).IsAlive() || ovsdb.IsClustered(layout.File(db))
	})
}

// raftNodes finds this node's part in the chosen databases, whatever started them.
func raftNodes(c *cli.Context, s site) (nodes []raft.Node, err error) {
	chosen := ovn.Both[:]
	if c.IsSet("db") {
		db, err := parseDB(c.String("db"))
		if err != nil {
			return nil, err
		}
		chosen = []ovn.DB{db}
	} else if c.IsSet("port") || c.IsSet("raft-port") {
		return nil, usageError("a port is one database's; add --db nb or --db sb")
	}
	for _, db := range chosen {
		node, err := s.raftNode(c, db)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func (s site) raftNode(c *cli.Context, db ovn.DB) (node raft.Node, err error) {
	r := s.replica()
	optionsFile := c.String("options-file")
	runFile, _ := raft.RunFile(r.layout, db)
	if s.config.Raft != nil {
		node, err = r.raftNode(c.Context, db, s.view())
	} else if left, missing := statefile.Read[raft.RunState](runFile); missing == nil {
		node = raft.Node{Config: left.Config, Layout: r.layout, Name: s.node, Stores: left.Stores}
	} else {
		node = raft.Node{Config: raft.DefaultConfig(db, r.layout), Layout: r.layout, Name: s.node}
		optionsFile = cmp.Or(optionsFile, usualOptionsFile())
	}
	if err = cmp.Or(err, configure(c, &node.Config, optionsFile, nil)); err != nil {
		return node, err
	}
	if node.Stores == nil {
		node.Stores = []snapshot.Store{{Dir: storeBeside(node.File), Retention: s.config.Retention}}
	}
	node.Log = decisionLog{quietLog{}, s.node, func() string { return node.Stores[0].Dir }}
	return node, nil
}

// mendingNodes is raftNodes for a command that changes this node. Without --db it
// passes over a database that this node has no part in.
func mendingNodes(c *cli.Context, w world) (site, []raft.Node, error) {
	s, err := findSiteOrDefaults(c, w)
	if err != nil {
		return s, nil, err
	}
	if _, onHost := s.bundle(); onHost && s.config.Raft != nil {
		return s, nil, errors.New("run this inside the bundle's container, which has OVS's tools")
	}
	nodes, err := raftNodes(c, s)
	if err != nil {
		return s, nil, err
	}
	for i := range nodes {
		nodes[i].Discover(c.Context)
	}
	if nodes = slices.DeleteFunc(nodes, func(n raft.Node) bool { return !n.Address.IsValid() }); len(nodes) == 0 {
		return s, nil, usageError("no member runs here, and no file names one; give --address and --peers")
	}
	if present := slices.DeleteFunc(slices.Clone(nodes), func(n raft.Node) bool { return !exists(n.File) }); len(present) > 0 && !c.IsSet("snapshot") {
		nodes = present
	}
	return s, nodes, nil
}

// mendContext lets a swap finish once it has begun.
func mendContext(c *cli.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.WithoutCancel(c.Context), c.Duration("timeout"), fmt.Errorf("the timeout of %v is up", c.Duration("timeout")))
}

func mendFlags(more ...cli.Flag) []cli.Flag {
	return memberFlags(slices.Concat(more, consentFlags(), []cli.Flag{
		resourceFlag(), &cli.DurationFlag{Name: "timeout", Value: restoreTimeout, Usage: "how long to wait for the cluster, such as 2m"},
	})...)
}

func printMended(w world, node raft.Node, mended raft.Mended, cluster guard.ClusterID) {
	if mended.Aside != "" {
		w.printf("%v: the old file is saved as %s\n", node.DB, mended.Aside)
	}
	if mended.Serves {
		w.printf("%v: this node is a member of cluster %v.\n", node.DB, cluster)
	} else {
		w.printf("%v: the file for cluster %v is in place. A waiting \"raft run\" takes it up; otherwise start the server.\n", node.DB, cluster)
	}
}
