package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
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

// superviseNorthd restarts a dead or frozen northd. The databases are healthy,
// so Pacemaker is not told: it would restart them too.
func (a *Agent) superviseNorthd(ctx context.Context) {
	if !a.Config.ManageNorthd {
		return
	}
	state := a.Northd.Observe(ctx)
	if state == ovn.Active {
		return
	}
	a.Log.Warnf("northd is %s; restarting it", state)
	a.warn("stop northd", a.stopNorthd(ctx))
	a.warn("restart northd", a.startNorthd(ctx))
	leading := a.Memory.Leading
	leading.NorthdRestarts = append(
		slices.DeleteFunc(leading.NorthdRestarts, func(at time.Time) bool { return a.isDue(at, northdWindow) }), a.Clock.Now())
	if len(leading.NorthdRestarts) > northdRestarts {
		a.Memory.YieldUntil, a.Memory.Audited = a.Clock.Now().Add(northdWindow), never
	}
}
