package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/status"
)

func raftStatusCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "ask every peer, and name a split, a ghost or lost quorum",
		Description: "It finds the peers from \"raft run\", Pacemaker, OSP17's options file or the local server, and\n" +
			"works on a cluster that ovn-ctl started. Exits 0 if the cluster is healthy, and 1 if not.\n\n" +
			"Example: ovndb-ocf raft status --peers 192.0.2.1,192.0.2.2,192.0.2.3",
		Flags: memberFlags(jsonFlag(), resourceFlag()),
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return usageError("raft status takes its peers from --peers, not %q", c.Args().First())
			}
			s, err := findSiteOrDefaults(c, w)
			if err != nil {
				return err
			}
			nodes, err := raftNodes(c, s)
			if err != nil {
				return err
			}
			result := askRaft(c.Context, nodes)
			if len(result.Databases) == 0 {
				return usageError("no member runs here, and nothing lists the peers; give --peers")
			}
			if c.Bool("json") {
				err = w.printJSON(result)
			} else {
				result.print(w)
			}
			if err == nil && !result.Healthy {
				return cli.Exit("", exitFailure)
			}
			return err
		},
	}
}

type raftStatus struct {
	Healthy   bool              `json:"healthy"`
	Databases []status.Database `json:"databases"`
}

func askRaft(ctx context.Context, nodes []raft.Node) raftStatus {
	result := raftStatus{Healthy: true}
	for _, node := range nodes {
		if census := node.PeerStates(ctx); len(census.Answers) > 0 {
			db := status.Diagnose(census)
			result.Databases, result.Healthy = append(result.Databases, db), result.Healthy && len(db.Problems) == 0
		}
	}
	return result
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
		row := []string{peer.Address.String(), string(peer.Standing), cmp.Or(peer.Cluster.String(), "-"), cmp.Or(fmt.Sprintf("%.4s", peer.Server), "-"), "-", "-", "-"}
		if peer.Standing == raftguard.Member {
			row[1], row[4], row[5], row[6] = roleOf(peer), fmt.Sprint(peer.Index), peer.Schema, peer.Counts.Brief()
		}
		rows = append(rows, row)
	}
	w.printTable(rows)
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
