package main

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

func raftRecoverCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "recover",
		Usage: "create the cluster anew on this node, after quorum is lost for good",
		Description: "It creates it from this node's file, a snapshot or another file, and keeps row UUIDs. Nodes that\n" +
			"wait join by themselves; any other survivor needs \"raft repair\".\n\n" +
			"Example: ovndb-ocf raft recover --snapshot latest",
		Flags: mendFlags(
			&cli.StringFlag{Name: "snapshot", Usage: "create it from a `SNAPSHOT`: an ID, \"latest\" or a directory"},
			&cli.StringFlag{Name: "from", Usage: "create it from the database in `FILE`; needs --db"},
			&cli.StringFlag{Name: "election-timer", Usage: "the new election timer, in `MILLISECONDS` (default: the old one)"},
			&cli.BoolFlag{Name: "force", Usage: "go on although a cluster has quorum, or another node has a newer copy"},
		),
		Action: w.onHost(node.FindOrAssume, raftRecover),
	}
}

func raftRecover(c *cli.Context, w world, h node.Host) error {
	if c.Args().Present() || c.IsSet("from") && (c.IsSet("snapshot") || !c.IsSet("db")) {
		return usageError("raft recover takes --snapshot SNAPSHOT, or --db with --from FILE, or neither")
	}
	nodes, err := mendingNodes(c, h)
	if err != nil {
		return err
	}
	plans, err := raft.PlanRecovery(c.Context, nodes, func(n raft.Node) (raft.Source, error) { return recoverySource(c, w, n) }, c.Bool("force"))
	for _, plan := range plans {
		printRecovery(w, plan)
	}
	if err != nil {
		return err
	} else if agreed, err := w.consent(c, "Create it anew?"); !agreed {
		return err
	}
	ctx, cancel := mendContext(c)
	defer cancel()
	for _, plan := range slices.DeleteFunc(plans, func(plan raft.Recovery) bool { return plan.HasQuorum }) {
		done := w.progress(fmt.Sprintf("creating %v", plan.Node.DB))
		replaced, err := plan.Node.Recreate(ctx, plan.Source)
		if done(); err != nil {
			return fmt.Errorf("%v: %w", plan.Node.DB, err)
		}
		printReplaced(w, plan.Node.DB, replaced)
	}
	return nil
}

func recoverySource(c *cli.Context, w world, n raft.Node) (raft.Source, error) {
	switch {
	case c.IsSet("snapshot"):
		from, err := findSnapshot(n.Stores, c.String("snapshot"), n.DB)
		if err != nil {
			return raft.Source{}, err
		}
		return n.OpenSnapshot(c.Context, from)
	case !c.IsSet("from"):
		return n.OpenSource(c.Context, "")
	}
	o := newOperands(c, w)
	defer o.close()
	file, err := o.one("from", c.String("from"))
	if err != nil {
		return raft.Source{}, err
	}
	source, err := n.OpenSource(c.Context, file.Path)
	source.Name = file.Name
	return source, err
}

func printRecovery(w world, plan raft.Recovery) {
	n, source := plan.Node, plan.Source
	if plan.HasQuorum {
		w.printf("%v has quorum, and is left alone.\n", n.DB)
		return
	}
	w.printf("%v: %v creates a new cluster from %s (%s).\n", n.DB, n.Address, source.Name, n.DB.Counts(source.Count).Brief())
	if source.Damage != nil {
		w.printf("  - That copy is damaged %v, and only what precedes it is kept.\n", source.Damage)
	}
	for _, peer := range plan.Peers.Answers {
		switch {
		case peer.Address == n.Address && peer.Counts.Size() > 0:
			w.printf("  - This node's present file (%s) is set aside.\n", peer.Counts.Brief())
		case peer.Address == n.Address:
		case peer.Standing == raftguard.Waiting && peer.Counts.Size() > 0:
			w.printf("  - %v sets its standalone file (%s) aside, and joins.\n", peer.Address, peer.Counts.Brief())
		case peer.Standing == raftguard.Member:
			w.printf("  - %v stays in cluster %v until you run there: ovndb-ocf raft repair\n", peer.Address, peer.Cluster)
		case peer.Standing == raftguard.Silent || peer.Standing == raftguard.Unresponsive:
			w.printf("  - %v does not answer. Writes that only it has are lost, and if it returns with its file it needs: ovndb-ocf raft repair\n", peer.Address)
		}
	}
}
