package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

func raftRecoverCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "recover",
		Usage: "found the cluster anew on this node, after quorum is lost for good",
		Description: "It founds from this node's file, a snapshot or another file, and keeps row UUIDs. Nodes that\n" +
			"wait join by themselves; any other survivor needs \"raft repair\".\n\n" +
			"Example: ovndb-ocf raft recover --snapshot latest",
		Flags: mendFlags(
			&cli.StringFlag{Name: "snapshot", Usage: "found from a `SNAPSHOT`: an ID, \"latest\" or a directory"},
			&cli.StringFlag{Name: "from", Usage: "found from the database in `FILE`; needs --db"},
			&cli.StringFlag{Name: "election-timer", Usage: "the new election timer, in `MILLISECONDS` (default: the old one)"},
			&cli.BoolFlag{Name: "force", Usage: "go on although a cluster has quorum, or another node has a newer copy"},
		),
		Action: func(c *cli.Context) error { return raftRecover(c, w) },
	}
}

func raftRecover(c *cli.Context, w world) error {
	if c.Args().Present() || c.IsSet("from") && (c.IsSet("snapshot") || !c.IsSet("db")) {
		return usageError("raft recover takes --snapshot SNAPSHOT, or --db with --from FILE, or neither")
	}
	s, nodes, err := mendingNodes(c, w)
	if err != nil {
		return err
	}
	sources := map[ovn.DB]raft.Source{}
	var refusal error
	for i := range nodes {
		node := &nodes[i]
		source, err := recoverySource(c, shelf{s, node.Stores}, *node)
		if err != nil {
			return err
		}
		census, err := node.CensusWithFile(c.Context)
		if err != nil {
			return err
		}
		if err := census.MayRefound(node.Describe(source)); err != nil && !c.Bool("force") {
			refusal = fmt.Errorf("nothing was changed: %v: %w (--force overrides this)", node.DB, err)
			// Often only one of the two has lost its quorum.
			if cluster, _ := guard.TrueCluster(guard.ClustersIn(census.Answers), census.Witnessed); !cluster.HasQuorum() {
				return refusal
			}
			w.printf("%v has quorum, and is left alone.\n", node.DB)
			continue
		}
		sources[node.DB] = source
		printRecovery(w, *node, source, census)
	}
	if len(sources) == 0 {
		return refusal
	}
	if agreed, err := w.consent(c, "Found it anew?"); !agreed {
		return err
	}
	ctx, cancel := mendContext(c)
	defer cancel()
	for _, node := range nodes {
		source, chosen := sources[node.DB]
		if !chosen {
			continue
		}
		done := w.progress(fmt.Sprintf("founding %v", node.DB))
		mended, err := node.Refound(ctx, source)
		if done(); err == nil {
			err = s.recordCluster(ctx, node.DB, mended.Founded)
		}
		if err != nil {
			return fmt.Errorf("%v: %w", node.DB, err)
		}
		printMended(w, node, mended, mended.Founded)
	}
	return nil
}

func recoverySource(c *cli.Context, s shelf, node raft.Node) (raft.Source, error) {
	if c.IsSet("from") {
		return sourceInFile(c, s.world, node)
	} else if !c.IsSet("snapshot") {
		return node.OpenSource(c.Context, "")
	}
	from, err := s.find(c.String("snapshot"), node.DB)
	if err != nil {
		return raft.Source{}, err
	}
	return node.OpenSnapshot(c.Context, from)
}

func sourceInFile(c *cli.Context, w world, node raft.Node) (raft.Source, error) {
	o, err := newOperands(c, w)
	if err != nil {
		return raft.Source{}, err
	}
	defer o.close()
	file, err := o.one("from", c.String("from"))
	if err != nil {
		return raft.Source{}, err
	}
	source, err := node.OpenSource(c.Context, file.Path)
	source.Name = file.Name
	return source, err
}

func printRecovery(w world, node raft.Node, source raft.Source, census guard.Census) {
	w.printf("%v: %v founds a new cluster from %s (%s).\n", node.DB, node.Address, source.Name, node.DB.Counts(source.Count).Brief())
	if source.Damage != nil {
		w.printf("  - That copy is damaged %v, and only what precedes it is kept.\n", source.Damage)
	}
	for _, peer := range census.Answers {
		switch {
		case peer.Address == node.Address && peer.Counts.Size() > 0:
			w.printf("  - This node's present file (%s) is set aside.\n", peer.Counts.Brief())
		case peer.Address == node.Address:
		case peer.Standing == guard.Waiting && peer.Counts.Size() > 0:
			w.printf("  - %v sets its standalone file (%s) aside, and joins.\n", peer.Address, peer.Counts.Brief())
		case peer.Standing == guard.Member:
			w.printf("  - %v stays in cluster %v until you run there: ovndb-ocf raft repair\n", peer.Address, peer.Cluster)
		case peer.Standing == guard.Silent || peer.Standing == guard.Mute:
			w.printf("  - %v does not answer. Writes that only it has are lost, and if it returns with its file it needs: ovndb-ocf raft repair\n", peer.Address)
		}
	}
}
