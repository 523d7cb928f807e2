package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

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
	if present := slices.DeleteFunc(slices.Clone(nodes), func(n raft.Node) bool { return !statefile.Exists(n.File) }); len(present) > 0 && !c.IsSet("snapshot") {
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

func printMended(w world, node raft.Node, mended raft.Replaced, cluster guard.ClusterID) {
	if mended.Aside != "" {
		w.printf("%v: the old file is saved as %s\n", node.DB, mended.Aside)
	}
	if mended.Serves {
		w.printf("%v: this node is a member of cluster %v.\n", node.DB, cluster)
	} else {
		w.printf("%v: the file for cluster %v is in place. A waiting \"raft run\" takes it up; otherwise start the server.\n", node.DB, cluster)
	}
}

// recordCluster tells the witness, under Pacemaker, which cluster is the cloud's now.
func (s site) recordCluster(ctx context.Context, db ovn.DB, cluster guard.ClusterID) error {
	if s.config.Raft == nil {
		return nil
	}
	view, err := s.cluster.View(ctx)
	if err != nil || view.Witness == nil {
		return err
	}
	*ovn.Pair[*guard.ClusterID]{&view.Witness.Clusters.NB, &view.Witness.Clusters.SB}[db] = cluster
	return s.cluster.SetWitness(ctx, *view.Witness)
}
