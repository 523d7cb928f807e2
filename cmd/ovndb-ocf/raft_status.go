package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
)

func raftStatusCommand(w world) *cli.Command {
	compare := &cli.BoolFlag{Name: "compare", Usage: "compare the members' rows even in a large database, which stalls each for a moment"}
	return &cli.Command{
		Name:  "status",
		Usage: "ask every peer, and name a split, lost quorum, or a member that is dead or unfit",
		Description: "It finds the peers from \"raft run\", Pacemaker, OSP17's options file or the local server, and\n" +
			"works on a cluster that ovn-ctl started. Exits 0 if the cluster is healthy, and 1 if not.\n\n" +
			"Example: ovndb-ocf raft status --peers 192.0.2.1,192.0.2.2,192.0.2.3",
		Flags:  memberFlags(jsonFlag(), resourceFlag(), compare),
		Before: takes(0, "its peers from --peers"), Action: w.onHost(node.FindOrAssume, showRaftStatus),
	}
}

func showRaftStatus(c *cli.Context, w world, h node.Host) error {
	nodes, err := raftNodes(c, h)
	if err != nil {
		return err
	}
	depth := node.IfSmall
	if c.Bool("compare") {
		depth = node.EveryRow
	}
	result := raftStatus{Databases: node.AskRaft(c.Context, nodes, depth)}
	if len(result.Databases) == 0 {
		return usageError("no member runs here, and nothing lists the peers; run this in the member's container, or give --peers")
	}
	result.Healthy = !slices.ContainsFunc(result.Databases, func(db status.Database) bool { return len(db.Problems) > 0 })
	return w.finish(c, result, result.Healthy, func() { result.print(w) })
}

type raftStatus struct {
	Healthy   bool              `json:"healthy"`
	Databases []status.Database `json:"databases"`
}

func (s raftStatus) print(w world) {
	for _, db := range s.Databases {
		w.printPeers(db)
		for _, problem := range db.Problems {
			w.printProblem(problem)
		}
		w.printf("\n")
	}
	if s.Healthy {
		w.printLabelled(green, "healthy", "each database is one cluster, with every member connected.")
	}
}

func (w world) printPeers(db status.Database) {
	rows := [][]string{{strings.ToUpper(db.DB), "STATE", "CLUSTER", "SERVER", "INDEX", "SCHEMA", "CONTENTS"}}
	for _, peer := range db.Peers {
		cluster := cmp.Or(peer.Cluster.String(), "-")
		server := cmp.Or(fmt.Sprintf("%.4s", peer.Server), "-")
		row := []string{peer.Address.String(), string(peer.Standing), cluster, server, "-", "-", "-"}
		switch {
		case peer.Standing == raftguard.Member:
			row[1], row[4], row[5], row[6] = roleOf(peer), fmt.Sprint(peer.Index), peer.Schema, peer.Counts.Brief()
		case peer.Provisional:
			row[1] = "provisional"
		case peer.Left:
			row[1] = "left"
		}
		rows = append(rows, row)
	}
	w.printTable(rows)
	if log := db.Log; log != nil {
		entries := log.Next - log.First
		w.printf("Term %d, election timer %d ms, %d entries here since the last compaction.\n", log.Term, log.ElectionTimer, entries)
	}
	for _, warning := range db.Warnings {
		w.printLabelled(yellow, "warning", "%s", warning)
	}
}

func roleOf(member raftguard.Answer) string {
	switch {
	case member.Leader:
		return "leader"
	case member.Connected:
		return "follower"
	}
	return "no leader"
}
