package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/admin"
)

func raftCompactCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "compact",
		Usage: "compact each member's log, one at a time and the leader last",
		Description: "Run it on any member. It also writes a damaged file again from its server's memory, and keeps\n" +
			"the damaged one. The journal keeps the changes that a compaction takes out of the file.\n\n" +
			"Example: ovndb-ocf raft compact --db sb",
		Flags:  memberFlags(waitFlags()...),
		Before: takes(0, "no operand"), Action: w.onHost(node.FindOrAssume, raftCompact),
	}
}

func raftCompact(c *cli.Context, w world, h node.Host) error {
	return onEachMember(c, h, func(ctx context.Context, n raft.Node) error {
		return admin.CompactAll(ctx, n, func(member raftguard.Answer, err error) {
			if err != nil {
				w.printf("%v: the %s %v is not compacted: %v\n", n.DB, roleOf(member), member.Address, oneLine(err.Error()))
			} else {
				w.printf("%v: compacted the %s %v.\n", n.DB, roleOf(member), member.Address)
			}
		})
	})
}
