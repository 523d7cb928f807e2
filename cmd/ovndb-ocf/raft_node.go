package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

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
	if i := slices.IndexFunc(raft.OptionsFiles, statefile.Exists); i >= 0 {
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
