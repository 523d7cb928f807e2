package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// Stop returns once every daemon has exited. Nothing else can make it fail,
// because a failed stop gets the host fenced.
func (a *Agent) Stop(ctx context.Context) error {
	if err := a.stopDaemons(ctx); err != nil {
		return err
	}
	// In a bundle the files may go with the container, so the snapshot comes first.
	saving, cancel := share(ctx, 0.8)
	defer cancel()
	a.warn("roll back", a.rollBack(saving))
	a.warn("snapshot at stop", a.saver(snapshot.AtStop)(saving))
	// Pre-stop notify has normally reset the score. Changing it here aborts the
	// transition at a worse moment.
	a.warn("reset the score and the report", a.Withdraw(ctx))
	a.Memory = Memory{}
	return nil
}

func (a *Agent) stopDaemons(ctx context.Context) error {
	if err := errors.Join(a.stopNorthd(ctx), a.Servers.Stop(ctx)); err != nil {
		return fmt.Errorf("stop the daemons: %w", err)
	}
	return nil
}
