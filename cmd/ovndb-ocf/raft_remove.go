package main

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

func raftRemoveCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "remove", ArgsUsage: "MEMBER",
		Usage: "drop a dead member or a ghost",
		Description: "Run it on a live member. MEMBER is an address, a name or a server ID. It refuses a member that\n" +
			"still runs, and one without which there would be no quorum.\n\n" +
			"Example: ovndb-ocf raft remove 192.0.2.1",
		Flags:  mendFlags(),
		Action: func(c *cli.Context) error { return raftRemove(c, w) },
	}
}

func raftRemove(c *cli.Context, w world) error {
	if c.NArg() != 1 {
		return usageError("raft remove takes one MEMBER; see: ovndb-ocf raft status")
	}
	peer, err := raft.ParsePeer(c.Args().First())
	name := strings.ToLower(strings.TrimSpace(c.Args().First()))
	isID := len(name) >= 4 && strings.Trim(name, "0123456789abcdef-") == ""
	if err != nil && !isID {
		return usageError("%v", err)
	}
	_, nodes, err := mendingNodes(c, w)
	if err != nil {
		return err
	}
	doomed := map[int]raftguard.ListedMember{}
	for i := range nodes {
		census := nodes[i].PeerStates(c.Context)
		seats := slices.DeleteFunc(slices.Clone(census.Members), func(s raftguard.ListedMember) bool { return !isID || !strings.HasPrefix(name, s.ID) })
		if len(seats) == 0 && peer.Host != "" {
			address, _ := peer.Resolve(c.Context, nodes[i].Address) // a name that is gone matches no seat
			seats = seatsAt(census, address)
		}
		if len(seats) == 0 {
			continue
		}
		if err := census.MayRemove(seats[0]); err != nil {
			return fmt.Errorf("nothing was changed: %v: %w", nodes[i].DB, err)
		}
		doomed[i] = seats[0]
		w.printf("%v: member %s at %v goes, and %d members stay.\n", nodes[i].DB, seats[0].ID, seats[0].Address, len(census.Members)-1)
	}
	if len(doomed) == 0 {
		return fmt.Errorf("no member is %q; see: ovndb-ocf raft status", c.Args().First())
	}
	if agreed, err := w.consent(c, "Remove it?"); !agreed {
		return err
	}
	ctx, cancel := mendContext(c)
	defer cancel()
	for i, node := range nodes {
		if seat, chosen := doomed[i]; chosen {
			if err := node.Remove(ctx, seat); err != nil {
				return fmt.Errorf("%v: %w", node.DB, err)
			}
			w.printf("%v: removed %s.\n", node.DB, seat.ID)
		}
	}
	return nil
}

// seatsAt lists the seats at an address, a ghost before the server that runs there.
func seatsAt(census raftguard.PeerStates, address netip.Addr) (seats []raftguard.ListedMember) {
	for _, seat := range census.Members {
		switch {
		case seat.Address != address || !address.IsValid():
		case census.IsLive(seat):
			seats = append(seats, seat)
		default:
			seats = slices.Insert(seats, 0, seat)
		}
	}
	return seats
}
