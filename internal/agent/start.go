package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// Start leaves both servers running and unpromoted. A bad copy starts too:
// only a running replica can say what is wrong, and be mended by a master.
func (a *Agent) Start(ctx context.Context) error {
	seen := a.Servers.Observe(ctx)
	if seen.Both(daemon.Backup) {
		a.warn("join the cluster", a.settle(ctx))
		return nil
	}
	if !seen.Both(daemon.Down) {
		if err := a.stopDaemons(ctx); err != nil {
			return fmt.Errorf("clear away what was left running (%v): %w", seen, err)
		}
	}
	a.forget()
	// A failed start bans the node for good, so trouble with the cluster's
	// tools is left for the next monitor.
	var electsLater bool
	err := a.Together(
		func() error { return a.healAndStart(ctx) },
		// This is Withdraw, without its changes to the memory.
		a.optional("reset the score and the report", func() error {
			return errors.Join(a.Pacemaker.SetScore(ctx, a.Node, pacemaker.Never), a.Pacemaker.SetReport(ctx, a.Node, nil))
		}),
		func() error { electsLater = a.electsInPostStart(ctx); return nil },
	)
	if err != nil {
		return fmt.Errorf("start ovsdb-server: %w", err)
	}
	if electsLater {
		a.unpromoted().WaitingSince = a.Clock.Now()
		_, err = a.report(ctx)
	} else {
		err = a.settle(ctx)
	}
	a.warn("join the cluster", err)
	return nil
}

func (a *Agent) healAndStart(ctx context.Context) error {
	a.warn("heal the copy", a.heal(ctx))
	return a.replacing(func() error { return a.Servers.Start(ctx, a.saver(snapshot.BeforeRewrite)) })
}

// electsInPostStart leaves the election to that notification. A bundle's replicas start
// one after another, and each new score would make Pacemaker plan and notify anew.
func (a *Agent) electsInPostStart(ctx context.Context) bool {
	if !a.ExpectsPostStart {
		return false
	}
	view, err := a.Pacemaker.View(ctx)
	return err == nil && view.Master() == ""
}
