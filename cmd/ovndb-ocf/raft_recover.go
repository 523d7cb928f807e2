package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/operand"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/admin"
)

func raftRecoverCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "recover",
		Usage: "create the cluster anew on this node, after quorum is lost for good",
		Description: "The rows come from this node's copy, a snapshot or another file, and keep their UUIDs. It also makes\n" +
			"a provisional cluster real. Nodes under \"raft run\" join by themselves; any other survivor needs \"raft repair\".\n\n" +
			"Example: ovndb-ocf raft recover --snapshot latest",
		Flags: changeFlags(
			&cli.StringFlag{Name: "snapshot", Usage: "create it from a `SNAPSHOT`: an ID, \"latest\" or a directory"},
			&cli.StringFlag{Name: "from", Usage: "create it from the database in `FILE`; needs --db"},
			&cli.BoolFlag{Name: "rebuild", Usage: "create a lost SB from what northd makes of NB; needs --db sb"},
			&cli.StringFlag{Name: "election-timer", Usage: "the new election timer, in `MILLISECONDS` (default: the old one)"},
			&cli.BoolFlag{Name: "force", Usage: "go on although a cluster has quorum, or another node has a newer copy"},
		),
		Action: w.onHost(node.FindOrAssume, raftRecover),
	}
}

func raftRecover(c *cli.Context, w world, h node.Host) error {
	if err := checkRecoverFlags(c); err != nil {
		return err
	}
	nodes, err := presentNodes(c, h)
	if err != nil {
		return err
	}
	o := newOperands(c, w)
	plans, err := admin.PlanRecovery(c.Context, nodes, recoveryRequest(c, w, h, o))
	o.close()
	for _, plan := range plans {
		printRecovery(w, plan)
		if c.Bool("rebuild") {
			w.printf("  - Hypervisors register and claim their ports again. SB's Connection rows are gone, so run set-connection again.\n")
		}
	}
	if err != nil {
		return err
	}
	if agreed, err := w.consent(c, "Create it anew?"); !agreed {
		return err
	}
	ctx, cancel := changeContext(c)
	defer cancel()
	return admin.CarryOutRecoveries(ctx, plans, c.IsSet("election-timer"), w.planProgress("creating"))
}

func checkRecoverFlags(c *cli.Context) error {
	db, _ := ovn.Named(c.String("db")) // presentNodes refuses an unknown name
	switch {
	case c.Args().Present() || c.IsSet("from") && (c.IsSet("snapshot") || !c.IsSet("db")):
		return usageError("raft recover takes --snapshot SNAPSHOT, or --db with --from FILE, or neither")
	case c.Bool("rebuild") && (db != ovn.SB || c.IsSet("from") || c.IsSet("snapshot")):
		return usageError("--rebuild takes --db sb, and no other source")
	}
	return nil
}

func recoveryRequest(c *cli.Context, w world, h node.Host, o *operands) admin.RecoveryRequest {
	request := admin.RecoveryRequest{Force: c.Bool("force"), Timeout: c.Duration("timeout"), Progress: w.progress}
	if c.IsSet("snapshot") {
		request.Snapshot = new(c.String("snapshot"))
	}
	if c.IsSet("from") {
		request.File = func() (operand.Database, error) { return o.one("from", c.String("from")) }
	}
	if c.Bool("rebuild") {
		request.RebuildFrom = func(ctx context.Context) (raft.Node, error) { return h.Members().Node(ctx, ovn.NB) }
	}
	return request
}

const underOvnCtl = "Under ovn-ctl, run there: ovndb-ocf raft repair"

func printRecovery(w world, plan admin.Recovery) {
	n, source := plan.Node, plan.Rows
	if plan.HasQuorum {
		w.printf("%v has quorum, and is left alone.\n", n.DB)
		return
	}
	w.printf("%v: %v creates a new cluster from %s (%s).\n", n.DB, n.Address, source.Name, n.DB.Counts(source.Count).Brief())
	if source.Damage != nil {
		w.printf("  - That copy is damaged %v, and only what precedes it is kept.\n", source.Damage)
	}
	for _, peer := range plan.Peers.Answers {
		switch plan.EffectOn(peer) {
		case admin.SetsOwnFileAside:
			w.printf("  - This node's present file (%s) is set aside.\n", peer.Counts.Brief())
		case admin.NoEffectOnPeer:
		case admin.SetsStandaloneFileAside:
			w.printf("  - %v sets its standalone file (%s) aside, and joins.\n", peer.Address, peer.Counts.Brief())
		case admin.LeavesOldCluster:
			w.printf("  - %v leaves cluster %v, and joins. %s\n", peer.Address, peer.Cluster, underOvnCtl)
		case admin.JoinsOnReturn:
			w.printf("  - %v does not answer. If it returns it joins, and reports the writes that only it has. %s\n",
				peer.Address, underOvnCtl)
		}
	}
}
