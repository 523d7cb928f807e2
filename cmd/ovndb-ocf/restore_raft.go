package main

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/restore"
)

// restoreFilesInRaft uses a transaction for the cluster that the files are from, and otherwise creates clusters anew.
func restoreFilesInRaft(c *cli.Context, w world, h node.Host, paths ovn.Pair[string], name string) error {
	nb := ovn.NB.In(h.Interconnect)
	nodes, err := h.RaftNodes(c.Context, []ovn.DB{nb, nb.Other()}, nil)
	if err != nil {
		return err
	}
	done := w.progress("comparing")
	plans, err := raft.PlanReplacement(c.Context, nodes, paths, name)
	if done(); err != nil {
		return err
	}
	if len(plans) > 0 && plans[0].Node.DB == nb {
		return createClusters(c, w, plans)
	}
	source, err := nodes[0].OpenSource(c.Context, paths[ovn.NB])
	if err != nil {
		return err
	}
	source.Name = name
	if len(plans) == 0 {
		return restoreRows(c, w, nodes[0], source)
	}
	return restoreRowsAndCreateSB(c, w, nodes[0], source, plans)
}

// restoreRowsAndCreateSB asks once for both. NB goes first, since northd on the present NB would delete from the restored SB.
func restoreRowsAndCreateSB(c *cli.Context, w world, nb raft.Node, source raft.Source, sb []raft.Recovery) error {
	if err := printRowsPlan(c, w, nb, source); err != nil {
		return err
	}
	w.printf("\n%v is restored on every member. The present copy is saved first.\n", nb.DB)
	printCreation(w, sb[0])
	if agreed, err := w.consent(c, "Restore both?"); !agreed {
		return err
	}
	if err := writeRows(c, w, nb, source); err != nil {
		return err
	}
	if err := runCreations(c, w, sb); err != nil {
		return fmt.Errorf("%v is restored, but %v is not; run this command again once this is mended: %w", nb.DB, sb[0].Node.DB, err)
	}
	return nil
}

// createClusters shows the plans, which have NB's first, asks, and carries them out.
func createClusters(c *cli.Context, w world, plans []raft.Recovery) error {
	for _, plan := range plans {
		printCreation(w, plan)
	}
	if agreed, err := w.consent(c, "Restore it?"); !agreed {
		return err
	}
	return runCreations(c, w, plans)
}

func runCreations(c *cli.Context, w world, plans []raft.Recovery) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Context), restore.Timeout)
	defer cancel()
	for _, plan := range restore.InSafeOrder(plans) {
		done := w.progress(fmt.Sprintf("creating %v", plan.Node.DB))
		replaced, left, err := plan.Supersede(ctx)
		if done(); err != nil {
			return fmt.Errorf("%v: %w", plan.Node.DB, err)
		}
		printReplaced(w, plan.Node.DB, replaced)
		if len(left) > 0 {
			// northd on the old NB would delete from the restored SB.
			return fmt.Errorf("%v: %v stay in the old cluster; run there: ovndb-ocf raft repair --keep %v; then run this command again",
				plan.Node.DB, left, replaced.Cluster)
		}
	}
	done := w.progress("waiting for the servers")
	err := restore.AwaitService(ctx, plans)
	if done(); err != nil {
		w.printf("Restored, but not served yet: %v; see: ovndb-ocf status\n", err)
		return nil
	}
	w.printf("Restored. The cluster serves it.\n")
	return nil
}

func printCreation(w world, plan raft.Recovery) {
	n := plan.Node
	w.printf("%v: %v creates a new cluster from %s (%s), and the other members join it.\n",
		n.DB, n.Address, plan.Source.Name, n.DB.Counts(plan.Source.Count).Brief())
	for _, peer := range plan.Peers.Answers {
		isSilent := peer.Standing == raftguard.Silent || peer.Standing == raftguard.Unresponsive
		if peer.Standing == raftguard.Member || peer.Counts.Size() > 0 {
			w.printf("  - %v sets its present file (%s) aside.\n", peer.Address, peer.Counts.Brief())
		} else if isSilent && peer.Address != n.Address {
			w.printf("  - %v does not answer, and may hold a later copy.\n", peer.Address)
		}
	}
}
