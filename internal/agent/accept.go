package agent

import (
	"context"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// Accept stores an operator's leave to promote one copy. It raises the node's
// score too, so that Pacemaker need not wait for that node's next monitor.
func Accept(ctx context.Context, cluster Cluster, node guard.Node, accepted guard.Copy) error {
	if err := cluster.SetAcceptance(ctx, &guard.Acceptance{Node: node, Copy: accepted.Fingerprint()}); err != nil {
		return err
	}
	return cluster.SetScore(ctx, node, ScoreFor(guard.Verdict{Outcome: guard.Promote, Preference: guard.Chosen}))
}
