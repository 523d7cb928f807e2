package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
)

// A master yields for northdWindow once northd has needed more than
// northdRestarts within that time.
const (
	northdRestarts = 3
	northdWindow   = 5 * time.Minute
)

func (a *Agent) startNorthd(ctx context.Context) error {
	if !a.Config.ManageNorthd {
		return nil
	}
	if err := a.Northd.Start(ctx); err != nil {
		return fmt.Errorf("start northd: %w", err)
	}
	return nil
}

func (a *Agent) stopNorthd(ctx context.Context) error {
	if !a.Config.ManageNorthd {
		return nil
	}
	ctx, cancel := share(ctx, 0.5)
	defer cancel()
	return a.Northd.Stop(ctx)
}

// superviseNorthd starts northd anew unless it works, and reports whether it had to.
// The databases are healthy, so Pacemaker is not told: it would restart them too.
func (a *Agent) superviseNorthd(ctx context.Context) (restarted bool) {
	if !a.Config.ManageNorthd {
		return false
	}
	state := a.Northd.Observe(ctx)
	if state == daemon.Active {
		return false
	}
	a.Log.Warnf("northd is %s; restarting it", state)
	a.warn("stop northd", a.stopNorthd(ctx))
	a.warn("restart northd", a.startNorthd(ctx))
	return true
}

// countNorthdRestart has the master yield once there have been too many.
func (a *Agent) countNorthdRestart() {
	leading := a.leading()
	leading.NorthdRestarts = append(
		slices.DeleteFunc(leading.NorthdRestarts, func(at time.Time) bool { return a.isDue(at, northdWindow) }), a.Clock.Now())
	if len(leading.NorthdRestarts) > northdRestarts {
		a.common.YieldUntil, a.common.Audited = a.Clock.Now().Add(northdWindow), never
	}
}
