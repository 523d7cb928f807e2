package agent

import (
	"context"
	"errors"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// Accept stores an operator's leave to promote one copy. It raises the node's
// score too, so that Pacemaker need not wait for that node's next monitor.
func Accept(ctx context.Context, cluster Cluster, node guard.Node, accepted guard.Copy) error {
	if err := cluster.SetAcceptance(ctx, &guard.Acceptance{Node: node, Copy: accepted.Fingerprint()}); err != nil {
		return err
	}
	return cluster.SetScore(ctx, node, ScoreFor(guard.Verdict{Outcome: guard.Promote, Preference: guard.Chosen}))
}

// Choose makes a stopped node the next master, under either agent. The shell
// agent leaves its scores behind when it stops, and Pacemaker would promote by
// those, so that another node's copy overwrote this one.
func Choose(ctx context.Context, cluster Cluster, view pacemaker.View, node guard.Node, chosen guard.Copy) error {
	err := errors.Join(Accept(ctx, cluster, node, chosen), cluster.SetLastMaster(ctx, node))
	for other, host := range view.Hosts {
		if other != node && host.Role == pacemaker.Stopped && host.Score != nil && *host.Score >= 0 {
			err = errors.Join(err, cluster.SetScore(ctx, other, pacemaker.Never))
		}
	}
	return err
}
