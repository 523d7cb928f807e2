package agent

import (
	"context"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// Start leaves both servers running and unpromoted. A bad copy starts too:
// only a running replica can say what is wrong, and be mended by a master.
func (a *Agent) Start(ctx context.Context) error {
	seen := a.Servers.Observe(ctx)
	if seen.Both(ovn.Backup) {
		a.warn("join the cluster", a.settle(ctx))
		return nil
	}
	if !seen.Both(ovn.Down) {
		if err := a.stopDaemons(ctx); err != nil {
			return fmt.Errorf("clear away what was left running (%v): %w", seen, err)
		}
	}
	a.Memory = Memory{}
	a.warn("reset the score and the report", a.Withdraw(ctx))
	a.warn("heal the copy", a.heal(ctx))
	if err := a.replacing(func() error { return a.Servers.Start(ctx, a.saver(snapshot.BeforeRewrite)) }); err != nil {
		return fmt.Errorf("start ovsdb-server: %w", err)
	}
	// A failed start bans the node for good, so trouble with the cluster's
	// tools is left for the next monitor.
	a.warn("join the cluster", a.arrive(ctx))
	return nil
}

// arrive leaves the election to post-start notify. A bundle's replicas start one
// after another, and each new score would make Pacemaker plan and notify anew.
func (a *Agent) arrive(ctx context.Context) error {
	if view, err := a.Cluster.View(ctx); err == nil && view.Master() == "" && a.ExpectsPostStart {
		a.Memory.WaitingSince = a.Clock.Now()
		_, err := a.report(ctx)
		return err
	}
	return a.settle(ctx)
}
