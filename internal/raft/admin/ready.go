package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// readyTimeout is below that of most health checks.
const readyTimeout = 5 * time.Second

// CheckReady shows each database that is Ready, and fails at the first that is not. If some are on this node, it passes over the others.
func CheckReady(ctx context.Context, nodes []raft.Node, orProvisional bool, show func(ovn.DB)) error {
	here := slices.DeleteFunc(slices.Clone(nodes), func(n raft.Node) bool { return !n.IsHere() })
	if len(here) > 0 {
		nodes = here
	}
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for _, n := range nodes {
		if err := Ready(ctx, n, orProvisional); err != nil {
			return fmt.Errorf("%v is not ready: %w; see: ovndb-ocf raft status", n.DB, err)
		}
		show(n.DB)
	}
	return nil
}

// Ready says why this node's server is not fit for clients, or returns nil. It asks no peer.
func Ready(ctx context.Context, n raft.Node, orProvisional bool) error {
	switch status, err := n.Status(ctx); {
	case err != nil || status.Left || status.Leaving:
		return errors.New("its server does not run, or has left its cluster")
	case status.Joining:
		return errors.New("its server has not been admitted yet")
	case !status.Connected:
		return errors.New("its server has no leader")
	case n.IsProvisional(status) && orProvisional:
	case n.IsProvisional(status):
		return errors.New("its cluster is provisional, and takes no network client")
	default:
		if listeners, err := n.Listeners(ctx); err != nil || len(listeners) == 0 {
			return cmp.Or(err, errors.New("its server takes no clients yet"))
		}
	}
	return nil
}
