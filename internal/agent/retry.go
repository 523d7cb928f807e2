package agent

import (
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

// Retry is for the sentry. Between monitors it retries what the node is waiting
// for, so that a wait ends when its cause does.
func (a *Agent) Retry(ctx context.Context) error {
	if !a.Clock.Now().Before(a.notes.RetryUntil) {
		return nil
	}
	view, err := a.Cluster.View(ctx)
	if err != nil || view.Hosts[a.Node].Unmanaged {
		return err
	}
	switch seen := a.observe(ctx); {
	case a.leading() != nil && seen.Both(ovn.Active):
		a.meetFollowers(a.withReports(ctx, view, guard.Report{}))
	case a.leading() == nil && seen.Both(ovn.Backup):
		return a.settleIn(ctx, view)
	}
	return nil
}

// retryWindow is how long, beyond the guard's patience, the sentry keeps retrying.
const retryWindow = time.Minute

func (a *Agent) retryIf(unsettled bool) {
	switch {
	case !unsettled:
		a.notes.RetryUntil = never
	case a.notes.RetryUntil.IsZero():
		a.notes.RetryUntil = a.Clock.Now().Add(a.Config.Policy.Patience + retryWindow)
	}
}
